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
from headrace_store.queues import BLOCKED, POOLS, parts_of

_BY_DEPLOYMENT, _BY_STEP = ["deployment"], ["deployment", "step"]
# No step can have this name.
_START = "(start)"
# Steps name pools as they run, so there may be any number. Those that have waited longest are shown.
_MOST_POOLS = 100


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
        pooled = defaultdict[str, list[str]](list)
        for deployment, pool in self._catalog.pools.items():
            pooled[pool].append(deployment)
        for stream in self._agenda.dispatch.streams:
            for record in filter(None, stream.held.values()):
                running[record.deployment,] += 1
            served = {*stream.offers, *(name for pool in stream.pools for name in pooled.get(pool, ()))}
            for deployment in () if stream.draining else served:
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
        firsts = sorted(await self._db.fetch(transitions.QUEUES_WITH_JOBS), key=lambda row: row[1] % STRIDE)
        return [
            gauge("headrace_timer_overdue_seconds", "How long the oldest due timer has waited.", overdue),
            *await self._backlogs([queue for queue, _ in firsts if parts_of(queue)[0] != POOLS]),
            *await self._pools([queue for queue, _ in firsts if parts_of(queue)[0] == POOLS][:_MOST_POOLS]),
            *await self._held(),
        ]

    async def _measure(self, queues: list[str]) -> list[tuple[str, int, float]]:
        """Each queue with its length, and the age of its oldest job."""
        if not queues:
            return []
        ages = defaultdict[str, float](float)
        for queue, rank in await self._db.fetch(gauges.FIRST_RANKS, queues=queues):
            ages[queue] = max(ages[queue], self._age(rank % STRIDE))
        return [
            (queue, count, ages[queue]) for queue, count in await self._db.fetch(gauges.JOBS, queues=queues)
        ]

    async def _backlogs(self, queues: list[str]) -> list[Metric]:
        sizes, ages, unoffered = (_zeros([(*name, _START) for name in self._deployments]) for _ in range(3))
        blocked = _zeros(self._deployments)
        for queue, count, age in await self._measure(queues):
            deployment, step = parts_of(queue)
            if queue.endswith(BLOCKED):
                blocked[deployment,] = count
                continue
            offered = await self._catalog.is_offered(self._db, deployment, None if step == START else step)
            labels = deployment, _START if step == START else step
            sizes[labels] += count
            unoffered[labels] += 0 if offered else count
            ages[labels] = max(ages[labels], age)
        return [
            gauge("headrace_backlog", "Executions that wait for a worker.", sizes, _BY_STEP),
            gauge("headrace_backlog_age_seconds", "How long the oldest has waited.", ages, _BY_STEP),
            gauge("headrace_backlog_unoffered", "Those whose step no worker offers.", unoffered, _BY_STEP),
            gauge("headrace_blocked", "Starts that wait at their workflow's limit.", blocked, _BY_DEPLOYMENT),
        ]

    async def _pools(self, queues: list[str]) -> list[Metric]:
        sizes, ages = _zeros([]), _zeros([])
        for queue, count, age in await self._measure(queues):
            pool = parts_of(queue)[1]
            sizes[pool,], ages[pool,] = count, age
        return [
            gauge("headrace_pool_backlog", "Executions with a task that waits in a pool.", sizes, ["pool"]),
            gauge("headrace_pool_backlog_age_seconds", "How long the oldest has waited.", ages, ["pool"]),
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
