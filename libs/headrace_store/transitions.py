"""The scheduler's queries: load or claim executions, and write what was decided about them."""

from operator import attrgetter
from typing import Any

from msgspec import Struct
from sqlalchemy import BigInteger, ColumnElement, Select, bindparam, func, select

from headrace_store import events, gates, inputs, signalling
from headrace_store.bulk import Batch, Delete, Insert, Owned, Revise, Upsert
from headrace_store.database import Connection, Query, Row, least, one_of, probe
from headrace_store.tables import (
    answers,
    attachments,
    deployments,
    executions,
    history,
    jobs,
    listeners,
    log_lines,
    parts,
    tasks,
    timers,
    undoables,
)
from headrace_store.tables import events as events_table

_e = executions.c
_floor = bindparam("floor", 0, type_=BigInteger)


def _switched_on(deployment: ColumnElement[str]) -> ColumnElement[bool]:
    return select(deployments.c.switched_on).where(deployments.c.name == deployment).scalar_subquery()


# Every query that gives executions starts with these.
STATE_COLUMNS = (
    *(
        _e.id,
        _e.deployment,
        _e.revision,
        _e.first_status,
        _e.created_at,
        _e.start_at,
        _e.first_timer_at,
        _e.priority,
        _e.state,
    ),
    _switched_on(_e.deployment),
)
STATE_WIDTH = len(STATE_COLUMNS)


def with_state(row: Row, revision: int, state: bytes | None) -> Row:
    """The row as it was at an earlier revision."""
    return (*row[:2], revision, *row[3:8], state, *row[9:])


def _claiming(rows: Select[*tuple[Any, ...]]) -> Query:
    # Only the execution is locked, and never waited for. Its state decides; the row is a pointer.
    free = rows.where(~one_of(_e.id, "except_ids")).limit(bindparam("limit"))
    return Query(free.with_for_update(of=executions, skip_locked=True))


_LOAD = select(*STATE_COLUMNS).where(one_of(_e.id, "ids"))
LOAD = Query(_LOAD)
# This waits, but in id order and before any other row is locked, so it cannot deadlock.
LOAD_AND_LOCK = Query(_LOAD.order_by(_e.id).with_for_update(of=executions))

LOCK_IF_FREE = Query(_LOAD.with_for_update(of=executions, skip_locked=True))

WITHOUT_EVENT = Query(
    select(_e.id).where(
        one_of(_e.id, "ids"),
        select(events_table.c.id)
        .where(events_table.c.id == _e.event_id, events_table.c.expired_at.is_(None))
        .scalar_subquery()
        .is_(None),
    )
)

# An index keeps deleted rows until a vacuum, and an old snapshot puts that off. So claims start from a floor.
_OLDEST_JOBS = (
    select(*STATE_COLUMNS, jobs.c.rank, jobs.c.task)
    .select_from(jobs.join(executions, probe(_e.id, jobs.c.execution_id)))
    .where(jobs.c.queue == bindparam("queue"), jobs.c.rank >= _floor)
    .order_by(jobs.c.rank, jobs.c.execution_id)
)
CLAIM_OLDEST_JOBS = _claiming(
    _OLDEST_JOBS.add_columns(*events.columns(inputs.INLINE_BODY)).join(
        events_table, probe(events_table.c.id, _e.event_id)
    )
)
CLAIM_JOBS_IF_OFF = _claiming(_OLDEST_JOBS.where(~_switched_on(bindparam("deployment"))))
ANY_JOB = Query(
    select(jobs.c.queue)
    .where(one_of(jobs.c.queue, "queues"), ~one_of(jobs.c.execution_id, "except_ids"))
    .limit(1)
)

CLAIM_DUE_TIMERS = _claiming(
    select(*STATE_COLUMNS, timers.c.worker)
    .select_from(timers.join(executions, probe(_e.id, timers.c.execution_id)))
    .where(timers.c.due_at.between(_floor, bindparam("now")))
    .order_by(timers.c.due_at)
)

