"""A loop that does a round of work whenever the database says that one is due."""

import asyncio
from abc import ABC, abstractmethod

from headrace_runtime.service import wait_until
from headrace_scheduler.alarm import NEVER
from headrace_store.database import Database, Query

# The least time between looks at work that another replica is doing.
_PAUSE = 0.01


class Rounds(ABC):
    def __init__(self, db: Database, next_due: Query) -> None:
        self._db, self._next_due = db, next_due
        self.due_at = NEVER
        self._wake = asyncio.Event()
        self._busy = self._closed = False

    @property
    def idle(self) -> bool:
        return not self._busy and self.due_at > self._db.now()

    def look_by(self, time: int | None) -> None:
        self.due_at = min(self.due_at, time or NEVER)
        self._wake.set()

    async def poll(self) -> None:
        [(due_at,)] = await self._db.fetch(self._next_due)
        self.look_by(due_at)

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    async def run(self) -> None:
        while not self._closed:
            now = self._db.now()
            if now < self.due_at:
                await wait_until(self._wake, self.due_at - now)
                continue
            self.due_at, self._busy = NEVER, True
            hurry = await self._round(now)
            self._busy = False
            if not hurry:
                await asyncio.sleep(_PAUSE)

    @abstractmethod
    async def _round(self, now: int) -> bool:
        """Work, and call `look_by`; after a failure, the next poll does. Returns whether to go straight on."""
