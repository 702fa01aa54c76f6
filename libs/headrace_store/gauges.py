"""What the metrics read. Each count stops at a cap, so that a long backlog costs no more than a short one."""

from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, func, literal_column, select

from headrace.priorities import STRIDE
from headrace.statuses import ExecutionStatus
from headrace_store.database import Query, each, least, probe
from headrace_store.tables import deployments, executions, jobs

CAP = 10_000
_e = executions.c
_queue = each("queues").c.value


def _capped(rows: Select[Any]) -> ColumnElement[int]:
    some = rows.limit(bindparam("cap", CAP)).subquery()
    return select(func.count()).select_from(some).scalar_subquery()


JOBS = Query(
    select(
        _queue,
        _capped(
            select(jobs.c.rank).where(jobs.c.queue == _queue).order_by(jobs.c.rank).correlate_except(jobs)
        ),
    )
)


def _first_ranks() -> Query:
    # Hops from one priority to the next: the oldest job of a queue may be of any.
    first = least(jobs.c.rank, jobs.c.queue == _queue)
    found = select(_queue.label("queue"), first.label("rank")).cte("found", recursive=True)
    stride = literal_column(str(STRIDE), jobs.c.rank.type)
    floor = (found.c.rank // stride + literal_column("1")) * stride
    following = least(jobs.c.rank, jobs.c.queue == found.c.queue, jobs.c.rank >= floor)
    found = found.union_all(select(found.c.queue, following).where(found.c.rank.is_not(None)))
    return Query(select(found).where(found.c.rank.is_not(None)))


FIRST_RANKS = _first_ranks()

_is_held = (
    probe(_e.deployment, deployments.c.name),
    _e.status == literal_column(f"'{ExecutionStatus.HELD}'"),
)
_held = select(_e.id).where(*_is_held).order_by(_e.deployment, _e.id).correlate(deployments)
# For each deployment: how many executions are held, and the id of the oldest.
HELD = Query(select(deployments.c.name, _capped(_held), _held.limit(literal_column("1")).scalar_subquery()))
