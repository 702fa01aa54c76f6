"""A worker's hello, checked, and what its offers create or change in the catalog."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from headrace.errors import InvalidArgument, InvalidState
from headrace.keys import check_path
from headrace.names import check_name
from headrace.schedules import Cron
from headrace.v1 import workers_pb2 as pb
from headrace.workflow import check_event_types
from headrace_lifecycle.tree import Bounds, Workflow
from headrace_scheduler.definitions import tree_of
from headrace_scheduler.streams import Offering, WorkerStream
from headrace_scheduler.ticking import first_tick
from headrace_store import catalog, sources
from headrace_store.database import Connection, Database


class Offer(NamedTuple):
    deployment: str
    source: sources.Source
    events: bytes | None
    cron: Cron | None
    tree: Workflow
    definition: bytes
    key_path: str | None
    steered_by: dict[str, bool]


class Declared(NamedTuple):
    offers: list[Offer]
    sources: list[sources.Source]


def read_hello(hello: pb.Hello, now: int, bounds: Bounds, block_depth: int) -> tuple[WorkerStream, Declared]:
    check_name(hello.worker, "worker")
    if not hello.concurrency:
        raise InvalidArgument("a worker's concurrency must be at least 1")
    declared = _declared(
        [offer for offer in hello.offers if offer.HasField("workflow") or not offer.steps],
        hello.sources,
        now,
        bounds,
        block_depth,
    )
    trees, offerings = {offer.deployment: offer.tree for offer in declared.offers}, {}
    for offer in hello.offers:
        name = check_name(offer.deployment, "workflow")
        if name in offerings:
            raise InvalidArgument(f"the worker offers two workflows named {name!r}; rename one")
        offerings[name] = _offering(offer, trees.get(name))
    return WorkerStream(hello, offerings), declared


def read_put(offer: pb.Offer, now: int, bounds: Bounds, block_depth: int) -> Declared:
    if not offer.workflow.pool or offer.steps:
        raise InvalidArgument(
            f"workflow {offer.deployment!r:.200} is stored with no worker, so it needs a pool and no list of steps"
        )
    return _declared([offer], (), now, bounds, block_depth)


def _offering(offer: pb.Offer, tree: Workflow | None) -> Offering:
    steps = frozenset(check_name(step, "step") for step in offer.steps)
    if tree is None:
        return Offering("", steps, named=True)
    if tree.pool:
        raise InvalidArgument(
            f"workflow {offer.deployment!r} has a pool, so no worker offers it; use PutDeployment"
        )
    if unknown := steps - tree.steps.keys() - (tree.cleanup.steps.keys() if tree.cleanup else set()):
        raise InvalidArgument(
            f"workflow {offer.deployment!r} has no step {min(unknown)!r} to offer; check the name"
        )
    return Offering(tree.version, steps or tree.offered, named=bool(steps))


def _declared(
    given: Iterable[pb.Offer], others: Iterable[pb.DeclaredSource], now: int, bounds: Bounds, block_depth: int
) -> Declared:
    offers = []
    for offer in given:
        name = check_name(offer.deployment, "workflow")
        definition = offer.workflow.SerializeToString(deterministic=True)
        tree = tree_of(name, definition, bounds, block_depth)
        source = sources.with_settings(sources.Source(offer.source or name, now), offer.source_settings)
        events = msgspec.json.encode(check_event_types(offer.events)) if offer.events else None
        cron = (
            Cron(offer.schedule.cron, offer.schedule.timezone or "UTC")
            if offer.HasField("schedule")
            else None
        )
        key_path = check_path(offer.key, "the workflow's key") if offer.key else None
        offers.append(Offer(name, source, events, cron, tree, definition, key_path, _steered_by(offer)))
    named = [sources.with_settings(sources.Source(other.name, now), other.settings) for other in others]
    steering = [sources.Source(name, now) for offer in offers for name in offer.steered_by]
    return Declared(offers, [*named, *(offer.source for offer in offers), *steering])


def _steered_by(offer: pb.Offer) -> dict[str, bool]:
    if (offer.cancel_on or offer.pause_on) and not offer.key:
        raise InvalidArgument(
            f"workflow {offer.deployment!r} has cancel_on or pause_on, so it needs a key; give one"
        )
    given = dict.fromkeys(offer.pause_on, False) | dict.fromkeys(offer.cancel_on, True)
    return {check_name(source, "source"): given[source] for source in sorted(given)}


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
