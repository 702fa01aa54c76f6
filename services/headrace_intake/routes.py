"""Which deployments each source feeds."""

import asyncio

from headrace_store import catalog
from headrace_store.database import Database


class Routes:
    """A copy of the catalog. It may be stale: the store refuses events routed by an old revision."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._refreshing = asyncio.Lock()
        self.revision = -1
        self.deployments: dict[str, list[str]] = {}

    async def refresh(self) -> None:
        async with self._refreshing:
            # Read first, so that the routes are never older than the revision that vouches for them.
            [(revision,)] = await self._db.fetch(catalog.REVISION)
            if revision == self.revision:
                return
            deployments: dict[str, list[str]] = {
                name: [] for (name,) in await self._db.fetch(catalog.SOURCES)
            }
            for name, source, _ in await self._db.fetch(catalog.DEPLOYMENTS):
                deployments.setdefault(source, []).append(name)
            self.revision, self.deployments = revision, deployments
