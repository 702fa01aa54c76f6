"""Filters on executions and events, as keyword arguments."""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, TypedDict

from google.protobuf.message import Message

from headrace import wire
from headrace.durations import check_time
from headrace.errors import InvalidArgument
from headrace.keys import key_of
from headrace.v1.events_pb2 import EventFilter
from headrace.v1.executions_pb2 import ExecutionFilter
from headrace.values import encodable

Words = str | Iterable[str] | None
_WORDS: dict[str, tuple[str, wire.Words[Any]]] = {
    "statuses": ("status", wire.STATUSES),
    "reasons": ("reason", wire.REASONS),
    "workflow_statuses": ("workflow_status", wire.WORKFLOW_STATUSES),
}


class Narrowing(TypedDict, total=False):
    """Everything given must match. A status or a reason may be several, in any letter case."""

    ids: Words
    status: Words
    reason: Words
    workflow_status: Words
    since: datetime | None
    until: datetime | None
    key: str | None
    failed_step: str | None
    version: str | None
    build: str | None
    is_test: bool | None
    parent: str | None
    cleanups: bool | None


class Filter(Narrowing, total=False):
    deployment: str | None


class EventKeywords(TypedDict, total=False):
    """Everything given must match. `unmatched` events are those that no deployment took.

    A `correlation_key` needs a `source`.
    """

    ids: Words
    source: str | None
    type: str | None
    key: str | None
    since: datetime | None
    until: datetime | None
    unmatched: bool | None
    correlation_key: str | float | None


def event_filter_of(given: EventKeywords) -> EventFilter:
    message = EventFilter(
        ids=_ids(given.get("ids")),
        source=_text(given.get("source")),
        type=_text(given.get("type")),
        key=_text(given.get("key")),
        since=check_time(given.get("since"), "since"),
        until=check_time(given.get("until"), "until"),
        unmatched=given.get("unmatched"),
        correlation_key=None if (key := given.get("correlation_key")) in (None, "") else key_of(key),
    )
    _check_all_used(given, EventKeywords.__annotations__, message)
    return message


def filter_of(given: Filter) -> ExecutionFilter:
    message = ExecutionFilter(
        deployment=_text(given.get("deployment")),
        statuses=wire.STATUSES.numbers(given.get("status")),
        reasons=wire.REASONS.numbers(given.get("reason")),
        workflow_statuses=wire.WORKFLOW_STATUSES.numbers(given.get("workflow_status")),
        since=check_time(given.get("since"), "since"),
        until=check_time(given.get("until"), "until"),
        key=_text(given.get("key")),
        failed_step=_text(given.get("failed_step")),
        version=_text(given.get("version")),
        build=_text(given.get("build")),
        ids=_ids(given.get("ids")),
        is_test=given.get("is_test"),
        parent=_text(given.get("parent")),
        cleanups=_flag(given.get("cleanups"), "cleanups"),
    )
    _check_all_used(given, Filter.__annotations__, message)
    return message


def _check_all_used(given: Mapping[str, object], known: Collection[str], message: Message) -> None:
    if unknown := given.keys() - known:
        raise InvalidArgument(f"{min(unknown)!r} is not a filter; use {', '.join(known)}")
    # An empty value is sent as "not given", and would match everything.
    if empty := {name for name, value in given.items() if value is not None} - keywords_of(message).keys():
        raise InvalidArgument(f"the filter's {min(empty)} is empty; give a value, or leave it out")


def keywords_of(message: Message) -> dict[str, Any]:
    """The keywords that would give this filter."""
    found: dict[str, Any] = {}
    for field, value in message.ListFields():
        if field.name in _WORDS:
            keyword, words = _WORDS[field.name]
            found[keyword] = words.words(value)
        else:
            found[field.name] = (
                value.ToDatetime(UTC) if field.message_type else value[:] if field.is_repeated else value
            )
    return found


def _ids(given: Words) -> list[str] | None:
    if given is None:
        return None
    # An empty list must not turn into "no filter", which matches everything.
    return [encodable(id) for id in ([given] if isinstance(given, str) else given)] or ["none"]


def _flag(value: object, name: str) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    raise InvalidArgument(f"the filter's {name} is {value!r:.200}; give True or False")


def _text(value: str | None) -> str | None:
    return value and encodable(value)
