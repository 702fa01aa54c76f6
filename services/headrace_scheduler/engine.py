"""The scheduler's two loops: one commits orders, and one claims jobs and timers.

They run side by side, so that one decides while the other waits for the database. They keep out of
each other's way as replicas do, by locks and revisions. Neither acts on anything until it is stored.
"""

import asyncio
from collections.abc import Awaitable, Iterable
from weakref import WeakValueDictionary

from headrace.errors import Unavailable
from headrace.v1.notices_pb2 import Notice
from headrace_lifecycle.claims import HandBack
from headrace_lifecycle.ticks import Tick
from headrace_runtime import bus
from headrace_runtime.logs import log
from headrace_runtime.service import wait_for
from headrace_scheduler import handouts
from headrace_scheduler.alarm import Alarm
from headrace_scheduler.aside import Aside
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.commit import TIMERS_PER_COMMIT, Commit
from headrace_scheduler.dispatch import Dispatch
from headrace_scheduler.entries import Entry
from headrace_scheduler.orders import Inbox, Order
from headrace_scheduler.records import Record
from headrace_scheduler.streams import execution_of
from headrace_scheduler.waiters import Waiters
from headrace_store import transitions
from headrace_store.database import Database

# Larger commits cost less for each row, but leave the other services idle while they wait.
_ORDERS_PER_COMMIT = 128
_BYTES_PER_COMMIT = 4 << 20
# How long another's lock is given to clear, in microseconds.
_CONTENDED = 5_000


