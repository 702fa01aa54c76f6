"""The loop that commits what workers say.

The scheduler's loops run side by side, so that one decides while another waits for the database.
They keep out of each other's way as replicas do, by locks and revisions.
"""

import asyncio
from operator import attrgetter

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
# A sample is enough to tell quick steps from slow ones.
_TIMED_PER_COMMIT = 16
_EXECUTION, _FINISHED = attrgetter("execution_id"), Reason.FINISHED


class Obeying:
    def __init__(self, db: Database, reader: Reader, agenda: Agenda, aftermath: Aftermath) -> None:
        self._db, self._reader, self._agenda, self._aftermath = db, reader, agenda, aftermath
        self._closed = False
        self._in_flight: set[str] = set()
        self._behind: list[Order] = []

    def close(self) -> None:
        """`run` returns once the orders in hand are stored."""
        self._closed = True
        self._agenda.inbox.wake()

    async def run(self) -> None:
        # Two commits at a time, so that one is decided while the other is written.
        await asyncio.gather(self._keep_committing(), self._keep_committing())

    async def _keep_committing(self) -> None:
        inbox = self._agenda.inbox
        while True:
            if not inbox:
                if self._closed:
                    return inbox.wake()
                await inbox.wait()
            if orders := self._take():
                commit = Commit(self._reader, self._db.now(), orders)
                if await self._aftermath.of(commit, self._store(commit)):
                    if self._closed:
                        # Workers send their reports again.
                        inbox.clear()
                    await asyncio.sleep(0.1)

    def _take(self) -> list[Order]:
        """An execution's orders keep their order: those that the other commit is working on wait for it."""
        agenda, busy = self._agenda, self._in_flight
        orders = agenda.aside.keep_back(agenda.inbox.take(_ORDERS_PER_COMMIT, _BYTES_PER_COMMIT))
        if busy.isdisjoint(map(_EXECUTION, orders)):
            return orders
        self._behind += [order for order in orders if order.execution_id in busy]
        return [order for order in orders if order.execution_id not in busy]

    async def _store(self, commit: Commit) -> None:
        ids = dict.fromkeys(map(_EXECUTION, commit.orders))
        self._in_flight.update(ids)
        try:
            cached, missing = self._agenda.cache.get, []
            for id in ids:
                if record := cached(id):
                    commit.entries[id] = Entry(record, record.state, False)
                else:
                    missing.append(id)
            if missing:
                await commit.admit(self._db, await self._db.fetch(transitions.LOAD, ids=missing))
            self._decide(commit)
            await commit.write(self._db)
        finally:
            self._in_flight.difference_update(ids)
            if self._behind:
                self._agenda.inbox.put_back(self._behind)
                self._behind = []

    def _decide(self, commit: Commit) -> None:
        dispatch, entries, orders = self._agenda.dispatch, commit.entries, commit.orders
        full = [stream for stream in dispatch.streams if stream.free <= 0]
        timed = [
            (entry, task.step, order.took)
            for order in orders[:: len(orders) // _TIMED_PER_COMMIT + 1]
            if order.took
            and (entry := entries.get(order.execution_id))
            and (task := entry.state.claimed(order.report or ""))
        ]
        for order in orders:
            stream, command = order.stream, order.command
            if stream is not None and order.report is not None:
                # Freed here and not on arrival, so that no claim takes the slot before the next step can.
                stream.held.pop(order.report, None)
            if (entry := entries.get(order.execution_id)) is None:
                continue
            entry.orders += (order,)
            record = entry.record
            if (
                order.may_follow
                and stream
                and type(command) is Complete
                and self._keeps_slot(record, stream, commit.now, stream in full)
            ):
                command = Complete(
                    command.token, command.output, command.delay, stream.taker(record.id, record.deployment)
                )
            commit.apply(entry, command, stream, order.report)
        for entry, step, took in timed:
            dispatch.packing.note_step(entry.record.deployment, step, took, entry.state.reason is _FINISHED)
        # The slots of executions that ended can be filled while this is being written.
        self._agenda.look_for_work()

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
