"""What a worker's offers create or change in the catalog."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from headrace.errors import InvalidState
from headrace_scheduler.hellos import Declared, Offer
from headrace_scheduler.streams import WorkerStream
from headrace_scheduler.ticking import first_tick
from headrace_store import catalog, sources
from headrace_store.database import Connection, Database


async def register(
    db: Database,
    stream: WorkerStream | None,
    declared: Declared,
    live_until: int,
    *,
    fresh: bool,
    usual_retention: int,
) -> list[str]:
    """Returns a warning for each thing asked for that was not done.

    Only a `fresh` process changes what exists. One that reconnects may be running old code.
    """
    offers, warnings = declared.offers, list[str]()
    async with db.transaction() as tx:
        await tx.fetch(catalog.LOCK)
        changed = await _save_sources(tx, declared, fresh, usual_retention, warnings)
        if await _save_deployments(tx, offers, fresh, db.now()) or changed:
            await tx.fetch(catalog.RAISE_REVISION)
        if stream is not None:
            await _add_stream(tx, stream, live_until, db.now())
    return list(dict.fromkeys(warnings))


async def _add_stream(tx: Connection, stream: WorkerStream, live_until: int, now: int) -> None:
    offers = catalog.Offers(
        {name: offer.version for name, offer in stream.offers.items()},
        {name: sorted(offer.steps) for name, offer in stream.offers.items() if offer.named},
        sorted(stream.pools),
    )
    about = {
        "build": stream.build,
        "slots": stream.concurrency,
        "busy": len(stream.held),
        "connected_at": now,
    }
    await catalog.add_stream(tx, stream.worker, stream.id, live_until, offers, **about)


async def _save_sources(
    tx: Connection, declared: Declared, fresh: bool, usual_retention: int, warnings: list[str]
) -> bool:
    known, changed = await sources.by_name(tx), False
    existed = set(known)
    for asked in declared.sources:
        old, new = known.get(asked.name), asked
        if old is not None:
            new = _strengthened(old, new, usual_retention if old.name in existed else 0) if fresh else old
            # Of a source that this worker is creating, one workflow may give only the name.
            if old.name not in existed and asked.public:
                new = replace(new, public=True)
            warnings += _refused(new, asked) if fresh else ()
        changed |= await sources.save(tx, old, new)
        known[new.name] = new
    warnings += [
        f"events of source {name} cannot steer workflow {offer.deployment} until the source has correlate=PATH"
        for offer in declared.offers
        for name in offer.steered_by
        if not known[name].correlate
    ]
    return changed


def _strengthened(old: sources.Source, asked: sources.Source, usual_retention: int) -> sources.Source:
    """Registering never weakens a source: it only fills in what is unset, and lengthens retention."""
    new = replace(old, provider=old.provider or asked.provider, correlate=asked.correlate or old.correlate)
    if asked.provider == new.provider and not (old.secrets or old.secret_env):
        new = replace(new, secret_env=asked.secret_env)
    if asked.retention is not None and asked.retention >= (old.retention or usual_retention):
        new = replace(new, retention=asked.retention)
    return new


def _refused(kept: sources.Source, asked: sources.Source) -> Iterator[str]:
    for setting in ("provider", "secret_env", "retention", "public"):
        if getattr(asked, setting) and getattr(asked, setting) != getattr(kept, setting):
            yield (
                f"source {kept.name} keeps its {setting}, since a worker may not weaken a source; "
                "change it with `headrace sources put`"
            )


async def _save_deployments(tx: Connection, offers: list[Offer], fresh: bool, now: int) -> bool:
    known = await catalog.named(tx, [offer.deployment for offer in offers])
    versions = {(deployment, version) for deployment, version, _ in await tx.fetch(catalog.VERSIONS)}
    changed = False
    for name, source, events, cron, tree, definition, key_path, steered_by in offers:
        old = known.get(name)
        if old is not None and tree.pool and not old.pool:
            raise InvalidState(f"deployment {name!r} belongs to the workers that offer it; use another name")
        if old is None or fresh:
            new = (old or catalog.Deployment(name, source.name, now))._replace(
                source=source.name,
                events=events,
                start_timeout=tree.start_timeout,
                key_path=key_path,
                steered_by=msgspec.json.encode(steered_by) if steered_by else None,
                pool=tree.pool or None,
                put_version=tree.version if tree.pool else None,
            )
            line, zone = (cron.line, cron.timezone) if cron else (None, None)
            if (line, zone) != (new.cron, new.timezone):
                new = new._replace(
                    cron=line, timezone=zone, next_tick_at=first_tick(cron, now) if cron else None
                )
            changed |= await catalog.save_deployment(tx, old, new)
        if (name, tree.version) not in versions:
            await tx.fetch(
                catalog.ADD_VERSION,
                deployment=name,
                version=tree.version,
                definition=definition,
                created_at=now,
            )
            changed = True
    return changed
