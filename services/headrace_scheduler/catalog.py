"""This replica's copy of workflow versions, and of which of them live workers offer."""

import asyncio
from collections import Counter

from headrace_lifecycle.tree import Workflow
from headrace_scheduler.definitions import tree_of
from headrace_store import catalog
from headrace_store.database import Connection, Database


class Catalog:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._refreshing = asyncio.Lock()
        self._revision = -1
        self._registered_at: dict[tuple[str, str], int] = {}
        self._offers: dict[str, dict[str, str]] = {}
        self.trees: dict[tuple[str, str], Workflow] = {}
        """By deployment and version. A version never changes, so none goes stale."""
        self.current: dict[str, str] = {}
        """Each deployment's newest version that a live worker offers; with no worker, its newest."""
        self.workers: Counter[str] = Counter()
        """How many live workers offer each deployment."""

    async def tree(self, db: Connection, deployment: str, version: str) -> Workflow:
        if (deployment, version) not in self.trees:
            self.trees[deployment, version] = tree_of(
                deployment, await self.definition(db, deployment, version)
            )
        return self.trees[deployment, version]

    async def definition(self, db: Connection, deployment: str, version: str) -> bytes:
        [(definition,)] = await db.fetch(catalog.DEFINITION, deployment=deployment, version=version)
        return bytes(definition)

    async def refresh(self) -> None:
        async with self._refreshing:
            db = self._db
            # Streams first: the versions that they offer were stored no later than they were.
            live = [stream for (stream,) in await db.fetch(catalog.LIVE_STREAMS, now=db.now())]
            [(revision,)] = await db.fetch(catalog.REVISION)
            if revision == self._revision and self._offers.keys() == set(live):
                return
            offers = {stream: self._offers[stream] for stream in live if stream in self._offers}
            offers |= await catalog.offers_of(db, [stream for stream in live if stream not in offers])
            if revision != self._revision:
                self._registered_at = {
                    (name, version): at for name, version, at in await db.fetch(catalog.VERSIONS)
                }
            self._revision, self._offers = revision, offers
            self._choose_versions()

    def _choose_versions(self) -> None:
        offered = [pair for versions in self._offers.values() for pair in versions.items()]
        self.workers = Counter(deployment for deployment, _ in offered)
        live = set(offered)
        self.current = dict(
            sorted(self._registered_at, key=lambda pair: (pair in live, self._registered_at[pair], pair))
        )
