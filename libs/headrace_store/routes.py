"""Which deployments each source feeds, and the first status of their executions."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

import msgspec

from headrace.keys import digest, keys_in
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
        self.by_name: dict[str, catalog.Deployment] = {}
        self.steered_by: dict[str, dict[str, bool]] = {}
        """For a source, the deployments that its events cancel (True) or pause (False)."""
        self._routes: dict[str, list[_Route]] = {}
        self._keyed: set[str] = set()
        """The sources whose bodies must be read for keys."""

    async def refresh(self, db: Connection) -> None:
        # Read first, so that the routes are never older than the revision that vouches for them.
        [(revision,)] = await db.fetch(catalog.REVISION)
        if revision == self.revision:
            return
        routes: dict[str, list[_Route]] = {}
        steered_by: dict[str, dict[str, bool]] = {}
        rows = await catalog.all_deployments(db)
        for row in rows:
            types = row.events and msgspec.json.decode(row.events)
            routes.setdefault(row.source, []).append(
                _Route(row.name, row.switched_on, row.start_timeout, types or None)
            )
            for source, cancels in msgspec.json.decode(row.steered_by or b"{}").items():
                steered_by.setdefault(source, {})[row.name] = cancels
        self.sources, self._routes, self.revision = await sources.by_name(db), routes, revision
        self.by_name, self.steered_by = {row.name: row for row in rows}, steered_by
        self._keyed = {row.source for row in rows if row.key_path}
        self._keyed |= {name for name, source in self.sources.items() if source.correlate}

    def is_keyed(self, source: str) -> bool:
        return source in self._keyed

    def correlate(
        self, source: str, body: bytes, headers: Mapping[str, str], new: Sequence[NewExecution]
    ) -> str:
        """Give executions the keys that events steer them by. Returns the event's own correlation key."""
        if source not in self._keyed:
            return ""
        own, paths = self.sources[source].correlate, [self.by_name[one.deployment].key_path for one in new]
        keys = keys_in(body, headers, filter(None, [own, *paths]))
        for one, path in zip(new, paths, strict=True):
            one.correlation = digest(one.deployment, keys[path]) if path and keys[path] else None
        return keys[own] if own else ""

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
        priority: int = 0,
    ) -> list[NewExecution]:
        """One for each deployment that takes this type of event, or for the one named, whatever it takes."""
        start_at = at if at is not None and at > now else None
        return [
            _first(route, now, start_at, test, priority)
            for route in self._routes.get(source, ())
            if (route.deployment == only if only else route.takes(type))
        ]

    def why_none(self, source: str, type: str | None, key: str | None = None) -> str:
        """`key` is a new event's correlation key, or empty. A replay steers nothing, and gives none."""
        why = self._why_no_route(source, type)
        if key is None or not (path := self.sources[source].correlate):
            return why
        if key:
            return f"{why}; it can still steer executions, by the key {key!r}"
        return f"{why}; it steers nothing either, since its body is not JSON or has no {path}"

    def _why_no_route(self, source: str, type: str | None) -> str:
        if not (routes := self._routes.get(source)):
            return f"nothing ran: no workflow uses the source {source}"
        taken = ", ".join(sorted({pattern for route in routes for pattern in route.types or ()}))
        its_type = f"its type is {type}" if type else "it has no type"
        return f"nothing ran: {its_type}, and the workflows take {taken:.500}"


def _first(route: _Route, now: int, start_at: int | None, test: bool, priority: int) -> NewExecution:
    """The first status is all that is decided outside the state machine."""
    id, deployment = new_id(), route.deployment
    if test:
        # A timer may be early. When it fires, the scheduler sets it by its own setting.
        queue = queues.queue_of(deployment, lane=queues.TEST)
        return NewExecution(id, deployment, ExecutionStatus.DRAFT, None, queue, now, priority)
    if not route.switched_on:
        return NewExecution(id, deployment, ExecutionStatus.HELD, start_at, None, None, priority)
    if start_at is not None:
        return NewExecution(id, deployment, ExecutionStatus.SCHEDULED, start_at, None, start_at, priority)
    return NewExecution(
        id,
        deployment,
        ExecutionStatus.WAITING,
        None,
        queues.queue_of(deployment),
        route.start_timeout and now + route.start_timeout,
        priority,
    )


def notice_of(stored: Iterable[NewExecution], arrivals: bool = False) -> Notice | None:
    """What tells the schedulers of new jobs, timers and correlated events, if there are any."""
    ready, timers = dict[str, int](), []
    for execution in stored:
        if execution.queue is not None:
            ready[execution.queue] = min(execution.rank, ready.get(execution.queue, execution.rank))
        if execution.timer_at is not None:
            timers.append(execution.timer_at)
    if not (ready or timers or arrivals):
        return None
    return Notice(ready_queues=ready, timer_at=min(timers, default=None), arrivals=arrivals)
