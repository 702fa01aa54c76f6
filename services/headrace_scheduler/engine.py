"""The scheduler's loop. It makes one commit after another, and acts on each only once it is stored."""

import asyncio
import random
from collections.abc import Iterable
from weakref import WeakValueDictionary

from headrace.errors import Unavailable
from headrace.v1.notices_pb2 import Notice
from headrace_lifecycle.claims import HandBack
from headrace_lifecycle.ticks import Tick
from headrace_runtime import bus
from headrace_runtime.logs import log
from headrace_runtime.service import wait_for
from headrace_scheduler import handouts
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.commit import TIMERS_PER_COMMIT, Commit
from headrace_scheduler.dispatch import Dispatch
from headrace_scheduler.entries import Entry
from headrace_scheduler.orders import Inbox, Order
from headrace_scheduler.records import Record
from headrace_scheduler.streams import execution_of
from headrace_scheduler.waiters import Waiters
from headrace_store import transitions
from headrace_store.database import Connection, Database

_ORDERS_PER_COMMIT = 500
_BYTES_PER_COMMIT = 4 << 20
_NEVER = 1 << 62
# How long another replica's lock is given to clear, in microseconds.
_CONTENDED = 5_000
# A gap this long between commits and polls means that heartbeats may have gone unheard.
_DEAF = 3_000_000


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
        self.wake = asyncio.Event()
        self._aside: dict[str, list[Order]] = {}
        self._strikes: dict[str, int] = {}
        self._next_timer = _NEVER
        self._listening_since = self._last_heard = 0
        self._closed = False

    def submit(self, order: Order) -> None:
        self.inbox.add(order)
        self.wake.set()

    def hand_back(self, token: str) -> None:
        self.submit(Order(execution_of(token), HandBack(token)))

    def revoke(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            for stream in self._dispatch.streams:
                stream.revoke(token)

    async def poll(self) -> None:
        """Learn of jobs and timers that no notice told of."""
        self._dispatch.mark_ready(queue for (queue,) in await self._db.fetch(transitions.QUEUES_WITH_JOBS))
        [(due_at,)] = await self._db.fetch(transitions.NEXT_TIMER)
        self._next_timer = min(self._next_timer, due_at or _NEVER)
        self._heard(self._db.now())
        self.wake.set()

    def close(self) -> None:
        """`run` returns once the orders in hand are stored."""
        self._closed = True
        self.wake.set()

    async def run(self) -> None:
        while self.inbox or not self._closed:
            self.wake.clear()
            until_timer = self._next_timer - self._db.now()
            if self.inbox or until_timer <= 0 or self._dispatch.could_claim():
                await self._commit()
            else:
                # Polls wake the loop, so it needs an alarm only for a timer that is near.
                await wait_for(self.wake, max(until_timer / 1e6, 0.001) if until_timer < 2e6 else None)

    async def _commit(self) -> None:
        commit = Commit(self._catalog, self._dispatch, list(self._aside), self._db.now())
        orders = self._take_orders()
        firing = self._next_timer <= commit.now
        freeing = any(order.report is not None for order in orders)
        try:
            if firing or self._dispatch.could_claim(slots_are_freeing=freeing):
                async with self._db.transaction() as db:
                    await commit.obey(db, orders, self.cache)
                    await self._claim_and_write(db, commit, firing)
            else:
                await commit.obey(self._db, orders, self.cache)
                await commit.write(self._db)
        except Unavailable:
            self._last_heard = 0
            self._abandon(commit, orders)
            if self._closed:
                # Workers send their reports again.
                self.inbox = Inbox()
            await asyncio.sleep(0.1)
        except Exception:
            log.exception("a commit failed, and its executions are set aside")
            self._abandon(commit, orders)
            for execution_id in {*commit.entries, *(order.execution_id for order in orders)}:
                self._set_aside(execution_id, self._strike(execution_id))
            await asyncio.sleep(0.1)
        else:
            self._settle(commit, orders)

    def _take_orders(self) -> list[Order]:
        orders = self.inbox.take(_ORDERS_PER_COMMIT, _BYTES_PER_COMMIT)
        if not self._aside:
            return orders
        free: list[Order] = []
        for order in orders:
            self._aside.get(order.execution_id, free).append(order)
        return free

    async def _claim_and_write(self, db: Connection, commit: Commit, firing: bool) -> None:
        more_timers = False
        if firing:
            self._heard(commit.now)
            more_timers = await commit.fire_timers(db, Tick(self._listening_since)) == TIMERS_PER_COMMIT
        await commit.claim_jobs(db)
        await commit.write(db)
        if firing and not more_timers:
            [(due_at,)] = await db.fetch(transitions.NEXT_TIMER)
            # One that is already due is locked by another replica, or set aside.
            overdue = due_at is not None and due_at <= commit.now
            self._next_timer = commit.now + _CONTENDED if overdue else due_at or _NEVER

    def _heard(self, now: int) -> None:
        if now - self._last_heard > _DEAF:
            self._listening_since = now
        self._last_heard = now

    def _settle(self, commit: Commit, orders: list[Order]) -> None:
        changed, revoked = [], []
        for id, entry in commit.entries.items():
            if commit.holds(entry):
                self._act_on(entry, commit)
                revoked += entry.revoked
                if entry.history:
                    changed.append(id)
            else:
                self._undo(entry)
                self._dispatch.mark_ready(commit.queues)
                if id not in commit.faulty:
                    self._set_aside(id, _CONTENDED / 1e6 if entry.fresh else 0)
                    self._aside[id] += entry.orders
        for id in commit.faulty:
            self._set_aside(id, self._strike(id))
        for order in orders:
            id = order.execution_id
            if id in commit.faulty:
                self._aside[id].append(order)
            elif id not in commit.entries and order.stream is not None:
                order.stream.disown(id, order.report)
        self.revoke(revoked)
        self._announce(commit, changed, revoked)

    def _act_on(self, entry: Entry, commit: Commit) -> None:
        record = entry.record
        if record.id in commit.written:
            record.state, record.revision = entry.state, record.revision + 1
        if self._strikes:
            self._strikes.pop(record.id, None)
        if entry.handouts and entry.fresh:
            self.cache[record.id] = record
        for handout in entry.handouts:
            if handout.stream.ended:
                self.hand_back(handout.token)
            else:
                handout.stream.send(handouts.message_of(record, handout, commit.outputs.get(record.id)))
        for order in entry.orders:
            if order.stream is not None and order.report is not None:
                order.stream.acknowledge(order.report)
        if entry.history:
            result = [
                closed.output for closed in entry.closed if closed.task.number == entry.state.result_task
            ]
            self._waiters.tell(record.id, entry.state.status, result[0] if result else None)

    def _announce(self, commit: Commit, changed: list[str], revoked: list[str]) -> None:
        queues = {queue for id, queue, _, _ in commit.changes.added_jobs if id in commit.written}
        self._dispatch.mark_ready(queues)
        self._next_timer = min([self._next_timer, *(due_at for _, _, due_at in commit.changes.set_timers)])
        if queues or changed or revoked:
            self._bus.publish(
                bus.WORK, Notice(ready_queues=queues, changed_executions=changed, revoked_tokens=revoked)
            )

    def _undo(self, entry: Entry) -> None:
        self.cache.pop(entry.record.id, None)
        for handout in entry.handouts:
            handout.stream.held.pop(handout.token, None)
        if entry.fired:
            self._next_timer = min(self._next_timer, self._db.now() + _CONTENDED)

    def _abandon(self, commit: Commit, orders: list[Order]) -> None:
        """The commit may or may not have gone through. Its orders are safe to repeat."""
        self.inbox.put_back(orders)
        self._dispatch.mark_ready(commit.queues)
        for entry in commit.entries.values():
            self._undo(entry)
            for handout in entry.handouts:
                self.hand_back(handout.token)

    def _strike(self, execution_id: str) -> float:
        """How long a faulty execution sits out. Chance parts it from those it failed beside."""
        strikes = self._strikes[execution_id] = min(self._strikes.get(execution_id, 0) + 1, 8)
        return random.uniform(0, 0.25 * 2**strikes)

    def _set_aside(self, execution_id: str, seconds: float) -> None:
        def bring_back() -> None:
            self.inbox.put_back(self._aside.pop(execution_id))
            self.wake.set()

        if execution_id not in self._aside:
            self._aside[execution_id] = []
            asyncio.get_running_loop().call_later(seconds, bring_back)
