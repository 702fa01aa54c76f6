"""Options that the client commands share."""

import os
import shlex
import sys
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headrace import values
from headrace.durations import parse_duration
from headrace.errors import InvalidArgument

if TYPE_CHECKING:
    from headrace.client import SyncClient

Address = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT", help="Where Headrace listens. [default: HEADRACE_ADDRESS, or 127.0.0.1:7440]"
    ),
]
Json = Annotated[bool, typer.Option("--json", envvar="HEADRACE_JSON", help="Print JSON instead of a table.")]
Limit = Annotated[int, typer.Option(min=0, max=10**9, help="How many at most; 0 for all.")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept with the execution.")]
ExpiresIn = Annotated[
    str | None, typer.Option(metavar="DURATION", help="Cancel it if it is still paused after this long.")
]
Paused = Annotated[bool, typer.Option("--paused", help="Leave it PAUSED, until it is unpaused.")]
KeepChildren = Annotated[
    bool, typer.Option("--keep-children", help="Retry the children that it had, and make no new ones.")
]
Test = Annotated[bool, typer.Option("--test", help="Start test runs, which ignore the switch.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for the end; exit with 1 unless it succeeds.")]
Timeout = Annotated[str | None, typer.Option(metavar="DURATION", help="The longest to wait, such as 30s.")]


def connect(address: str | None, *, patient: bool = False) -> "SyncClient":
    """A person wants to hear at once that nothing is listening, but a long wait should outlast a restart."""
    from headrace.client import SyncClient

    return SyncClient(address) if patient else SyncClient(address, retry_for="1s")


def command(*words: str, address: str | None) -> str:
    """A command to suggest, aimed where this one was."""
    return shlex.join(["headrace", *words, *(["--address", address] if address else [])])


def words(given: list[str] | None) -> list[str] | None:
    """From a flag that may be repeated, or hold commas."""
    return (given and [word for joined in given for word in joined.split(",")]) or None


def check_not_empty(**flags: str | None) -> None:
    """An empty flag comes from a shell variable that is not set, and must not mean "all" or "none"."""
    for name, value in flags.items():
        if value is not None and not value.strip():
            raise InvalidArgument(f"--{name.replace('_', '-')} is empty; give a name, or leave it out")


def pasted(id: str) -> str:
    return id.strip().lower()


def duration(text: str | None, flag: str) -> timedelta | None:
    return None if text is None else parse_duration(text, flag)


def body(data: str, flag: str = "--data") -> bytes:
    """JSON, or the bytes of @FILE or of standard input."""
    if data == "@-":
        return sys.stdin.buffer.read()
    if data.startswith("@"):
        try:
            return Path(os.path.expanduser(data[1:])).read_bytes()
        except OSError as error:
            raise InvalidArgument(f"cannot read {data[1:]}: {error.strerror}") from None
    given = os.fsencode(data)
    try:
        values.decode(given, flag)
    except InvalidArgument as error:
        raise InvalidArgument(f"{error}; check its quotes, or send a file with {flag} @FILE") from None
    return given


def json_body(data: str, flag: str = "--data") -> bytes:
    """For a pause's answer, which cannot be taken back: a file must be JSON too."""
    given = body(data, flag)
    values.decode(given, flag)
    return given


def time(text: str, flag: str, otherwise: str = "") -> datetime:
    try:
        given = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        cause = "is not a time"
    else:
        if given.tzinfo:
            return given
        cause = "has no time zone"
    raise InvalidArgument(
        f"{flag} is {text!r:.200}, which {cause}; give a time with its zone, such as 2027-01-31T09:00Z{otherwise}"
    )


def time_ago(text: str | None, flag: str) -> datetime | None:
    """A time with a zone, or a duration before now."""
    if text is None:
        return None
    with suppress(InvalidArgument):
        return datetime.now().astimezone() - parse_duration(text, flag)
    return time(text, flag, ", or how long ago, such as 2h")
