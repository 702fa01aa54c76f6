"""Counting refused deliveries by source and cause, so that a wrong secret is easy to see."""

import asyncio

from headrace import errors
from headrace_runtime import metrics
from headrace_runtime.receiving import LateBody
from headrace_store import sources
from headrace_store.database import Database
from headrace_store.routes import Routes

UNKNOWN_SOURCE = "(unknown)"
_REFUSALS = metrics.Counter("headrace_refusals", "Deliveries that were refused.", "source", "cause").by
_CAUSES = {
    errors.NotFound: "unknown_source",
    errors.PermissionDenied: "wrong_role",
    errors.LimitExceeded: "too_large",
    errors.InvalidArgument: "malformed",
    LateBody: "too_slow",
    errors.Overloaded: "overloaded",
    errors.Unavailable: "unavailable",
}


class Refusals:
    """Counts gather in memory and are stored about once a second, so a flood of refusals costs few writes."""

    def __init__(self, db: Database, routes: Routes) -> None:
        self._db, self._routes = db, routes
        self._unstored: dict[tuple[str, str], tuple[int, int]] = {}
        self._storing = asyncio.Lock()

    def count(self, source: str, error: errors.HeadraceError) -> None:
        # Senders choose the names, so those that are no source's share one count.
        source = source if source in self._routes.sources else UNKNOWN_SOURCE
        cause = (
            error.cause if isinstance(error, errors.Unauthenticated) else _CAUSES.get(type(error), "internal")
        )
        _REFUSALS[source, cause] += 1
        self._add((source, cause), 1, self._db.now())

    async def store(self) -> None:
        """Returns once all counted so far are stored, even those that another call has taken."""
        async with self._storing:
            await self._store()

    async def _store(self) -> None:
        counts, self._unstored = self._unstored, {}
        if not counts:
            return
        try:
            async with self._db.transaction() as tx:
                await sources.count_refusals(tx, counts)
        except errors.Unavailable:
            for key, (more, at) in counts.items():
                self._add(key, more, at)
            raise

    def _add(self, key: tuple[str, str], more: int, at: int) -> None:
        count, last_at = self._unstored.get(key, (0, 0))
        self._unstored[key] = count + more, max(at, last_at)
