"""Which deployments each source feeds, and the first status of their executions."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

import msgspec

from headrace.names import new_id
from headrace.statuses import ExecutionStatus
from headrace.v1.notices_pb2 import Notice
from headrace_store import catalog, queues, sources
from headrace_store.database import Connection
from headrace_store.events import NewExecution


class _Route(msgspec.Struct):
    deployment: str
    switched_on: bool
    start_timeout: int | None
    types: list[str] | None

    def takes(self, type: str | None) -> bool:
        return self.types is None or any(
            # Only * is special.
            fnmatchcase(type or "", pattern.replace("[", "[[]").replace("?", "[?]"))
            for pattern in self.types
        )


class Routes:
    """A copy of the catalog. It may be stale: the store refuses events routed by an old revision."""

    def __init__(self) -> None:
        self.revision = -1
        self.sources: dict[str, sources.Source] = {}
        self._routes: dict[str, list[_Route]] = {}

    async def refresh(self, db: Connection) -> None:
        # Read first, so that the routes are never older than the revision that vouches for them.
        [(revision,)] = await db.fetch(catalog.REVISION)
        if revision == self.revision:
            return
        routes: dict[str, list[_Route]] = {}
        for row in await catalog.all_deployments(db):
            types = row.events and msgspec.json.decode(row.events)
            routes.setdefault(row.source, []).append(
                _Route(row.name, row.switched_on, row.start_timeout, types or None)
            )
        self.sources, self._routes, self.revision = await sources.by_name(db), routes, revision

    def deployments(self, source: str) -> list[str]:
        return [route.deployment for route in self._routes.get(source, ())]

    def executions(
        self,
        source: str,
        type: str | None,
        now: int,
        at: int | None = None,
        test: bool = False,
        only: str = "",
    ) -> list[NewExecution]:
        """One for each deployment that takes this type of event, or for the one named, whatever it takes."""
        start_at = at if at is not None and at > now else None
        return [
            _first(route, now, start_at, test)
            for route in self._routes.get(source, ())
            if (route.deployment == only if only else route.takes(type))
        ]

    def why_none(self, source: str, type: str | None) -> str:
        if not (routes := self._routes.get(source)):
            return f"nothing ran: no workflow uses the source {source}"
        taken = ", ".join(sorted({pattern for route in routes for pattern in route.types or ()}))
        its_type = f"its type is {type}" if type else "it has no type"
        return f"nothing ran: {its_type}, and the workflows take {taken:.500}"


def _first(route: _Route, now: int, start_at: int | None, test: bool) -> NewExecution:
    """The first status is all that is decided outside the state machine."""
    id, deployment = new_id(), route.deployment
    if test:
        # A timer may be early. When it fires, the scheduler sets it by its own setting.
        queue = queues.queue_of(deployment, lane=queues.TEST)
        return NewExecution(id, deployment, ExecutionStatus.DRAFT, None, queue, now)
    if not route.switched_on:
        return NewExecution(id, deployment, ExecutionStatus.HELD, start_at, None, None)
    if start_at is not None:
        return NewExecution(id, deployment, ExecutionStatus.SCHEDULED, start_at, None, start_at)
    return NewExecution(
        id,
        deployment,
        ExecutionStatus.WAITING,
        None,
        queues.queue_of(deployment),
        route.start_timeout and now + route.start_timeout,
    )


def notice_of(stored: Iterable[NewExecution]) -> Notice | None:
    """What tells the schedulers of new jobs and timers, if there are any."""
    ready, timers = set(), []
    for execution in stored:
        if execution.queue is not None:
            ready.add(execution.queue)
        if execution.timer_at is not None:
            timers.append(execution.timer_at)
    return Notice(ready_queues=ready, timer_at=min(timers, default=None)) if ready or timers else None
