"""The scheduler's gauges: what this replica has, and what waits in the database, which all replicas see alike."""

from collections import defaultdict

from prometheus_client import Metric

from headrace.names import time_of
from headrace.priorities import STRIDE
from headrace_lifecycle.standing import START
from headrace_runtime import metrics
from headrace_runtime.bus import Bus
from headrace_runtime.metrics import Labels, gauge
from headrace_scheduler.agenda import Agenda
from headrace_scheduler.catalog import Catalog
from headrace_store import gauges, transitions
from headrace_store.database import Database
from headrace_store.queues import BLOCKED, parts_of

_BY_DEPLOYMENT, _BY_STEP = ["deployment"], ["deployment", "step"]
# No step can have this name.
_START = "(start)"


def _zeros(keys: list[Labels]) -> defaultdict[Labels, float]:
    return defaultdict(float, dict.fromkeys(keys, 0.0))


class Gauges:
    def __init__(self, db: Database, notices: Bus, catalog: Catalog, agenda: Agenda) -> None:
        self._db, self._bus, self._catalog, self._agenda = db, notices, catalog, agenda
        self._stored = metrics.Sparing(self._read_stored)

    async def read(self) -> list[Metric]:
        stored = [] if self._db.outage else await self._stored.read()
        return [*stored, *self._own()]

    @property
    def _deployments(self) -> list[Labels]:
        return [(name,) for name in self._catalog.current]

    def _own(self) -> list[Metric]:
        running, workers, slots = (_zeros(self._deployments) for _ in range(3))
        for stream in self._agenda.dispatch.streams:
            for record in filter(None, stream.held.values()):
                running[record.deployment,] += 1
            for deployment in () if stream.draining else stream.offers:
                workers[deployment,] += 1
                slots[deployment,] += stream.concurrency
        faulty = len(self._agenda.aside.faulty)
        return [
            metrics.connected("scheduler", database=not self._db.outage, nats=self._bus.connected),
            gauge("headrace_tasks_running", "Tasks with this replica's workers.", running, _BY_DEPLOYMENT),
            gauge("headrace_workers", "This replica's workers that offer it.", workers, _BY_DEPLOYMENT),
            gauge("headrace_slots", "The slots of those workers.", slots, _BY_DEPLOYMENT),
            gauge("headrace_executions_set_aside", "Executions that could not be read or decided.", faulty),
        ]

    async def _read_stored(self) -> list[Metric]:
        [(due_at,)] = await self._db.fetch(transitions.NEXT_TIMER)
        overdue = 0 if due_at is None else self._age(due_at)
        return [
            gauge("headrace_timer_overdue_seconds", "How long the oldest due timer has waited.", overdue),
            *await self._backlogs(),
            *await self._held(),
        ]

    async def _backlogs(self) -> list[Metric]:
        db, starts = self._db, [(*name, _START) for name in self._deployments]
        size, age, unoffered, blocked = (
            _zeros(starts),
            _zeros(starts),
            _zeros(starts),
            _zeros(self._deployments),
        )
        queues = [queue for queue, _ in await db.fetch(transitions.QUEUES_WITH_JOBS)]
        for queue, count in await db.fetch(gauges.JOBS, queues=queues):
            deployment, step = parts_of(queue)
            if queue.endswith(BLOCKED):
                blocked[deployment,] = count
                continue
            offered = await self._catalog.is_offered(db, deployment, None if step == START else step)
            size[_labels(queue)] += count
            unoffered[_labels(queue)] += 0 if offered else count
        for queue, rank in await db.fetch(gauges.FIRST_RANKS, queues=queues):
            if not queue.endswith(BLOCKED):
                age[_labels(queue)] = max(age[_labels(queue)], self._age(rank % STRIDE))
        return [
            gauge("headrace_backlog", "Executions that wait for a worker.", size, _BY_STEP),
            gauge("headrace_backlog_age_seconds", "How long the oldest has waited.", age, _BY_STEP),
            gauge("headrace_backlog_unoffered", "Those whose step no worker offers.", unoffered, _BY_STEP),
            gauge("headrace_blocked", "Starts that wait at their workflow's limit.", blocked, _BY_DEPLOYMENT),
        ]

    async def _held(self) -> list[Metric]:
        held, age = _zeros([]), _zeros([])
        for name, count, oldest in await self._db.fetch(gauges.HELD):
            held[name,], age[name,] = count, self._age(time_of(oldest) * 1e6) if oldest else 0
        return [
            gauge("headrace_held", "Executions that are HELD.", held, _BY_DEPLOYMENT),
            gauge("headrace_held_age_seconds", "The age of the oldest of them.", age, _BY_DEPLOYMENT),
        ]

    def _age(self, since: float) -> float:
        return max(self._db.now() - since, 0) / 1e6


def _labels(queue: str) -> Labels:
    deployment, step = parts_of(queue)
    return deployment, _START if step == START else step
