"""The loop that commits what workers say.

The scheduler's loops run side by side, so that one decides while another waits for the database.
They keep out of each other's way as replicas do, by locks and revisions.
"""

import asyncio

from headrace.statuses import Reason
from headrace_lifecycle.reports import Complete
from headrace_scheduler.aftermath import Aftermath
from headrace_scheduler.agenda import Agenda
from headrace_scheduler.commit import Commit
from headrace_scheduler.entries import Entry
from headrace_scheduler.orders import Order
from headrace_scheduler.records import Reader, Record
from headrace_scheduler.streams import WorkerStream
from headrace_store import transitions
from headrace_store.database import Database

# Larger commits cost less for each row, but leave the other services idle while they wait.
_ORDERS_PER_COMMIT = 128
_BYTES_PER_COMMIT = 4 << 20
# How long an execution keeps its slot from step to step while others wait for one.
_TURN = 50_000


class Obeying:
    def __init__(self, db: Database, reader: Reader, agenda: Agenda, aftermath: Aftermath) -> None:
        self._db, self._reader, self._agenda, self._aftermath = db, reader, agenda, aftermath
        self._closed = False
        self._in_flight: set[str] = set()
        self._behind: list[Order] = []

    def close(self) -> None:
        """`run` returns once the orders in hand are stored."""
        self._closed = True
        self._agenda.to_obey.set()

    async def run(self) -> None:
        # Two commits at a time, so that one is decided while the other is written.
        await asyncio.gather(self._keep_committing(), self._keep_committing())

    async def _keep_committing(self) -> None:
        agenda = self._agenda
        while agenda.inbox or not self._closed:
            if orders := self._take():
                commit = Commit(self._reader, self._db.now(), orders)
                if await self._aftermath.of(commit, self._store(commit)):
                    if self._closed:
                        # Workers send their reports again.
                        agenda.inbox.clear()
                    await asyncio.sleep(0.1)
            elif not (agenda.inbox or self._closed):
                agenda.to_obey.clear()
                await agenda.to_obey.wait()

    def _take(self) -> list[Order]:
        """An execution's orders keep their order: those that the other commit is working on wait for it."""
        agenda, free = self._agenda, list[Order]()
        for order in agenda.aside.keep_back(agenda.inbox.take(_ORDERS_PER_COMMIT, _BYTES_PER_COMMIT)):
            (self._behind if order.execution_id in self._in_flight else free).append(order)
        return free

    async def _store(self, commit: Commit) -> None:
        ids = {order.execution_id for order in commit.orders}
        self._in_flight |= ids
        try:
            await self._decide_and_write(commit)
        finally:
            self._in_flight -= ids
            if self._behind:
                self._agenda.take_back(self._behind)
                self._behind = []

    async def _decide_and_write(self, commit: Commit) -> None:
        missing = set()
        for order in commit.orders:
            if order.execution_id not in commit.entries:
                if record := self._agenda.cache.get(order.execution_id):
                    commit.entries[record.id] = Entry(record, record.state, fresh=False)
                else:
                    missing.add(order.execution_id)
        if missing:
            await commit.admit(self._db, await self._db.fetch(transitions.LOAD, ids=list(missing)))
        full = [stream for stream in self._agenda.dispatch.streams if stream.free <= 0]
        for order in commit.orders:
            if order.stream is not None and order.report is not None:
                # Freed here and not on arrival, so that no claim takes the slot before the next step can.
                order.stream.held.pop(order.report, None)
            if entry := commit.entries.get(order.execution_id):
                entry.orders.append(order)
                self._obey(commit, entry, order, order.stream in full)
        # The slots of executions that ended can be filled while this is being written.
        self._agenda.look_for_work()
        await commit.write(self._db)

    def _obey(self, commit: Commit, entry: Entry, order: Order, was_full: bool) -> None:
        record, stream, command = entry.record, order.stream, order.command
        timed = entry.state.claimed(order.report) if order.took and order.report else None
        if (
            order.may_follow
            and stream
            and type(command) is Complete
            and self._keeps_slot(record, stream, commit.now, was_full)
        ):
            command = Complete(
                command.token, command.output, command.delay, stream.taker(record.id, record.deployment)
            )
        commit.apply(entry, command, stream, order.report)
        if timed:
            ended = entry.state.reason is Reason.FINISHED
            self._agenda.dispatch.packing.note_step(record.deployment, timed.step, order.took, ended)

    def _keeps_slot(self, record: Record, stream: WorkerStream, now: int, was_full: bool) -> bool:
        if stream.free <= 0 or not stream.serves(record):
            return False
        # A worker with slots to spare keeps nobody waiting.
        if not was_full or now - record.slot_since < _TURN:
            return True
        # A loop could keep its slots for hours, so it yields to its own deployment too.
        return not self._agenda.dispatch.others_wait(
            stream, None if record.workflow.has_loops else record.deployment
        )
