"""An execution as last read or written, and its stored form."""

import msgspec

from headrace.statuses import ExecutionStatus
from headrace_lifecycle.state import Failure, State
from headrace_lifecycle.tree import Workflow
from headrace_store.database import Row

encode = msgspec.msgpack.Encoder().encode
decode_failure = msgspec.msgpack.Decoder(Failure).decode
_decode_state = msgspec.msgpack.Decoder(State).decode


class Record:
    __slots__ = ("__weakref__", "deployment", "id", "revision", "slot_since", "state", "workflow")

    def __init__(self, row: Row) -> None:
        """From a row that starts with the store's STATE_COLUMNS."""
        self.id: str = row[0]
        self.deployment: str = row[1]
        self.revision: int = row[2]
        self.state = State(ExecutionStatus(row[3]), row[4]) if row[5] is None else _decode_state(row[5])
        self.workflow: Workflow | None = None
        self.slot_since = 0
        """When it last came from a queue to a worker."""