NEXT_TIMER = Query(
    select(least(timers.c.due_at, timers.c.due_at >= _floor, ~one_of(timers.c.execution_id, "except_ids")))
)

LEASED_TO_WORKER = Query(select(timers.c.execution_id).where(timers.c.worker == bindparam("worker")))

ANSWERS = Query(
    select(answers).where(one_of(answers.c.execution_id, "ids"), one_of(answers.c.request, "requests"))
)


def _queues_with_jobs() -> Query:
    # Hops from one queue's name to the next, so that it costs nothing for the length of a backlog.
    found = select(least(jobs.c.queue).label("queue")).cte("found", recursive=True)
    following = least(jobs.c.queue, jobs.c.queue > found.c.queue)
    found = found.union_all(select(following).where(found.c.queue.is_not(None)))
    rank = least(jobs.c.rank, jobs.c.queue == found.c.queue)
    return Query(select(found.c.queue, func.coalesce(rank, 0)).where(found.c.queue.is_not(None)))


QUEUES_WITH_JOBS = _queues_with_jobs()

_REVISE = Revise(
    executions,
    (
        "id",
        "revision",
        "status",
        "reason",
        "version",
        "build",
        "failed_step",
        "result_task",
        "ended_at",
        "state",
    ),
)
ADD_TASKS = Insert(tasks, tuple(tasks.c.keys()))
_JOB, _LISTENER = ("execution_id", "queue", "rank", "task"), ("execution_id", "topic")
ADD_JOBS = Insert(jobs, _JOB)
SET_TIMERS = Upsert(timers, ("execution_id", "worker", "due_at"))


class Changes(Struct):
    """The rows of one commit. `_WRITES` says where each field goes, and the order of its columns."""

    executions: list[Row] = []
    tasks: list[Row] = []
    history: list[Row] = []
    dropped_jobs: list[Row] = []
    added_jobs: list[Row] = []
    dropped_timers: list[Row] = []
    set_timers: list[Row] = []
    added_attachments: list[Row] = []
    dropped_attachments: list[Row] = []
    log_lines: list[Row] = []
    answers: list[Row] = []
    parts: list[Row] = []
    undoables: list[Row] = []
    added_listeners: list[Row] = []
    dropped_listeners: list[Row] = []
    signals: list[Row] = []
    heard_signals: list[Row] = []
    line: list[Row] = []
    stirs: list[Row] = []

    async def write_if_unchanged(self, db: Connection, last: bool = False) -> set[str]:
        """Returns the executions that were written. Nothing at all is written for the others."""
        if not self.executions:
            return set()
        owned = list(zip(_WRITES.values(), _ROWS(self), strict=True))
        return await db.write(Batch(_REVISE, self.executions, owned), last)


_WRITES: dict[str, Owned] = {
    "tasks": ADD_TASKS,
    "history": Insert(history, tuple(history.c.keys())),
    "dropped_jobs": Delete(jobs, _JOB),
    "added_jobs": ADD_JOBS,
    "dropped_timers": Delete(timers, ("execution_id", "worker")),
    "set_timers": SET_TIMERS,
    "added_attachments": Insert(attachments, tuple(attachments.c.keys())),
    "dropped_attachments": Delete(attachments, ("execution_id", "number")),
    "log_lines": Insert(log_lines, tuple(log_lines.c.keys())),
    "answers": Insert(answers, tuple(answers.c.keys())),
    "parts": Insert(parts, tuple(parts.c.keys())),
    "undoables": Insert(undoables, tuple(undoables.c.keys())),
    "added_listeners": Insert(listeners, _LISTENER),
    "dropped_listeners": Delete(listeners, _LISTENER),
    "signals": signalling.SEND,
    "heard_signals": signalling.DROP,
    "line": gates.JOIN_LINE,
    "stirs": gates.STIR,
}
_ROWS = attrgetter(*_WRITES)
