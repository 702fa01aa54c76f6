"""One commit of the scheduler: a batch of orders, or of due timers and jobs, put through the state machine."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from headrace_lifecycle import Command
from headrace_lifecycle.claims import Start, Take
from headrace_lifecycle.reports import Complete
from headrace_lifecycle.standing import START
from headrace_lifecycle.ticks import Tick
from headrace_runtime.logs import log
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.dispatch import Dispatch
from headrace_scheduler.entries import Entry, Handout
from headrace_scheduler.orders import Order
from headrace_scheduler.records import Record
from headrace_scheduler.streams import WorkerStream
from headrace_store import transitions
from headrace_store.database import Connection, Row
from headrace_store.queues import parts_of
from headrace_store.transitions import STATE_WIDTH

TIMERS_PER_COMMIT = 500
_CLAIMS_PER_COMMIT = 128
# How long an execution keeps its slot from step to step while other deployments wait for one.
_TURN = 50_000


class Commit:
    def __init__(self, catalog: Catalog, dispatch: Dispatch, now: int, orders: list[Order]) -> None:
        self._catalog, self._dispatch, self.now, self.orders = catalog, dispatch, now, orders
        self.entries: dict[str, Entry] = {}
        self.faulty: set[str] = set()
        """Executions that could not be read or decided. They are left out, and the rest go on."""
        self.queues: list[str] = []
        """The queues claimed from."""
        self.changes = transitions.Changes()
        self.written: Container[str] = ()
        self.outputs: dict[str, list[Row]] = {}
        """Earlier outputs of the executions whose tasks came from a queue."""

    async def obey(self, db: Connection, cache: Mapping[str, Record]) -> None:
        missing = set()
        for order in self.orders:
            if order.execution_id not in self.entries:
                if record := cache.get(order.execution_id):
                    self.entries[record.id] = Entry(record, fresh=False)
                else:
                    missing.add(order.execution_id)
        if missing:
            await self._admit(db, await db.fetch(transitions.LOAD, ids=list(missing)))
        for order in self.orders:
            entry = self.entries.get(order.execution_id)
            if order.stream is not None and order.report is not None:
                # Freed here and not on arrival, so that no claim takes the slot before the next step can.
                order.stream.held.pop(order.report, None)
            if entry is not None:
                entry.orders.append(order)
                self._obey(entry, order)

    def _obey(self, entry: Entry, order: Order) -> None:
        record, stream, command = entry.record, order.stream, order.command
        if record.workflow is None:
            return
        if order.may_follow and stream and isinstance(command, Complete) and self._keeps_slot(record, stream):
            command = Complete(command.token, command.output, stream.taker(record.id, record.deployment))
        self._apply(entry, command, stream, follows=order.report)

    def _keeps_slot(self, record: Record, stream: WorkerStream) -> bool:
        if stream.free <= 0 or record.deployment not in stream.offers:
            return False
        return self.now - record.slot_since < _TURN or not self._dispatch.others_wait(
            stream, record.deployment
        )

    async def fire_timers(self, db: Connection, tick: Tick, except_ids: list[str]) -> int:
        """Returns how many fired."""
        rows = await db.fetch(
            transitions.CLAIM_DUE_TIMERS, now=self.now, limit=TIMERS_PER_COMMIT, except_ids=except_ids
        )
        await self._admit(db, rows)
        for row in rows:
            if entry := self.entries.get(row[0]):
                entry.fired.append(row[STATE_WIDTH])
                self._apply(entry, tick)
        return len(rows)

    async def claim_jobs(self, db: Connection, except_ids: list[str]) -> None:
        room = _CLAIMS_PER_COMMIT
        for queue, streams, share in self._dispatch.turns():
            self.queues.append(queue)
            limit = min(share, room)
            rows = await db.fetch(
                transitions.CLAIM_OLDEST_JOBS, queue=queue, limit=limit, except_ids=except_ids
            )
            if len(rows) == limit:
                self._dispatch.mark_ready([queue])
            await self._admit(db, rows)
            step = parts_of(queue)[1]
            for row in rows:
                stream = streams[0] if len(streams) == 1 else max(streams, key=lambda stream: stream.free)
                if stream.free <= 0:
                    # The worker left or began to drain during the claim.
                    self._dispatch.mark_ready([queue])
                elif entry := self.entries.get(row[0]):
                    self._claim(entry, stream, step, row)
            room -= len(rows)
            if not room:
                return

    def _claim(self, entry: Entry, stream: WorkerStream, step: str, row: Row) -> None:
        record = entry.record
        queued_at, task = row[STATE_WIDTH : STATE_WIDTH + 2]
        taker = stream.taker(record.id, record.deployment)
        record.workflow = record.workflow or stream.offers[record.deployment]
        record.slot_since = self.now
        entry.taken.append((step, queued_at, task))
        self._apply(
            entry, Start(taker) if step == START else Take(task, taker), stream, event=row[STATE_WIDTH + 2 :]
        )

    async def write(self, db: Connection) -> None:
        continuing = []
        for id, entry in self.entries.items():
            if id not in self.faulty and entry.changed:
                entry.add_rows(self.changes)
                if entry.taken and entry.record.state.version is not None:
                    continuing.append(id)
        self.written = await self.changes.write_if_unchanged(db)
        if continuing:
            for row in await db.fetch(transitions.OUTPUTS, ids=continuing):
                self.outputs.setdefault(row[0], []).append(row)

    def holds(self, entry: Entry) -> bool:
        """Whether what was decided stands. A cached state proves nothing until a write checks it."""
        id = entry.record.id
        return id in self.written or (entry.fresh and not entry.changed and id not in self.faulty)

    async def _admit(self, db: Connection, rows: list[Row]) -> None:
        for row in rows:
            if row[0] in self.entries:
                continue
            try:
                record = Record(row)
                if record.state.version is not None:
                    record.workflow = await self._catalog.tree(db, record.deployment, record.state.version)
            except ValueError:
                self._fault(row[0])
            else:
                self.entries[record.id] = Entry(record, fresh=True)

    def _apply(
        self,
        entry: Entry,
        command: Command,
        stream: WorkerStream | None = None,
        event: Sequence[Any] | None = None,
        follows: str | None = None,
    ) -> None:
        try:
            task = entry.apply(command, self.now).claimed
        except Exception:
            self._fault(entry.record.id)
            return
        if task is not None:
            assert stream is not None and task.claim is not None
            stream.held[task.claim.token] = entry.record
            entry.handouts.append(Handout(stream, task.claim.token, task, event, follows))

    def _fault(self, execution_id: str) -> None:
        log.exception("an execution could not be decided, and is set aside", execution_id=execution_id)
        self.faulty.add(execution_id)
