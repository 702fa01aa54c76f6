"""The retention service. Replicas skip each other's rows, so any number may run."""

import time

from headrace.durations import microseconds
from headrace.errors import Unavailable
from headrace_runtime.logs import Trouble, log
from headrace_runtime.service import Service, wait_for
from headrace_runtime.settings import Settings
from headrace_store import expiry
from headrace_store.database import Database

_BATCH = 500


class Retention(Service):
    def __init__(self, settings: Settings, db: Database) -> None:
        super().__init__()
        self._settings, self._db = settings, db

    def unready(self) -> str | None:
        return self._db.outage

    async def run(self) -> None:
        trouble = Trouble("the database is back")
        interval = self._settings.retention_interval.total_seconds()
        due = 0.0
        while not self.stopping.is_set():
            await self._db.ping()
            trouble.set(self._db.outage)
            if not self._db.outage and time.monotonic() >= due:
                due = time.monotonic() + interval
                try:
                    await self.collect()
                except Unavailable as error:
                    trouble.set(str(error))
            await wait_for(self.stopping, min(interval, 1))

    async def collect(self) -> None:
        ended_before = self._db.now() - microseconds(self._settings.execution_retention)
        total, count = 0, _BATCH
        while count == _BATCH and not self.stopping.is_set():
            count = await expiry.collect_executions(self._db, ended_before, _BATCH)
            total += count
        await self._db.fetch(expiry.COLLECT_OPERATIONS, before=ended_before)
        if total:
            log.info("collected ended executions", count=total)
