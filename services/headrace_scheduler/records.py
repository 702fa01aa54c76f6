"""An execution as last read or written, and its stored form."""

import msgspec

from headrace.statuses import ExecutionStatus
from headrace.v1 import errors_pb2
from headrace_lifecycle import scopes
from headrace_lifecycle.signals import Signal
from headrace_lifecycle.state import Failure, State, Task
from headrace_lifecycle.tree import Workflow
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.item_lists import ItemLists
from headrace_scheduler.standing_rows import Standing
from headrace_store.database import Connection, Row
from headrace_store.routes import Routes
from headrace_store.transitions import STATE_WIDTH

encode = msgspec.msgpack.Encoder().encode
decode_failure = msgspec.msgpack.Decoder(Failure).decode
decode_state = msgspec.msgpack.Decoder(State).decode
decode_signal = msgspec.msgpack.Decoder(Signal).decode


def failure_message(error: Failure) -> errors_pb2.Failure:
    return errors_pb2.Failure(type=error.type, message=error.message, traceback=error.traceback)


class Detail(msgspec.Struct, array_like=True, omit_defaults=True):
    """What only some closed tasks have. Stored by position."""

    item: tuple[int, ...] = ()
    iteration: int | None = None
    child: str | None = None
    pool: str | None = None
    input: int = 0
    """The attachment that it was delegated with."""
    reruns: int = 0


decode_detail = msgspec.msgpack.Decoder(Detail).decode


def detail_of(workflow: Workflow, task: Task) -> Detail:
    return Detail(
        scopes.item_of(workflow, task.at),
        scopes.iteration_of(workflow, task.at),
        task.child.id if task.child else None,
        task.pool,
        task.delegation.input if task.delegation else 0,
        task.reruns,
    )


class Record(msgspec.Struct, weakref=True, eq=False):
    id: str
    deployment: str
    revision: int
    state: State
    workflow: Workflow
    """Until it starts, the version that it would take now."""
    switched_on: bool
    """Sure only if it was read in a transaction that reads switches."""
    input_expired: bool = False
    """Known only after `Commit.admit_locked`."""
    standing: Standing | None = None
    """That of its state, if it has been worked out."""
    slot_since: int = 0
    """When it last came from a queue to a worker."""


class Reader:
    """Holds what this replica keeps between commits in order to read less."""

    def __init__(self, catalog: Catalog, test_ttl: int) -> None:
        self._catalog, self._test_ttl = catalog, test_ttl
        self.routes, self.lists = Routes(), ItemLists()

    async def record(self, db: Connection, row: Row) -> Record:
        """From a row that starts with the store's STATE_COLUMNS."""
        id, deployment, revision, *first, stored, switched_on = row[:STATE_WIDTH]
        state = self._first_state(*first) if stored is None else decode_state(stored)
        workflow = await self._catalog.tree(db, deployment, state.version)
        if state.cleanup is not None:
            assert workflow.cleanup is not None
            workflow = workflow.cleanup
        return Record(id, deployment, revision, state, workflow, bool(switched_on))

    async def current(self, db: Connection, deployment: str) -> Workflow:
        return await self._catalog.tree(db, deployment, None)

    def _first_state(
        self,
        first_status: str,
        created_at: int,
        start_at: int | None,
        timer_at: int | None,
        priority: int | None,
    ) -> State:
        status = ExecutionStatus(first_status)
        return State(
            status,
            created_at,
            priority=priority or 0,
            start_at=start_at,
            start_timeout_at=timer_at if status is ExecutionStatus.WAITING else None,
            held=status is ExecutionStatus.HELD,
            test_ttl=self._test_ttl if status is ExecutionStatus.DRAFT else None,
        )
