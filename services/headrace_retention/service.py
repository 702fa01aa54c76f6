"""The retention service. Replicas skip each other's rows, so any number may run."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

import grpc
from aiohttp import web
from prometheus_client import Metric

from headrace.durations import microseconds
from headrace.errors import Unavailable
from headrace_runtime import metrics
from headrace_runtime.logs import Trouble, log
from headrace_runtime.service import Service, wait_for
from headrace_runtime.settings import Settings
from headrace_store import event_expiry, expiry, sources
from headrace_store.database import Database
from headrace_store.expiry import Sweep

_BATCH = 200
# How long it rests after a full batch, for each second that the batch took. Live work comes first.
_REST = 1.5
_COLLECTED = metrics.Counter(
    "headrace_retention_collected", "What retention has deleted.", "kind"
).start_at_zero("executions", "events")


class Due(NamedTuple):
    """What a pass would collect now."""

    executions: int
    events: dict[str, int]
    events_needed: dict[str, int]
    """Past their period, and kept for an execution that is live or failed lately. Both are by source."""


class Retention(Service):
    def __init__(self, settings: Settings, db: Database) -> None:
        super().__init__()
        self._settings, self._db = settings, db
        self._lags = metrics.Sparing(self._read_lags)

    def mount(self, server: grpc.aio.Server, app: web.Application) -> list[str]:
        metrics.serve(app, self._gauges)
        return []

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
        ended_before = self._ended_before()
        executions = await self._in_batches(
            "executions", partial(expiry.collect_executions, self._db, ended_before)
        )
        await self._db.fetch(expiry.COLLECT_OPERATIONS, before=ended_before)
        events = 0
        for source, period in (await self._periods()).items():
            events += await self._in_batches(
                "events", partial(event_expiry.collect, self._db, source, period)
            )
        if executions or events:
            log.info("collected what had expired", executions=executions, events=events)

    async def dry_run(self) -> Due:
        periods, ended_before = await self._periods(), self._ended_before()
        sweeps = {
            source: await event_expiry.count_due(self._db, source, period, ended_before, 2000)
            for source, period in periods.items()
        }
        return Due(
            await expiry.count_ended(self._db, ended_before),
            {source: sweep.collected for source, sweep in sweeps.items()},
            {source: sweep.seen - sweep.collected for source, sweep in sweeps.items()},
        )

    async def _gauges(self) -> list[Metric]:
        lags = [] if self._db.outage else await self._lags.read()
        return [*lags, metrics.connected("retention", database=not self._db.outage)]

    async def _read_lags(self) -> list[Metric]:
        periods, before, now = await self._periods(), self._ended_before(), self._db.now()
        executions = [before - at for (at,) in await self._db.fetch(expiry.OLDEST_DUE, before=before)]
        firsts = await self._db.fetch(event_expiry.FIRST_DUE_FROM, sources=list(periods))
        events = [now - periods[source] - at for source, at in firsts if at is not None]
        lags: dict[metrics.Labels, float] = {
            ("executions",): max([0, *executions]) / 1e6,
            ("events",): max([0, *events]) / 1e6,
        }
        help = "How long the oldest has been due for collection."
        return [metrics.gauge("headrace_retention_lag_seconds", help, lags, ["kind"])]

    def _ended_before(self) -> int:
        return self._db.now() - microseconds(self._settings.execution_retention)

    async def _periods(self) -> dict[str, int]:
        usual = microseconds(self._settings.event_retention)
        return {name: source.retention or usual for name, source in (await sources.by_name(self._db)).items()}

    async def _in_batches(self, kind: str, sweep: Callable[[int], Awaitable[Sweep]]) -> int:
        total = 0
        while not self.stopping.is_set():
            began = time.monotonic()
            seen, collected = await sweep(_BATCH)
            total += collected
            _COLLECTED[kind,] += collected
            if seen < _BATCH:
                break
            await wait_for(self.stopping, (time.monotonic() - began) * _REST)
        return total
