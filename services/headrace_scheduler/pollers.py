"""The workers that have polled this replica lately, so that they count as live like any other."""

from msgspec import Struct

from headrace.keys import digest
from headrace.v1.workers_pb2 import PollTasksRequest
from headrace_store import catalog
from headrace_store.database import Database

_MOST_POLLERS, _MOST_POOLS = 1000, 1000


class _Poller(Struct):
    build: str
    pools: set[str] = set()
    slots: int = 0
    until: int = 0
    added: str = ""
    added_at: int = 0
    """The stream id of the row that this replica last added for it, and when."""


class Pollers:
    def __init__(self) -> None:
        self._by_name: dict[str, _Poller] = {}

    def note(self, request: PollTasksRequest, until: int) -> None:
        """`until` is when this poll ends at the latest."""
        if request.worker not in self._by_name and len(self._by_name) >= _MOST_POLLERS:
            return
        poller = self._by_name.setdefault(request.worker, _Poller(request.build))
        poller.until, poller.slots = max(poller.until, until), max(poller.slots, request.count, 1)
        poller.build = request.build
        if len(poller.pools) < _MOST_POOLS:
            poller.pools.update(request.pools)

    async def rows(self, db: Database, live_for: int) -> list[str]:
        """Adds the rows that are missing, and returns those to renew."""
        now = db.now()
        self._by_name = {
            name: poller for name, poller in self._by_name.items() if poller.until + live_for // 2 > now
        }
        live = {row for (row,) in await db.fetch(catalog.LIVE_STREAMS, now=now)} if self._by_name else set()
        rows = []
        for name, poller in list(self._by_name.items()):
            # Replicas that know the same of a poller share its row. Those that do not take turns, and not often.
            pools = sorted(poller.pools)
            rows.append(row := digest(name, poller.build, *pools))
            if row not in live and (row != poller.added or abs(now - poller.added_at) > live_for // 4):
                about = {"build": poller.build, "slots": poller.slots, "busy": 0, "connected_at": now}
                async with db.transaction() as tx:
                    await tx.fetch(catalog.LOCK)
                    # Under a name that no stream can have, since a row replaces any other of its name.
                    await catalog.add_stream(
                        tx, f"{name} (polls)", row, now + live_for, catalog.Offers({}, {}, pools), **about
                    )
                poller.added, poller.added_at = row, now
        return rows
