"""A caller's filter, checked and put in the store's terms."""

from collections.abc import Collection

from headrace import wire
from headrace.errors import InvalidArgument
from headrace.names import check_name, is_id
from headrace.statuses import TERMINAL, ExecutionStatus, Reason
from headrace.v1.executions_pb2 import ExecutionFilter
from headrace_lifecycle.standing import workflow_status
from headrace_store.listing import Filter


def filter_of(given: ExecutionFilter, among: Collection[ExecutionStatus] | None = None) -> Filter:
    """With `among`, it matches only those statuses."""
    if not given.build.isprintable():
        raise InvalidArgument(f"{given.build!r:.200} cannot be a build label")
    if given.parent and not is_id(given.parent):
        raise InvalidArgument(f"the parent is {given.parent!r:.200}; give the id of an execution")
    return Filter(
        deployment=check_name(given.deployment, "deployment") if given.deployment else None,
        standings=_standings(given, among),
        since=wire.microseconds_of(given.since, "since") if given.HasField("since") else None,
        until=wire.microseconds_of(given.until, "until") if given.HasField("until") else None,
        key=given.key.encode() or None,
        failed_step=check_name(given.failed_step, "step") if given.failed_step else None,
        version=check_name(given.version, "version") if given.version else None,
        build=given.build or None,
        ids=[id for id in given.ids if is_id(id)] if given.ids else None,
        is_test=given.is_test if given.HasField("is_test") else None,
        parent=given.parent or None,
        cleanups=given.cleanups if given.HasField("cleanups") else None,
    )


def _standings(
    given: ExecutionFilter, among: Collection[ExecutionStatus] | None
) -> list[tuple[str, list[str] | None]] | None:
    """The statuses, with their reasons, that satisfy all three lists of the filter."""
    if not (among or given.statuses or given.reasons or given.workflow_statuses):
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
        if fitting and (among is None or status in among):
            standings.append((status, None if fitting == possible else [str(reason) for reason in fitting]))
    return standings
