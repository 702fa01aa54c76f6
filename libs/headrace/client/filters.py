"""Filters on executions, as keyword arguments."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TypedDict

from headrace import wire
from headrace.errors import InvalidArgument
from headrace.v1.executions_pb2 import ExecutionFilter
from headrace.values import encodable

Words = str | Iterable[str] | None
_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


class Filter(TypedDict, total=False):
    """Everything given must match. A status or a reason may be several, in any letter case."""

    deployment: str | None
    status: Words
    reason: Words
    workflow_status: Words
    since: datetime | None
    until: datetime | None
    key: str | None
    failed_step: str | None
    version: str | None
    build: str | None


def filter_of(given: Filter) -> ExecutionFilter:
    if unknown := given.keys() - Filter.__optional_keys__:
        raise InvalidArgument(f"{min(unknown)!r} is not a filter; use {', '.join(Filter.__annotations__)}")
    return ExecutionFilter(
        deployment=_text(given.get("deployment")),
        statuses=wire.STATUSES.numbers(given.get("status")),
        reasons=wire.REASONS.numbers(given.get("reason")),
        workflow_statuses=wire.WORKFLOW_STATUSES.numbers(given.get("workflow_status")),
        since=zoned(given.get("since"), "since"),
        until=zoned(given.get("until"), "until"),
        key=_text(given.get("key")),
        failed_step=_text(given.get("failed_step")),
        version=_text(given.get("version")),
        build=_text(given.get("build")),
    )


def zoned(time: datetime | None, what: str) -> datetime | None:
    if time is not None and not (isinstance(time, datetime) and time.utcoffset() is not None):
        raise InvalidArgument(f"{what} is {time}; give a datetime with a time zone, such as UTC")
    # Protobuf holds only the years 1 to 9999 in UTC, which a zone can push datetime.min or max out of.
    return time and min(max(time, _EARLIEST), _LATEST)


def _text(value: str | None) -> str | None:
    return value and encodable(value)
