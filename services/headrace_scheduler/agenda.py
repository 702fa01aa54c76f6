"""What this replica has to do next: orders to commit, queues to claim from, and timers to fire."""

import asyncio
from collections.abc import Callable, Iterable
from weakref import WeakValueDictionary

from headrace.errors import Unavailable
from headrace_lifecycle.claims import HandBack
from headrace_scheduler.alarm import Alarm
from headrace_scheduler.aside import Aside
from headrace_scheduler.dispatch import Dispatch
from headrace_scheduler.orders import Inbox, Order
from headrace_scheduler.records import Record
from headrace_scheduler.streams import execution_of
from headrace_store import transitions
from headrace_store.database import Database

# How long another's lock is given to clear, in microseconds.
CONTENDED = 5_000


class Agenda:
    def __init__(self, db: Database, dispatch: Dispatch) -> None:
        self._db, self.dispatch = db, dispatch
        self.inbox = Inbox()
        self.cache: WeakValueDictionary[str, Record] = WeakValueDictionary()
        """Executions whose tasks are with this replica's workers."""
        self.aside = Aside(self.inbox.put_back)
        self.alarm = Alarm()
        self.to_claim = asyncio.Event()
        self.signal_by: Callable[[int], None]
        """Wakes the loop for signals and limits, which sets this."""

    @property
    def empty(self) -> bool:
        return not (
            self.inbox or self.aside.ids or self.dispatch.could_claim() or self.alarm.at <= self._db.now()
        )

    def submit(self, order: Order) -> None:
        self.inbox.add([order])

    def hand_back(self, token: str) -> None:
        self.submit(Order(execution_of(token), HandBack(token)))

    def revoke(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            for stream in self.dispatch.streams:
                if stream.fell_silent(token, self._db.now()):
                    # With its slots free again, a frozen worker would take the retries and lose them too.
                    stream.end(
                        Unavailable("this worker was silent for a whole lease, and must connect again")
                    )
                stream.revoke(token)

    def look_for_work(self, floors: Iterable[tuple[str, int]] = ()) -> None:
        """Each is a queue that has jobs, with a rank that they are not below."""
        self.dispatch.mark_ready(floors)
        if self.dispatch.could_claim():
            self.to_claim.set()

    def ring_by(self, time: int | None, floor: int | None = None) -> None:
        if self.alarm.no_later_than(time, floor):
            self.to_claim.set()

    async def poll(self) -> None:
        """Learn of jobs and timers that no notice told of."""
        self.look_for_work(await self._db.fetch(transitions.QUEUES_WITH_JOBS))
        [(due_at,)] = await self._db.fetch(transitions.NEXT_TIMER, except_ids=self.aside.faulty)
        self.alarm.no_later_than(due_at)
        self.to_claim.set()
