"""Which deployments each source feeds, and how their executions begin."""

import asyncio
from collections.abc import Iterable

from headrace.names import new_id
from headrace.statuses import ExecutionStatus
from headrace.v1.notices_pb2 import Notice
from headrace_runtime import bus
from headrace_store import catalog, queues
from headrace_store.database import Database
from headrace_store.events import NewExecution


class Routes:
    """A copy of the catalog. It may be stale: the store refuses events routed by an old revision."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._refreshing = asyncio.Lock()
        self.revision = -1
        self.deployments: dict[str, dict[str, tuple[bool, int | None]]] = {}
        """For each source, its deployments, each with its switch and its start timeout."""

    async def refresh(self) -> None:
        async with self._refreshing:
            # Read first, so that the routes are never older than the revision that vouches for them.
            [(revision,)] = await self._db.fetch(catalog.REVISION)
            if revision == self.revision:
                return
            deployments: dict[str, dict[str, tuple[bool, int | None]]] = {
                name: {} for (name,) in await self._db.fetch(catalog.SOURCES)
            }
            for name, source, _, switched_on, *_, start_timeout in await self._db.fetch(catalog.DEPLOYMENTS):
                deployments.setdefault(source, {})[name] = switched_on, start_timeout
            self.revision, self.deployments = revision, deployments

    def executions(self, source: str, now: int, at: int | None, test: bool) -> list[NewExecution]:
        start_at = at if at is not None and at > now else None
        return [_first(name, *route, now, start_at, test) for name, route in self.deployments[source].items()]


def _first(
    deployment: str, switched_on: bool, start_timeout: int | None, now: int, start_at: int | None, test: bool
) -> NewExecution:
    """Picking the first status is all that intake decides."""
    id = new_id()
    if test:
        # A timer may be early. When it fires, the scheduler sets it by its own setting.
        return NewExecution(
            id, deployment, ExecutionStatus.DRAFT, None, queues.queue_of(deployment, lane=queues.TEST), now
        )
    if not switched_on:
        return NewExecution(id, deployment, ExecutionStatus.HELD, start_at, None, None)
    if start_at is not None:
        return NewExecution(id, deployment, ExecutionStatus.SCHEDULED, start_at, None, start_at)
    return NewExecution(
        id,
        deployment,
        ExecutionStatus.WAITING,
        None,
        queues.queue_of(deployment),
        start_timeout and now + start_timeout,
    )


def announce(notices: bus.Bus, stored: Iterable[NewExecution]) -> None:
    """Tell the schedulers of new jobs and timers."""
    ready, timers = set(), []
    for execution in stored:
        if execution.queue is not None:
            ready.add(execution.queue)
        if execution.timer_at is not None:
            timers.append(execution.timer_at)
    if ready or timers:
        notices.publish(bus.WORK, Notice(ready_queues=ready, timer_at=min(timers, default=None)))
