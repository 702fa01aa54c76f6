"""The workers that have polled this replica lately, so that they count as live like any other."""

from msgspec import Struct

from headrace.names import new_id
from headrace.v1.workers_pb2 import PollTasksRequest
from headrace_store import catalog
from headrace_store.database import Database

_MOST_POLLERS, _MOST_POOLS = 1000, 1000


class _Poller(Struct):
    build: str
    pools: set[str] = set()
    slots: int = 0
    until: int = 0
    row: str | None = None
    """The stream id of its row, if that is up to date."""


class Pollers:
    def __init__(self) -> None:
        self._by_name: dict[str, _Poller] = {}

    def note(self, request: PollTasksRequest, until: int) -> None:
        """`until` is when this poll ends at the latest."""
        if request.worker not in self._by_name and len(self._by_name) >= _MOST_POLLERS:
            return
        poller = self._by_name.setdefault(request.worker, _Poller(request.build))
        poller.until, poller.slots = max(poller.until, until), max(poller.slots, request.count, 1)
        if not poller.pools.issuperset(request.pools) and len(poller.pools) < _MOST_POOLS:
            poller.pools.update(request.pools)
            poller.row = None

    async def rows(self, db: Database, live_for: int) -> list[str]:
        """Adds the rows that are missing, and returns those to renew."""
        now = db.now()
        self._by_name = {
            name: poller for name, poller in self._by_name.items() if poller.until + live_for // 2 > now
        }
        for name, poller in list(self._by_name.items()):
            if poller.row is None:
                pools, row = sorted(poller.pools), new_id()
                about = {"build": poller.build, "slots": poller.slots, "busy": 0, "connected_at": now}
                async with db.transaction() as tx:
                    # Under a name that no stream can have, since a row replaces any other of its name.
                    await catalog.add_stream(
                        tx, f"{name} (polls)", row, now + live_for, catalog.Offers({}, {}, pools), **about
                    )
                poller.row = row if len(pools) == len(poller.pools) else None
        return [poller.row for poller in self._by_name.values() if poller.row]