class Engine:
    def __init__(
        self, db: Database, notices: bus.Bus, catalog: Catalog, dispatch: Dispatch, waiters: Waiters
    ) -> None:
        self._db, self._bus, self._catalog, self._dispatch, self._waiters = (
            db,
            notices,
            catalog,
            dispatch,
            waiters,
        )
        self.inbox = Inbox()
        self.cache: WeakValueDictionary[str, Record] = WeakValueDictionary()
        """Executions whose tasks are with this replica's workers."""
        self._aside = Aside(self._take_back)
        self._alarm = Alarm()
        self._to_obey, self._to_claim = asyncio.Event(), asyncio.Event()
        self._closed = False

    def submit(self, order: Order) -> None:
        self.inbox.add(order)
        self._to_obey.set()

    def hand_back(self, token: str) -> None:
        self.submit(Order(execution_of(token), HandBack(token)))

    def revoke(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            for stream in self._dispatch.streams:
                if stream.fell_silent(token, self._db.now()):
                    # With its slots free again, a frozen worker would take the retries and lose them too.
                    stream.end(
                        Unavailable("this worker was silent for a whole lease, and must connect again")
                    )
                stream.revoke(token)

    def look_for_work(self, ready_queues: Iterable[str] = ()) -> None:
        self._dispatch.mark_ready(ready_queues)
        if self._dispatch.could_claim():
            self._to_claim.set()

    async def poll(self) -> None:
        """Learn of jobs and timers that no notice told of."""
        self.look_for_work(queue for (queue,) in await self._db.fetch(transitions.QUEUES_WITH_JOBS))
        [(due_at,)] = await self._db.fetch(transitions.NEXT_TIMER, except_ids=self._aside.faulty)
        self._alarm.no_later_than(due_at)
        self._alarm.note_contact(self._db.now())
        self._to_claim.set()

    def note_outage(self) -> None:
        self._alarm.note_outage()

    def close(self) -> None:
        """`run` returns once the orders in hand are stored."""
        self._closed = True
        self._to_obey.set()
        self._to_claim.set()

    async def run(self) -> None:
        await asyncio.gather(self._keep_obeying(), self._keep_claiming())

    async def _keep_obeying(self) -> None:
        while self.inbox or not self._closed:
            if orders := self._aside.keep_back(self.inbox.take(_ORDERS_PER_COMMIT, _BYTES_PER_COMMIT)):
                commit = Commit(self._catalog, self._dispatch, self._db.now(), orders)
                await self._finish(commit, self._obey(commit))
            elif not (self.inbox or self._closed):
                self._to_obey.clear()
                await self._to_obey.wait()

    async def _keep_claiming(self) -> None:
        while not self._closed:
            now = self._db.now()
            tick = self._alarm.ring(now)
            if tick or self._dispatch.could_claim():
                commit = Commit(self._catalog, self._dispatch, now, [])
                await self._finish(commit, self._claim(commit, tick))
            else:
                # Polls wake this loop, so it needs a timeout only for a timer that is near.
                seconds = (self._alarm.at - now) / 1e6
                self._to_claim.clear()
                await wait_for(self._to_claim, max(seconds, 0.001) if seconds < 2 else None)

    async def _obey(self, commit: Commit) -> None:
        await commit.obey(self._db, self.cache)
        # The slots of executions that ended can be filled while this is being written.
        self.look_for_work()
        await commit.write(self._db)

    async def _claim(self, commit: Commit, tick: Tick | None) -> None:
        async with self._db.transaction() as db:
            fired = await commit.fire_timers(db, tick, self._aside.ids) if tick else 0
            await commit.claim_jobs(db, self._aside.ids)
            await commit.write(db)
            if tick:
                [(due_at,)] = await db.fetch(transitions.NEXT_TIMER, except_ids=self._aside.faulty)
                # One that is due and did not fire is locked by another, or set aside for a moment.
                skipped = due_at is not None and due_at <= commit.now and fired < TIMERS_PER_COMMIT
                self._alarm.no_later_than(commit.now + _CONTENDED if skipped else due_at)

    async def _finish(self, commit: Commit, storing: Awaitable[None]) -> None:
        try:
            await storing
        except Unavailable:
            self._alarm.note_outage()
            self._abandon(commit)
            if self._closed:
                # Workers send their reports again.
                self.inbox = Inbox()
        except Exception:
            log.exception("a commit failed, and its executions are set aside")
            self._abandon(commit)
            for execution_id in {*commit.entries, *(order.execution_id for order in commit.orders)}:
                self._aside.put_faulty(execution_id)
        else:
            self._settle(commit)
            return
        await asyncio.sleep(0.1)

    def _settle(self, commit: Commit) -> None:
        changed, revoked = [], []
        queues: set[str] = set()
        for id in commit.faulty:
            self._aside.put_faulty(id)
        for id, entry in commit.entries.items():
            if commit.holds(entry):
                self._act_on(entry, commit)
                revoked += entry.revoked
                # Not only its new jobs: a claim may have skipped the others while this write had it locked.
                queues.update(entry.queues)
                if entry.history:
                    changed.append(id)
            else:
                self._undo(entry, commit)
                # A stale cache can be put right at once; a lock needs a moment.
                self._aside.put(id, _CONTENDED / 1e6 if entry.fresh else 0, entry.orders)
        for order in commit.orders:
            if order.execution_id not in commit.entries and self._aside.keep_back([order]) and order.stream:
                order.stream.disown(order.execution_id, order.report)
        self.revoke(revoked)
        self.look_for_work(queues)
        self._ring_by(min((due_at for _, _, due_at in commit.changes.set_timers), default=None))
        if queues or changed or revoked:
            self._bus.publish(
                bus.WORK, Notice(ready_queues=queues, changed_executions=changed, revoked_tokens=revoked)
            )

    def _act_on(self, entry: Entry, commit: Commit) -> None:
        record = entry.record
        if record.id in commit.written:
            record.state, record.revision = entry.state, record.revision + 1
        if entry.fresh:
            self._aside.forgive(record.id)
            if entry.handouts:
                self.cache[record.id] = record
        if entry.state.reason is not None:
            # A caller who finds it cached waits for this replica's next commit, and there is none.
            self.cache.pop(record.id, None)
        for handout in entry.handouts:
            if handout.stream.ended:
                self.hand_back(handout.token)
            elif handout.token in handout.stream.held:
                handout.stream.send(handouts.message_of(record, handout, commit.outputs.get(record.id)))
        for order in entry.orders:
            if order.stream is not None and order.report is not None:
                order.stream.acknowledge(order.report)
        if entry.history:
            self._waiters.tell(record.id, entry.state.status, entry.result)

    def _undo(self, entry: Entry, commit: Commit) -> None:
        self.cache.pop(entry.record.id, None)
        for handout in entry.handouts:
            handout.stream.held.pop(handout.token, None)
        self.look_for_work(commit.queues)
        if entry.fired:
            self._ring_by(self._db.now() + _CONTENDED)

    def _abandon(self, commit: Commit) -> None:
        """The commit may or may not have gone through. Its orders are safe to repeat."""
        self._take_back(commit.orders)
        self.look_for_work(commit.queues)
        self._ring_by(commit.now)
        for entry in commit.entries.values():
            self._undo(entry, commit)
            for handout in entry.handouts:
                self.hand_back(handout.token)

    def _take_back(self, orders: list[Order]) -> None:
        self.inbox.put_back(orders)
        self._to_obey.set()

    def _ring_by(self, time: int | None) -> None:
        if self._alarm.no_later_than(time):
            self._to_claim.set()
