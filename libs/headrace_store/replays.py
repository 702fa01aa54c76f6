"""Running stored events again."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select

from headrace.errors import NotFound
from headrace.names import new_id
from headrace_store.bulk import Batch, InsertNew
from headrace_store.database import Connection, Query, Row, one_of
from headrace_store.events import NewExecution, headers_of, ids_of, starts
from headrace_store.routes import Routes
from headrace_store.tables import events, replays

_REPLAYS = InsertNew(replays, ("id", "event_id", "request", "execution_ids"), unique=("event_id", "request"))
_OF_EVENTS = Query(
    select(replays.c.event_id, replays.c.request, replays.c.execution_ids)
    .where(one_of(replays.c.event_id, "ids"))
    .order_by(replays.c.event_id, replays.c.id)
)
_CONTENT = Query(select(events.c.body, events.c.headers).where(events.c.id == bindparam("id")))


async def of_events(db: Connection, event_ids: list[str]) -> dict[str, dict[str, list[str]]]:
    """For each event that has been replayed, the executions of each request."""
    found: dict[str, dict[str, list[str]]] = {}
    for event_id, request, ids in await db.fetch(_OF_EVENTS, ids=event_ids):
        found.setdefault(event_id, {})[request] = ids.split()
    return found


async def replay(
    tx: Connection, routes: Routes, locked: Sequence[Row], request: str, now: int, test: bool, only: str
) -> dict[str, list[NewExecution]]:
    """Create executions for events that this request has not replayed yet. A test delivery stays a test.

    The caller has locked them with `lock_next`, so that none is collected meanwhile.
    """
    while locked:
        await routes.refresh(tx)
        for _, source, *_ in locked:
            if only and only not in routes.deployments(source):
                raise NotFound(f"source {source!r} feeds no deployment named {only!r:.200}; check the name")
        new = {
            id: routes.executions(source, type, now, None, test or is_test, only or _owner(type, key))
            for id, source, type, key, is_test in locked
        }
        for id, source, *_ in locked:
            if routes.is_keyed(source):
                [(body, headers)] = await tx.fetch(_CONTENT, id=id)
                routes.correlate(source, body, headers_of(headers), new[id])
        groups = [(new_id(), event_id, group) for event_id, group in new.items()]
        rows = [(id, event_id, request, ids_of(group)) for id, event_id, group in groups]
        if await tx.write(Batch(_REPLAYS, rows, starts(groups, now), routes.revision)):
            return new
    return {}


def _owner(type: str | None, key: bytes) -> str:
    """A tick or a child's input is for one deployment alone, which its key names: "TYPE DEPLOYMENT ..."."""
    words = key.decode().split(" ")
    return words[1] if len(words) == 3 and type == words[0] and type in ("tick", "child") else ""
