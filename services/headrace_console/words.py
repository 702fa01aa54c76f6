"""Statuses, times and numbers as people read them."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from google.protobuf.timestamp_pb2 import Timestamp

from headrace import wire
from headrace.names import is_id, time_of
from headrace.overview import Count
from headrace.v1.events_pb2 import Event
from headrace.v1.executions_pb2 import Execution

Time = Timestamp | datetime

_KINDS: dict[str, wire.Words[Any]] = {
    "status": wire.STATUSES,
    "reason": wire.REASONS,
    "step": wire.STEP_STATUSES,
    "task": wire.TASK_STATUSES,
    "wait": wire.WAIT_KINDS,
    "action": wire.ACTIONS,
    "operation": wire.OPERATION_STATUSES,
}
# A tone has a colour, and an icon of the same name.
_TONES = {
    "good": ("SUCCEEDED", "COMPLETED", "DONE", "ON"),
    "bad": ("FAILED", "FAILED_WITH_TERMINAL_ERROR", "TIMED_OUT", "COMPLETED_WITH_ERRORS"),
    "busy": ("RUNNING", "IN_PROGRESS"),
    "wait": ("WAITING", "SCHEDULED", "DRAFT", "DELAYED", "WAITING_RERUN", "QUEUED"),
    "hold": ("HELD", "PAUSED", "OFF"),
}
_BRIEFER = {"FAILED_WITH_TERMINAL_ERROR": "Failed for good", "COMPLETED_WITH_ERRORS": "Failed, optional"}
_TONE_OF = {word: tone for tone, some in _TONES.items() for word in some}


class Deed(NamedTuple):
    done: str
    effect: str


ACTIONS = {
    "retry": Deed("Retried", "Goes on from the unfinished steps, with fresh attempts."),
    "release": Deed("Released", "Lets what is held start, oldest first."),
    "resume": Deed("Resumed", "Answers a paused step, as its resume URL would."),
    "unpause": Deed("Unpaused", "Lifts the pause of an operator or an event."),
    "pause": Deed("Paused", "Steps that are with workers finish, and nothing new starts."),
    "skip": Deed("Skipped", "Passes over a step. After a failure, a retry then goes on past it."),
    "restart": Deed("Restarted", "Runs steps again, even those that succeeded."),
    "fail": Deed("Forced to fail", "Ends as failed. Any undo and on_failure steps then run."),
    "cancel": Deed("Cancelled", "Ends as cancelled. Any undo and on_failure steps then run."),
    "discard": Deed("Discarded", "Cancels what is held, without running it. The events are kept."),
}
"""In the order in which they are offered."""
DRASTIC = ("fail", "cancel", "discard")
ENDINGS = {
    "FINISHED": "Succeeded: every step is done.",
    "EXITED": "Succeeded: a step ended it early.",
    "TIMED_OUT": "Failed: the workflow's timeout passed.",
    "FORCED": "Failed: an operator forced it to.",
    "LOST": "Failed: this test run found no worker, or lost the one it had.",
    "CANCELLED_BY_STEP": "Cancelled by one of its steps.",
    "CANCELLED_BY_HOOK": "Cancelled through its cancel URL.",
    "CANCELLED_BY_OPERATOR": "Cancelled by an operator.",
    "CANCELLED_BY_EVENT": "Cancelled by an event with its key.",
    "CANCELLED_BY_PARENT": "Cancelled, because its parent ended.",
    "PAUSE_EXPIRED": "Cancelled, because its pause expired.",
    "DISCARDED": "Discarded from a held backlog.",
}
NOTICES = {name: f"{deed.done}." for name, deed in ACTIONS.items()} | {
    "on": "Switched on. New deliveries run, and what is held stays so until it is released.",
    "off": "Switched off. New deliveries are held.",
    "replay": "Replayed. This is a new execution.",
    "test": "The test run has started.",
    "several": "Started. The new executions are listed below.",
    "stop": "Stopped. The rest are left as they are.",
}
REFUSALS = {
    "wrong_signature": "The sender signs with another secret, or something changes the body on its way.",
    "missing_signature": "The sender does not sign. Give it the secret.",
    "missing_secret": "Intake has no secret for this source, so it accepts nothing.",
    "stale_timestamp": "The signature is too old, or a clock is wrong.",
    "no_token": "The sender shows no known token, and the source is not public.",
    "wrong_role": "The sender's token lacks the role deliver.",
    "too_large": "The delivery is over a limit.",
    "unknown_source": "The URL names no source. Check it at the sender.",
}


def of(kind: str, number: int) -> str:
    """The word for a number of the API, or nothing."""
    return str(_KINDS[kind].word.get(number, ""))


def choices(kind: str) -> dict[str, str]:
    return {word: label(word) for word in _KINDS[kind].word.values() if word != "STALLED"}


def offered(numbers: Iterable[int]) -> list[str]:
    names = {of("action", number).lower() for number in numbers}
    return [name for name in ACTIONS if name in names]


def label(word: str) -> str:
    return _BRIEFER.get(word) or word.replace("_", " ").capitalize()


def tone(word: str) -> str:
    return _TONE_OF.get(word, "idle")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + "." * (not text.endswith("."))


def number(count: int | Count) -> str:
    return f"{count:,}" if isinstance(count, int) else str(count)


def counted(count: int | Count, noun: str, plural: str = "") -> str:
    text = number(count)
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def size(count: int) -> str:
    for unit, bytes_in_it in (("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= bytes_in_it:
            return f"{count / bytes_in_it:.1f} {unit}"
    return counted(count, "byte")


def seconds_of(at: Time) -> float:
    return at.timestamp() if isinstance(at, datetime) else at.seconds + at.nanos / 1e9


def span(seconds: float) -> str:
    for unit, length, least in (
        ("years", 365 * 86400, 2),
        ("d", 86400, 2),
        ("h", 3600, 1),
        ("min", 60, 1),
        ("s", 1, 1),
    ):
        if seconds >= length * least:
            amount = seconds / length
            return f"{amount:,.{0 if amount >= 10 else 1}f}".removesuffix(".0") + f"\xa0{unit}"
    return f"{max(seconds, 0) * 1000:.0f}\xa0ms"


def between(first: Time, last: Time | None = None) -> str:
    """With no `last`, until now."""
    seconds = (seconds_of(last) if last else time.time()) - seconds_of(first)
    return span(seconds if last else max(round(seconds), 1))


def ago(at: Time) -> str:
    seconds = round(time.time() - seconds_of(at))
    if abs(seconds) < 2:
        return "just now"
    return f"{span(seconds)} ago" if seconds > 0 else f"in {span(-seconds)}"


def is_recent(at: Timestamp) -> bool:
    return time.time() - at.seconds < 86400


def clock(at: Time, form: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return (at if isinstance(at, datetime) else at.ToDatetime(UTC)).strftime(form)


def short(id: str) -> str:
    """Ids begin with their time, so it is the end that tells them apart."""
    return f"…{id[-8:]}"


def title(record: Execution | Event) -> str:
    """Its key, if the sender chose that. Otherwise the key is made of ids."""
    of_child = record.type == "child" if isinstance(record, Event) else record.parent_id
    made_up = is_id(record.key) and abs(time_of(record.key) - time_of(record.id)) < 3600
    if of_child or made_up or not record.key:
        return short(record.id)
    return record.key if len(record.key) <= 48 else f"{record.key[:47]}…"


def place(step: str, item: Iterable[int]) -> str:
    return step + "".join(f"[{index}]" for index in item)
