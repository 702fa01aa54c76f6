"""A worker's hello, or a deployment that is put, read and checked."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from headrace.errors import InvalidArgument
from headrace.keys import check_path
from headrace.names import check_name
from headrace.schedules import Cron
from headrace.v1 import workers_pb2 as pb
from headrace.workflow import check_event_types
from headrace_lifecycle.tree import Bounds, Workflow
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.definitions import tree_of
from headrace_scheduler.streams import Offering, WorkerStream
from headrace_store import sources
from headrace_store.database import Connection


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
    if unknown := _unknown(steps, tree):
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


async def idle_offers(db: Connection, known: Catalog, stream: WorkerStream) -> list[str]:
    """A warning for each offer of steps alone that fits no workflow. That may yet be deployed, so none is refused."""
    warnings = []
    for name, offer in stream.offers.items():
        if offer.version:
            continue
        if name not in known.current:
            warnings.append(
                f"there is no deployment named {name!r} yet, so its steps get no tasks; "
                "check the name, or start the worker that defines it"
            )
        elif pool := known.pools.get(name):
            warnings.append(
                f"the tasks of workflow {name!r} go to pool {pool!r}; name that in the hello's pools"
            )
        elif unknown := _unknown(offer.steps, await known.tree(db, name, None)):
            warnings.append(
                f"the current version of workflow {name!r} has no step {min(unknown)!r}; check the name"
            )
    return warnings


def _unknown(steps: frozenset[str], tree: Workflow) -> frozenset[str]:
    return steps.difference(tree.steps, tree.cleanup.steps if tree.cleanup else ())
