"""This replica's copy of switches, of workflow versions, and of which of them live workers offer."""

import asyncio
from collections import Counter

from headrace.errors import NotFound
from headrace_lifecycle.tree import Bounds, Workflow
from headrace_scheduler.definitions import tree_of
from headrace_store import catalog
from headrace_store.database import Connection, Database


def no_such_deployment(name: str) -> NotFound:
    return NotFound(
        f"there is no deployment named {name!r:.200}; check the name, or start a worker that offers it"
    )


class Catalog:
    def __init__(self, db: Database, bounds: Bounds) -> None:
        self._db, self.bounds = db, bounds
        self._refreshing = asyncio.Lock()
        self._revision = -1
        self._registered_at: dict[tuple[str, str], int] = {}
        self._offers: dict[str, catalog.Offers] = {}
        self._put: dict[str, str] = {}
        self.pools: dict[str, str] = {}
        """The pool of each deployment that has one."""
        self.trees: dict[tuple[str, str], Workflow] = {}
        """By deployment and version. A version never changes, so none goes stale."""
        self.current: dict[str, str] = {}
        """Each deployment's newest version that a live worker offers; with no worker, its newest.
        With a pool, the one last put."""
        self.workers: Counter[str] = Counter()
        """How many live workers offer each deployment."""
        self.in_pools: Counter[str] = Counter()
        """How many live workers serve each pool."""
        self.switched_off: set[str] = set()

    async def tree(self, db: Connection, deployment: str, version: str | None) -> Workflow:
        """With no version, the current one."""
        version = version or self.current.get(deployment)
        if version is None:
            # Another replica registered it a moment ago.
            [(version,)] = await db.fetch(catalog.NEWEST_VERSION, deployment=deployment)
        if (deployment, version) not in self.trees:
            self.trees[deployment, version] = tree_of(
                deployment, await self.definition(db, deployment, version), self.bounds
            )
        return self.trees[deployment, version]

    async def is_offered(self, db: Connection, deployment: str, step: str | None) -> bool:
        """Whether a live worker offers this step, or with none the deployment."""
        if deployment in self.pools:
            return self.in_pools[self.pools[deployment]] > 0
        for versions, steps, _ in self._offers.values():
            if step is None or deployment not in versions:
                offered = bool(versions.get(deployment))
            else:
                offered = step in (
                    steps.get(deployment) or (await self.tree(db, deployment, versions[deployment])).offered
                )
            if offered:
                return True
        return False

    async def definition(self, db: Connection, deployment: str, version: str) -> bytes:
        if not (rows := await db.fetch(catalog.DEFINITION, deployment=deployment, version=version)):
            raise NotFound(f"deployment {deployment!r:.200} has no version {version!r:.200}; check both")
        return bytes(rows[0][0])

    async def deployed(self, db: Connection, deployment: str) -> Workflow | None:
        """The current version, if a live worker offers it."""
        return await self.tree(db, deployment, None) if self.workers[deployment] else None

    async def knows_every_worker(self, db: Connection) -> bool:
        live = await db.fetch(catalog.LIVE_STREAMS, now=self._db.now())
        return self._offers.keys() == {stream for (stream,) in live}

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
                self.switched_off = {name for (name,) in await db.fetch(catalog.SWITCHED_OFF)}
                pooled = await db.fetch(catalog.POOLED)
                self._registered_at = {
                    (name, version): at for name, version, at in await db.fetch(catalog.VERSIONS)
                }
                self.pools = {name: pool for name, pool, _ in pooled}
                self._put = {name: version for name, _, version in pooled}
            self._revision, self._offers = revision, offers
            self._choose_versions()

    def _choose_versions(self) -> None:
        offered = [pair for offers in self._offers.values() for pair in offers.versions.items()]
        self.workers = Counter(deployment for deployment, _ in offered)
        self.in_pools = Counter(pool for offers in self._offers.values() for pool in offers.pools)
        self.workers += Counter({name: self.in_pools[pool] for name, pool in self.pools.items()})
        live = set(offered)
        self.current = dict(
            sorted(self._registered_at, key=lambda pair: (pair in live, self._registered_at[pair], pair))
        )
        self.current |= self._put
