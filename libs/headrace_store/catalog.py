"""Sources, deployments, workflow versions and live workers."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Table, bindparam, delete, insert, select, update

from headrace_store.database import Connection, Database, Query, one_of
from headrace_store.tables import catalog, deployments, sources, workers, workflows

_DAY = 86_400_000_000
_d, _w = deployments.c, workflows.c


class Offer(NamedTuple):
    deployment: str
    source: str
    version: str
    definition: bytes


def _insert(table: Table) -> Query:
    return Query(insert(table).values({column: bindparam(column.name) for column in table.c}))


REVISION = Query(select(catalog.c.revision))
SOURCES = Query(select(sources.c.name))
DEPLOYMENTS = Query(select(_d.name, _d.source, _d.created_at).order_by(_d.name))
VERSIONS = Query(select(_w.deployment, _w.version, _w.created_at))
DEFINITION = Query(
    select(_w.definition).where(_w.deployment == bindparam("deployment"), _w.version == bindparam("version"))
)
LIVE_STREAMS = Query(select(workers.c.stream).where(workers.c.live_until > bindparam("now")))
RENEW_STREAMS = Query(
    update(workers).where(one_of(workers.c.stream, "streams")).values(live_until=bindparam("until"))
)
DROP_STREAM = Query(delete(workers).where(workers.c.stream == bindparam("stream")))

_OFFERS = Query(select(workers.c.stream, workers.c.offers).where(one_of(workers.c.stream, "streams")))
_LOCK = Query(select(catalog.c.revision).with_for_update())
_RAISE_REVISION = Query(update(catalog).values(revision=catalog.c.revision + 1))
_ADD_SOURCE, _ADD_DEPLOYMENT, _ADD_VERSION, _ADD_STREAM = map(
    _insert, (sources, deployments, workflows, workers)
)
_REBIND = Query(update(deployments).where(_d.name == bindparam("deployment")).values(source=bindparam("to")))
_DROP_STALE_STREAMS = Query(
    delete(workers).where(
        (workers.c.name == bindparam("name")) | (workers.c.live_until < bindparam("before"))
    )
)


async def register(
    db: Database, worker: str, stream: str, live_until: int, offers: Sequence[Offer], *, rebind: bool
) -> None:
    """Record a worker's stream, and create whatever its offers name that is missing."""
    async with db.transaction() as tx:
        await tx.fetch(_LOCK)
        now = db.now()
        if await _add_missing(tx, offers, rebind, now):
            await tx.fetch(_RAISE_REVISION)
        await tx.fetch(_DROP_STALE_STREAMS, name=worker, before=now - _DAY)
        versions = msgspec.json.encode({offer.deployment: offer.version for offer in offers})
        await tx.fetch(_ADD_STREAM, stream=stream, name=worker, live_until=live_until, offers=versions)


async def _add_missing(tx: Connection, offers: Sequence[Offer], rebind: bool, now: int) -> bool:
    known_sources = {name for (name,) in await tx.fetch(SOURCES)}
    source_of = {name: source for name, source, _ in await tx.fetch(DEPLOYMENTS)}
    known_versions = {(deployment, version) for deployment, version, _ in await tx.fetch(VERSIONS)}
    changes: list[tuple[Query, dict[str, object]]] = []
    for deployment, source, version, definition in offers:
        if source not in known_sources:
            known_sources.add(source)
            changes.append((_ADD_SOURCE, {"name": source}))
        if deployment not in source_of:
            changes.append((_ADD_DEPLOYMENT, {"name": deployment, "source": source}))
        elif rebind and source_of[deployment] != source:
            changes.append((_REBIND, {"deployment": deployment, "to": source}))
        if (deployment, version) not in known_versions:
            changes.append(
                (_ADD_VERSION, {"deployment": deployment, "version": version, "definition": definition})
            )
    for query, arguments in changes:
        await tx.fetch(query, created_at=now, **arguments)
    return bool(changes)


async def offers_of(db: Connection, streams: list[str]) -> dict[str, dict[str, str]]:
    """For each stream, the version of each deployment that it offers."""
    return {
        stream: msgspec.json.decode(offers) for stream, offers in await db.fetch(_OFFERS, streams=streams)
    }
