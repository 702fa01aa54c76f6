"""How the deployments are doing, at a cost that is bounded however much is stored."""

from collections import Counter, defaultdict
from datetime import timedelta

import msgspec

from headrace import wire
from headrace.statuses import ExecutionStatus
from headrace.v1 import overview_pb2 as pb
from headrace.v1.deployments_pb2 import GetOverviewResponse
from headrace.v1.errors_pb2 import Failure
from headrace.values import clipped
from headrace_lifecycle.state import State
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.records import decode_failure
from headrace_store import inputs, lookups, overview, transitions
from headrace_store.catalog import Deployment
from headrace_store.database import Connection
from headrace_store.events import timestamp
from headrace_store.queues import BLOCKED, POOLS, parts_of

_SECOND, _DAY = 1_000_000, 86_400_000_000
_INTERVALS = 30
_ROUND_SECONDS = (1, 2, 4, 10, 20, 30, 60, 120, 240, 720, 1440, 3600, 10_800, 21_600, 43_200, 86_400)
_MOST_COUNTED, _MOST_ENDINGS, _MOST_FAILURES = 10_000, 20_000, 1000
_MOST_POOLED, _MOST_POOL_QUEUES = 1000, 100
_decode_state = msgspec.msgpack.Decoder(State).decode
_Views = dict[str, pb.DeploymentOverview]


async def overview_of(
    db: Connection, catalog: Catalog, deployments: list[Deployment], period: int, now: int
) -> GetOverviewResponse:
    since, interval = await _span(db, period, now)
    response = GetOverviewResponse(since=timestamp(since), interval=timedelta(microseconds=interval))
    views = {
        row.name: response.deployments.add(
            name=row.name,
            switched_on=bool(row.switched_on),
            workers=catalog.workers[row.name],
            endings=[pb.Endings()] * _INTERVALS,
        )
        for row in deployments
    }
    cap = _MOST_COUNTED if len(views) <= 10 else _MOST_COUNTED // 10
    groups = await overview.groups(db, list(views), cap + 1)
    for group in groups:
        views[group.deployment].statuses.add(
            status=wire.STATUSES.number[group.status],
            executions=_capped(group.size, cap),
            oldest_at=timestamp(group.oldest_at),
        )
    for name, status, place, count in await db.fetch(overview.ENDINGS, since=since, interval=interval):
        if name in views:
            # Another replica's clock may be a moment ahead.
            endings, field = views[name].endings[min(place, _INTERVALS - 1)], status.lower()
            setattr(endings, field, getattr(endings, field) + count)
    if failed := [group.deployment for group in groups if group.status is ExecutionStatus.FAILED]:
        await _add_failures(db, views, failed, now - _DAY)
    queues = [queue for queue, _ in await db.fetch(transitions.QUEUES_WITH_JOBS)]
    await _add_unoffered(db, catalog, views, queues, cap)
    await _add_unserved(db, catalog, views, queues)
    return response


def _capped(count: int, cap: int) -> pb.CappedCount:
    return pb.CappedCount(count=min(count, cap), capped=count > cap)


async def _span(db: Connection, period: int, now: int) -> tuple[int, int]:
    """The start and the interval. They are round, so that a chart holds still between two looks."""
    spans = []
    for interval in (seconds * _SECOND for seconds in _ROUND_SECONDS):
        spans.append(((now // interval + 1 - _INTERVALS) * interval, interval))
        if interval * _INTERVALS >= period:
            break
    edge = await overview.edge_of_endings(db, spans[-1][0], _MOST_ENDINGS)
    return next((span for span in reversed(spans) if span[0] > edge), spans[0])


async def _add_failures(db: Connection, views: _Views, failed: list[str], since: int) -> None:
    share = max(_MOST_FAILURES // len(failed), 10)
    newest = await overview.newest_failed(db, failed, share)
    rows = await overview.real_failures(db, [id for ids in newest.values() for id in ids], since)
    states = {id: _decode_state(state) for id, _, _, state in rows}
    blamed = [(id, state.error_task) for id, state in states.items() if state.error_task]
    tasks = await inputs.named(db, lookups.NAMED_TASKS, blamed)
    errors = {id: decode_failure(row[-1]) for (id, _), row in tasks.items() if row[-1]}
    groups: defaultdict[str, dict[object, pb.FailureGroup]] = defaultdict(dict)
    for id, name, ended_at, _ in rows:
        state = states[id]
        error = errors.get(id, state.error)
        key = state.reason, state.failed_step, error and error.type
        if key not in groups[name]:
            groups[name][key] = pb.FailureGroup(
                reason=wire.REASONS.number[state.reason],
                step=state.failed_step,
                error=Failure(type=error.type, message=clipped(error.message, 300)) if error else None,
                # If the oldest that was looked at is recent, those before it may be too.
                executions=pb.CappedCount(capped=len(newest[name]) == share and min(newest[name]) in states),
                last_id=id,
                last_at=timestamp(ended_at),
            )
        groups[name][key].executions.count += 1
    for name, found in groups.items():
        views[name].failures.extend(sorted(found.values(), key=lambda group: -group.executions.count))


async def _add_unoffered(
    db: Connection, catalog: Catalog, views: _Views, queues: list[str], cap: int
) -> None:
    stuck = []
    for queue in queues:
        name, step = parts_of(queue)
        if (
            name in views
            and not queue.endswith(BLOCKED)
            and not await catalog.is_offered(db, name, step or None)
        ):
            stuck.append(queue)
    lengths: Counter[tuple[str, str]] = Counter()
    for queue, length in await db.fetch(overview.QUEUE_LENGTHS, names=stuck, most=cap + 1):
        lengths[parts_of(queue)] += length
    for (name, step), length in lengths.items():
        views[name].unoffered.add(step=step, executions=_capped(length, cap))


async def _add_unserved(db: Connection, catalog: Catalog, views: _Views, queues: list[str]) -> None:
    """Deployments share a pool's queue, so its head is read to learn whose tasks wait there."""
    pools = {queue: pool for queue in queues for name, pool in [parts_of(queue)] if name == POOLS}
    if not (stuck := [queue for queue in pools if not catalog.in_pools[pools[queue]]][:_MOST_POOL_QUEUES]):
        return
    share = _MOST_POOLED // len(stuck)
    counts: Counter[tuple[str, str]] = Counter()
    capped = set()
    for queue, joined in await db.fetch(overview.QUEUE_HEADS, names=stuck, most=share):
        names = joined.split(",") if joined else []
        counts.update((name, pools[queue]) for name in names if name in views)
        if len(names) == share:
            capped.add(pools[queue])
    for (name, pool), count in counts.items():
        views[name].unserved.add(pool=pool, executions=pb.CappedCount(count=count, capped=pool in capped))
