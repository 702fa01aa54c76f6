"""Creating children, and executions that clean up, in the transaction of the one that they stem from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from headrace import traces
from headrace.names import new_id
from headrace.statuses import ExecutionStatus
from headrace_lifecycle.children import NO_SUCH_CHILD
from headrace_lifecycle.effects import Born
from headrace_lifecycle.signals import ChildEnded, ParentRetried, Signal
from headrace_lifecycle.state import Failure
from headrace_scheduler.catalog import no_such_deployment
from headrace_scheduler.item_lists import ItemLists
from headrace_scheduler.records import Record, encode
from headrace_scheduler.standing_rows import standing_of
from headrace_store import events, families, inputs, signalling, transitions
from headrace_store.bulk import Owned
from headrace_store.database import Connection, Row
from headrace_store.routes import Routes

_BYTES_PER_WRITE = 4 << 20


class Births:
    """Those of one commit."""

    def __init__(self, routes: Routes, lists: ItemLists) -> None:
        self._routes, self._lists = routes, lists
        self._rows: dict[Owned, list[Row]] = defaultdict(list)
        self._size = 0
        self.jobs: list[Row] = []
        self.timers: list[int] = []
        self.signalled = False

    async def store(self, tx: Connection, births: Sequence[tuple[Record, Born]]) -> None:
        await self._routes.refresh(tx)
        ids = list({parent.id for parent, _ in births})
        origins = {row[0]: row[1:] for row in await tx.fetch(families.ORIGINS, ids=ids)}
        former = [born.id for _, born in births if born.again]
        kept = {row[0] for row in await tx.fetch(families.ORIGINS, ids=former)} if former else ()
        for parent, born in births:
            event_id, root_id, inherited = origins[parent.id]
            born.state.parent = parent.id
            if born.id in kept:
                self._send(born.id, ParentRetried(born.state.parent_task))
            elif born.again:
                self._refuse(parent.id, born, "it was never made or has been collected, so it cannot be kept")
            elif born.deployment is None:
                self._add(born, parent.deployment, event_id, None, root_id)
            elif born.deployment in self._routes.by_name:
                body, headers = await self._input(tx, parent.id, born)
                headers = headers or traces.context_in(events.headers_of(inherited or b"{}"))
                self._add_child(born, born.deployment, body, headers, root_id)
            else:
                self._refuse(parent.id, born, str(no_such_deployment(born.deployment)))
            if self._size > _BYTES_PER_WRITE:
                await self._write(tx)
        await self._write(tx)

    def _refuse(self, parent_id: str, born: Born, why: str) -> None:
        self._send(parent_id, ChildEnded(born.state.parent_task, None, Failure(NO_SUCH_CHILD, why)))

    def _send(self, to: str, signal: Signal) -> None:
        self._rows[signalling.SEND].append(("", to, new_id(), encode(signal)))
        self.signalled = True

    async def _input(self, tx: Connection, parent_id: str, born: Born) -> tuple[bytes, Mapping[str, str]]:
        if born.attachment:
            return await inputs.attachment(tx, parent_id, born.attachment) or b"null", {}
        if born.index is not None:
            return await self._lists.item(tx, (parent_id, born.input), born.index), {}
        if born.input:
            return await inputs.output(tx, parent_id, born.input) or b"null", {}
        return await inputs.content(tx, parent_id) or (b"null", {})

    def _add_child(
        self, born: Born, name: str, body: bytes, headers: Mapping[str, str], root_id: str
    ) -> None:
        """It gets an event of its own, which steers no other execution."""
        deployment, state = self._routes.by_name[name], born.state
        new = events.NewExecution(born.id, name, state.status, None, None, None)
        self._routes.correlate(deployment.source, body, headers, [new])
        event = events.NewEvent(
            new_id(), deployment.source, f"child {name} {born.id}".encode(), "child", headers, body, [new],
            is_test=state.test_ttl is not None,
        )  # fmt: skip
        self._rows[events.ADD].append(events.row_of(event, state.since))
        self._size += len(body)
        state.start_timeout_at = deployment.start_timeout and state.since + deployment.start_timeout
        self._add(born, name, event.id, new.correlation, root_id)

    def _add(self, born: Born, deployment: str, event_id: str, correlation: str | None, root_id: str) -> None:
        id, state = born.id, born.state
        first = ExecutionStatus.WAITING if state.test_ttl is None else ExecutionStatus.DRAFT
        parent_id, cleans_up = (state.parent, None) if state.cleanup is None else (None, state.parent)
        self._rows[families.ADD].append(
            (id, deployment, event_id, state.since, first, state.status, state.version, 0,
             correlation, parent_id, cleans_up, root_id, encode(state))
        )  # fmt: skip
        standing = standing_of(id, deployment, state)
        for job in standing.jobs:
            self._rows[transitions.ADD_JOBS].append(job)
            self.jobs.append(job)
        for worker, due_at in standing.timers.items():
            self._rows[transitions.SET_TIMERS].append((id, worker, due_at))
            self.timers.append(due_at)

    async def _write(self, tx: Connection) -> None:
        await tx.write_all(*self._rows.items())
        self._rows.clear()
        self._size = 0
