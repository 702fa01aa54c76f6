"""A filter on executions, to and from the query of a URL. Its names are the SDK's."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, cast

from google.protobuf.message import Message
from multidict import MultiMapping

from headrace.client.filters import Filter, filter_of, keywords_of
from headrace.durations import parse_duration
from headrace.errors import InvalidArgument
from headrace.v1.executions_pb2 import ExecutionFilter
from headrace.values import encodable

_NOT_FILTERS = {"page", "action", "done"}
_LISTS = ("ids", "status", "reason", "workflow_status")
_FLAGS = {"true": True, "false": False}


def given_in(query: MultiMapping[str]) -> dict[str, str]:
    """What is filled in. A name that is repeated has its values joined with commas."""
    given = {name: ",".join(filter(None, query.getall(name))) for name in query if name not in _NOT_FILTERS}
    return {name: encodable(value) for name, value in given.items() if value.strip()}


def read(given: Mapping[str, str]) -> ExecutionFilter:
    """A name that is no filter is refused: to ignore it would widen an action."""
    return filter_of(cast(Filter, {name: _value(name, text) for name, text in given.items()}))


def written(filter: Message) -> dict[str, str]:
    """What `read` takes back."""
    return {name: _text(value) for name, value in keywords_of(filter).items()}


def described(filter: Message) -> str:
    """For a person."""
    parts = []
    for name, value in keywords_of(filter).items():
        if name == "ids":
            parts.append(f"{len(value):,} chosen by id")
        elif isinstance(value, datetime):
            parts.append(f"{name} {value:%Y-%m-%d %H:%M:%S} UTC")
        else:
            parts.append(f"{name.replace('_', ' ')} {_text(value)}")
    return ", ".join(parts)


def _value(name: str, text: str) -> Any:
    if name == "key":
        return text
    text = text.strip()
    if name in _LISTS:
        return [word.strip().lower() for word in text.split(",")]
    if name in ("since", "until"):
        return _time(name, text)
    if name in ("is_test", "cleanups"):
        if text.lower() not in _FLAGS:
            raise InvalidArgument(f"{name} is {text!r:.200}; give true or false")
        return _FLAGS[text.lower()]
    return text


def _time(name: str, text: str) -> datetime:
    with suppress(InvalidArgument):
        return datetime.now(UTC) - parse_duration(text.removesuffix(" ago"), name)
    try:
        time = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
    except ValueError:
        raise InvalidArgument(
            f"{name} is {text!r:.200}, which is not a time; give how long ago, such as 2h, "
            "or a time in UTC, such as 2027-01-31 09:00"
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(value)
    if isinstance(value, datetime):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else str(value)
