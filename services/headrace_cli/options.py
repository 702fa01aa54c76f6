"""Options that the client commands share."""

from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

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


def connect(address: str | None, *, patient: bool = False) -> "SyncClient":
    """A person wants to hear at once that nothing is listening, but a long wait should outlast a restart."""
    from headrace.client import SyncClient

    return SyncClient(address) if patient else SyncClient(address, retry_for="1s")


def time_ago(text: str | None, flag: str) -> datetime | None:
    """A time with a zone, or a duration before now."""
    if text is None:
        return None
    with suppress(ValueError):
        if (time := datetime.fromisoformat(text.strip().upper())).tzinfo:
            return time
    try:
        return datetime.now().astimezone() - parse_duration(text, flag)
    except InvalidArgument:
        raise InvalidArgument(
            f"{flag} is {text!r}; give a time with its zone, such as 2027-01-31T09:00Z, or how long ago, such as 2h"
        ) from None
