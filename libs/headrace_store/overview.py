"""Figures about whole deployments. Each query reads a capped number of rows, from one index."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Select, bindparam, func, literal_column, select, union_all

from headrace.statuses import ExecutionStatus
from headrace_store.database import Commas, Connection, Query, Row, each, one_of, probe
from headrace_store.tables import executions, jobs, workers

_e = executions.c
_most = bindparam("most", type_=BigInteger)
_STATUS_WIDTH = max(map(len, ExecutionStatus))
_name = each("names").c.value


class Group(NamedTuple):
    deployment: str
    status: ExecutionStatus
    size: int
    oldest_at: int


def _of_group(column: ColumnElement[Any], newest_first: bool = False) -> Select[Any]:
    """The executions of the status and deployment in `_name`, held to executions_by_status by their order."""
    status, deployment = (
        func.rtrim(func.substr(_name, 1, _STATUS_WIDTH)),
        func.substr(_name, _STATUS_WIDTH + 1),
    )
    order = [_e.deployment.desc(), _e.id.desc()] if newest_first else [_e.deployment, _e.id]
    return (
        select(column)
        .where(probe(_e.deployment, deployment), _e.status == status)
        .order_by(*order)
        .correlate_except(executions)
    )


def _names(deployments: Iterable[str], statuses: Iterable[ExecutionStatus]) -> list[str]:
    return [status.ljust(_STATUS_WIDTH) + name for status in statuses for name in deployments]


_GROUPS = Query(
    select(
        _name,
        select(func.count()).select_from(_of_group(_e.id).limit(_most).subquery()).scalar_subquery(),
        _of_group(_e.created_at).limit(literal_column("1")).scalar_subquery(),
    )
)
_newest = _of_group(_e.id, newest_first=True).limit(_most).subquery()
_NEWEST = Query(select(_name, select(Commas(_newest.c.id)).scalar_subquery()))
_FAILURES = Query(
    select(_e.id, _e.deployment, _e.ended_at, _e.state).where(
        one_of(_e.id, "ids"),
        # In this form, it cannot draw a planner to the index of endings.
        (_e.ended_at >= bindparam("since")).is_(True),
        _e.first_status != ExecutionStatus.DRAFT.value,
    )
)

_since = bindparam("since", type_=BigInteger)
# Delivered executions have one index of endings, and children another.
_ended = [
    (_e.ended_at >= _since, _e.ended_at.is_not(None), kind)
    for kind in (_e.root_id.is_(None), _e.parent_id.is_not(None))
]
_EDGES = Query(
    select(
        *(
            select(_e.ended_at)
            .where(*some)
            .order_by(_e.ended_at.desc())
            .offset(_most)
            .limit(1)
            .scalar_subquery()
            for some in _ended
        )
    )
)
_place = (_e.ended_at - _since) // bindparam("interval", type_=BigInteger)
_endings = union_all(
    *(select(_e.deployment, _e.status, _place.label("place")).where(*some) for some in _ended)
).subquery()
ENDINGS = Query(select(*_endings.c, func.count()).group_by(*_endings.c))
"""Deployment, status, the interval's place, and how many. `edge_of_endings` tells how far back it may go."""

_queued = (
    select(jobs.c.queue)
    .where(probe(jobs.c.queue, _name))
    .order_by(jobs.c.queue)
    .limit(_most)
    .correlate_except(jobs)
    .subquery()
)
QUEUE_LENGTHS = Query(select(_name, select(func.count()).select_from(_queued).scalar_subquery()))
_deployment = (
    select(_e.deployment)
    .where(probe(_e.id, jobs.c.execution_id))
    .order_by(_e.id)
    .limit(literal_column("1"))
    .correlate_except(executions)
)
_heads = (
    select(_deployment.scalar_subquery().label("deployment"))
    .where(probe(jobs.c.queue, _name))
    .order_by(jobs.c.queue, jobs.c.rank)
    .limit(_most)
    .correlate_except(jobs)
    .subquery()
)
QUEUE_HEADS = Query(select(_name, select(Commas(_heads.c.deployment)).scalar_subquery()))
"""Each queue, with the deployments of its first jobs."""

_w = workers.c
LIVE_WORKERS = Query(
    select(_w.name, _w.build, _w.slots, _w.busy, _w.connected_at, _w.offers, _w.pools)
    .where(_w.live_until > bindparam("now"), _w.name > bindparam("after"))
    .order_by(_w.name)
)


async def groups(db: Connection, deployments: list[str], most: int) -> list[Group]:
    """Those that have executions, each counted up to `most`."""
    rows = await db.fetch(_GROUPS, names=_names(deployments, ExecutionStatus), most=most)
    return [
        Group(name[_STATUS_WIDTH:], ExecutionStatus(name[:_STATUS_WIDTH].rstrip()), size, oldest_at)
        for name, size, oldest_at in rows
        if size
    ]


async def newest_failed(db: Connection, deployments: list[str], most: int) -> dict[str, list[str]]:
    """The ids of up to `most` for each deployment."""
    rows = await db.fetch(_NEWEST, names=_names(deployments, [ExecutionStatus.FAILED]), most=most)
    return {name[_STATUS_WIDTH:]: ids.split(",") for name, ids in rows if ids}


async def real_failures(db: Connection, ids: list[str], since: int) -> list[Row]:
    """Id, deployment, end and state, of those that are no test runs and ended since then. Latest first."""
    return sorted(await db.fetch(_FAILURES, ids=ids, since=since), key=lambda row: -row[2])


async def edge_of_endings(db: Connection, since: int, most: int) -> int:
    """The time after which at most `most` executions have ended, and as many children; 0 if that is so `since`."""
    [edges] = await db.fetch(_EDGES, since=since, most=most)
    return max(edge or 0 for edge in edges)
