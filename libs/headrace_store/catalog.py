"""Deployments, workflow versions and live workers."""

from typing import NamedTuple

import msgspec
from sqlalchemy import BigInteger, bindparam, cast, delete, func, select, update

from headrace_store import operations
from headrace_store.database import Connection, Database, Query, each, insert_into, one_of
from headrace_store.tables import catalog, deployments, workers, workflows

_DAY = 86_400_000_000
_d, _w = deployments.c, workflows.c


class Deployment(NamedTuple):
    """In the order of the table's columns."""

    name: str
    source: str
    created_at: int
    switched_on: bool = True
    switched_by: str | None = None
    switched_at: int | None = None
    start_timeout: int | None = None
    events: bytes | None = None
    cron: str | None = None
    timezone: str | None = None
    next_tick_at: int | None = None
    key_path: str | None = None
    steered_by: bytes | None = None
    pool: str | None = None
    put_version: str | None = None


class Offers(NamedTuple):
    """What one worker runs."""

    versions: dict[str, str]
    """By deployment. Empty where it only names steps."""
    steps: dict[str, list[str]]
    """By deployment, where it names them."""
    pools: list[str]


REVISION = Query(select(catalog.c.revision))
LOCK = Query(select(catalog.c.revision).with_for_update())
_DEPLOYMENTS = Query(select(deployments).order_by(_d.name))
_NAMED = Query(select(deployments).where(one_of(_d.name, "names")))
VERSIONS = Query(select(_w.deployment, _w.version, _w.created_at))
_this_version = (_w.deployment == bindparam("deployment")) & (_w.version == bindparam("version"))
DEFINITION = Query(select(_w.definition).where(_this_version))
LOCK_VERSION_IF_FREE = Query(select(_w.version).where(_this_version).with_for_update(skip_locked=True))
SWITCHED_ON = Query(select(_d.switched_on).where(_d.name == bindparam("name")))
POOLED = Query(select(_d.name, _d.pool, _d.put_version).where(_d.pool.is_not(None)))
SWITCHED_OFF = Query(select(_d.name).where(~_d.switched_on))
NEWEST_VERSION = Query(
    select(_w.version).where(_w.deployment == bindparam("deployment")).order_by(_w.created_at.desc()).limit(1)
)
LIVE_STREAMS = Query(select(workers.c.stream).where(workers.c.live_until > bindparam("now")))
_load = each("loads").c.value
_busy = select(cast(func.substr(_load, func.length(workers.c.stream) + 1), BigInteger)).where(
    func.substr(_load, 1, func.length(workers.c.stream)) == workers.c.stream
)
RENEW_STREAMS = Query(
    update(workers)
    .where(one_of(workers.c.stream, "streams"))
    .values(live_until=bindparam("until"), busy=_busy.correlate(workers).scalar_subquery())
)
"""Each of `loads` is a stream's id, and then how many tasks it holds."""
DROP_STREAM = Query(delete(workers).where(workers.c.stream == bindparam("stream")))

_OFFERS = Query(
    select(workers.c.stream, workers.c.offers, workers.c.steps, workers.c.pools).where(
        one_of(workers.c.stream, "streams")
    )
)
RAISE_REVISION = Query(update(catalog).values(revision=catalog.c.revision + 1))
_ADD_DEPLOYMENT, ADD_VERSION, _ADD_STREAM = map(insert_into, (deployments, workflows, workers))
_THIS = update(deployments).where(_d.name == bindparam("deployment"))
_DECLARED = ("source", "start_timeout", "events", "key_path", "steered_by", "pool", "put_version")
_REDECLARE = Query(_THIS.values({name: bindparam(name) for name in _DECLARED}))
_RESCHEDULE = Query(_THIS.values({name: bindparam(name) for name in ("cron", "timezone", "next_tick_at")}))
SET_NEXT_TICK = Query(_THIS.values(next_tick_at=bindparam("at")))
NEXT_TICK = Query(select(func.min(_d.next_tick_at)))
CLAIM_DUE_TICKS = Query(
    select(deployments)
    .where(_d.next_tick_at <= bindparam("now"))
    .order_by(_d.next_tick_at)
    .limit(100)
    .with_for_update(skip_locked=True)
)
_DROP_STALE_STREAMS = Query(
    delete(workers).where(
        (workers.c.name == bindparam("name")) | (workers.c.live_until < bindparam("before"))
    )
)


async def named(db: Connection, names: list[str]) -> dict[str, Deployment]:
    return {row[0]: Deployment(*row) for row in await db.fetch(_NAMED, names=names)}


async def all_deployments(db: Connection) -> list[Deployment]:
    return [Deployment(*row) for row in await db.fetch(_DEPLOYMENTS)]


async def save_deployment(tx: Connection, old: Deployment | None, new: Deployment) -> bool:
    """Store what a worker declares, which is never the switch. Returns whether anything changed."""
    if old is None:
        await tx.fetch(_ADD_DEPLOYMENT, **new._asdict())
    elif new != old:
        await tx.fetch(_REDECLARE, deployment=new.name, **new._asdict())
        # Otherwise the next tick is left alone, since a scheduler may just have moved it.
        if (new.cron, new.timezone) != (old.cron, old.timezone):
            await tx.fetch(_RESCHEDULE, deployment=new.name, **new._asdict())
    return new != old


async def add_stream(
    tx: Connection, worker: str, stream: str, live_until: int, offers: Offers, **about: object
) -> None:
    """`about` gives the other columns."""
    await tx.fetch(_DROP_STALE_STREAMS, name=worker, before=live_until - _DAY)
    await tx.fetch(
        _ADD_STREAM,
        stream=stream,
        name=worker,
        live_until=live_until,
        offers=msgspec.json.encode(offers.versions),
        steps=msgspec.json.encode(offers.steps),
        pools=msgspec.json.encode(offers.pools),
        **about,
    )


async def offers_of(db: Connection, streams: list[str]) -> dict[str, Offers]:
    rows = await db.fetch(_OFFERS, streams=streams)
    return {stream: Offers(*map(msgspec.json.decode, offers)) for stream, *offers in rows}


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
            await tx.fetch(RAISE_REVISION)
        if not on:
            message = f"{actor} switched the deployment off".encode()
            await tx.fetch(operations.STOP_RELEASES, deployment=deployment, why=message, now=now)
