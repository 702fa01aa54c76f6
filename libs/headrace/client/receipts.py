"""What a receipt means for a caller who waits for one result."""

from headrace.errors import InvalidState
from headrace.v1.intake_pb2 import DeliverResponse


def only_execution(stored: DeliverResponse, source: str) -> str:
    ids = stored.execution_ids
    if not ids:
        raise InvalidState(f"the delivery is stored as event {stored.event_id}, but {stored.note}")
    if len(ids) != 1:
        raise InvalidState(
            f"the delivery is stored as event {stored.event_id}, but {source!r} started {len(ids)} "
            "executions and run() returns the output of one; use deliver() and executions.wait()"
        )
    return ids[0]
