"""Sources, deployments, workflow versions and live workers."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import bindparam, delete, select, update

from headrace_store import operations
from headrace_store.database import Connection, Database, Query, insert_into, one_of
from headrace_store.tables import catalog, deployments, sources, workers, workflows

_DAY = 86_400_000_000
_d, _w = deployments.c, workflows.c


class Offer(NamedTuple):
    deployment: str
    source: str
    version: str
    definition: bytes
    start_timeout: int | None = None


REVISION = Query(select(catalog.c.revision))
LOCK = Query(select(catalog.c.revision).with_for_update())
SOURCES = Query(select(sources.c.name))
DEPLOYMENTS = Query(select(deployments).order_by(_d.name))
VERSIONS = Query(select(_w.deployment, _w.version, _w.created_at))
DEFINITION = Query(
    select(_w.definition).where(_w.deployment == bindparam("deployment"), _w.version == bindparam("version"))
)
SWITCHED_ON = Query(select(_d.switched_on).where(_d.name == bindparam("name")))
SWITCHED_OFF = Query(select(_d.name).where(~_d.switched_on))
NEWEST_VERSION = Query(
    select(_w.version).where(_w.deployment == bindparam("deployment")).order_by(_w.created_at.desc()).limit(1)
)
LIVE_STREAMS = Query(select(workers.c.stream).where(workers.c.live_until > bindparam("now")))
RENEW_STREAMS = Query(
    update(workers).where(one_of(workers.c.stream, "streams")).values(live_until=bindparam("until"))
)
DROP_STREAM = Query(delete(workers).where(workers.c.stream == bindparam("stream")))

_OFFERS = Query(select(workers.c.stream, workers.c.offers).where(one_of(workers.c.stream, "streams")))
_RAISE_REVISION = Query(update(catalog).values(revision=catalog.c.revision + 1))
_ADD_SOURCE, _ADD_DEPLOYMENT, _ADD_VERSION, _ADD_STREAM = map(
    insert_into, (sources, deployments, workflows, workers)
)
_REBIND = Query(
    update(deployments)
    .where(_d.name == bindparam("deployment"))
    .values(source=bindparam("to"), start_timeout=bindparam("timeout"))
)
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
        await tx.fetch(LOCK)
        now = db.now()
        if await _add_missing(tx, offers, rebind, now):
            await tx.fetch(_RAISE_REVISION)
        await tx.fetch(_DROP_STALE_STREAMS, name=worker, before=now - _DAY)
        versions = msgspec.json.encode({offer.deployment: offer.version for offer in offers})
        await tx.fetch(_ADD_STREAM, stream=stream, name=worker, live_until=live_until, offers=versions)


async def _add_missing(tx: Connection, offers: Sequence[Offer], rebind: bool, now: int) -> bool:
    known_sources = {name for (name,) in await tx.fetch(SOURCES)}
    bindings = {row[0]: (row[1], row[-1]) for row in await tx.fetch(DEPLOYMENTS)}
    known_versions = {(deployment, version) for deployment, version, _ in await tx.fetch(VERSIONS)}
    changes: list[tuple[Query, dict[str, object]]] = []
    for deployment, source, version, definition, timeout in offers:
        if source not in known_sources:
            known_sources.add(source)
            changes.append((_ADD_SOURCE, {"name": source}))
        if deployment not in bindings:
            changes.append(
                (
                    _ADD_DEPLOYMENT,
                    {"name": deployment, "source": source, "switched_on": True, "start_timeout": timeout},
                )
            )
        elif rebind and bindings[deployment] != (source, timeout):
            changes.append((_REBIND, {"deployment": deployment, "to": source, "timeout": timeout}))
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


_SWITCH = Query(
    update(deployments)
    .where(_d.name == bindparam("deployment"), _d.switched_on != bindparam("on"))
    .values(switched_on=bindparam("on"), switched_by=bindparam("actor"), switched_at=bindparam("now"))
    .returning(_d.name)
)


async def switch(db: Database, deployment: str, on: bool, actor: str) -> None:
    """Move a switch, if it is not there already. Switching off stops the deployment's releases."""
    async with db.transaction("move") as tx:
        await tx.fetch(LOCK)
        now = db.now()
        if await tx.fetch(_SWITCH, deployment=deployment, on=on, actor=actor, now=now):
            await tx.fetch(_RAISE_REVISION)
        if not on:
            message = f"{actor} switched the deployment off".encode()
            await tx.fetch(operations.STOP_RELEASES, deployment=deployment, why=message, now=now)
