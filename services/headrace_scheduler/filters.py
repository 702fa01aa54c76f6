"""A caller's filter and paging, checked and put in the store's terms."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Literal

from headrace import wire
from headrace.errors import InvalidArgument
from headrace.names import check_name
from headrace.statuses import TERMINAL, ExecutionStatus, Reason
from headrace.v1.executions_pb2 import ExecutionFilter
from headrace_lifecycle.standing import workflow_status
from headrace_store.lookups import Filter


def filter_of(given: ExecutionFilter) -> Filter:
    if not given.build.isprintable():
        raise InvalidArgument(f"{given.build!r:.200} cannot be a build label")
    return Filter(
        deployment=check_name(given.deployment, "deployment") if given.deployment else None,
        standings=_standings(given),
        since=_time(given, "since"),
        until=_time(given, "until"),
        key=given.key.encode() or None,
        failed_step=check_name(given.failed_step, "step") if given.failed_step else None,
        version=check_name(given.version, "version") if given.version else None,
        build=given.build or None,
    )


def _time(given: ExecutionFilter, field: Literal["since", "until"]) -> int | None:
    try:
        return getattr(given, field).ToMicroseconds() if given.HasField(field) else None
    except ValueError:
        raise InvalidArgument(f"{field} is not a valid timestamp; give one in the years 1 to 9999") from None


def _standings(given: ExecutionFilter) -> list[tuple[str, list[str] | None]] | None:
    """The statuses, with their reasons, that satisfy all three lists of the filter."""
    if not (given.statuses or given.reasons or given.workflow_statuses):
        return None
    reasons = wire.REASONS.words(given.reasons)
    words = wire.WORKFLOW_STATUSES.words(given.workflow_statuses)
    standings: list[tuple[str, list[str] | None]] = []
    for status in dict.fromkeys(wire.STATUSES.words(given.statuses) or ExecutionStatus):
        possible: list[Reason | None] = [*Reason] if status in TERMINAL else [None]
        fitting = [
            reason
            for reason in possible
            if (not reasons or reason in reasons) and (not words or workflow_status(status, reason) in words)
        ]
        if fitting:
            standings.append((status, None if fitting == possible else [str(reason) for reason in fitting]))
    return standings


def page_size(asked: int) -> int:
    return min(asked or 100, 1000)


def token_of(last: str) -> str:
    return urlsafe_b64encode(last.encode()).decode()


def last_of(token: str) -> str | None:
    """The id or name that the page before ended with."""
    try:
        return check_name(urlsafe_b64decode(token).decode(), "page") if token else None
    except ValueError:
        raise InvalidArgument(
            "the page token is not one that a list returned; start from the first page"
        ) from None
