"""The scheduler's queries: load or claim executions, and write what was decided about them."""

from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Select, bindparam, func, select

from headrace_store import events, gates, inputs, signalling
from headrace_store.bulk import Batch, Delete, Insert, Revise, Upsert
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
_ADD_HISTORY = Insert(history, tuple(history.c.keys()))
_JOB = ("execution_id", "queue", "rank", "task")
ADD_JOBS, _DROP_JOBS = Insert(jobs, _JOB), Delete(jobs, _JOB)
SET_TIMERS = Upsert(timers, ("execution_id", "worker", "due_at"))
_DROP_TIMERS = Delete(timers, ("execution_id", "worker"))
_ADD_ATTACHMENTS = Insert(attachments, tuple(attachments.c.keys()))
_DROP_ATTACHMENTS = Delete(attachments, ("execution_id", "number"))
_ADD_LOG_LINES = Insert(log_lines, tuple(log_lines.c.keys()))
_ADD_ANSWERS = Insert(answers, tuple(answers.c.keys()))
_ADD_PARTS = Insert(parts, tuple(parts.c.keys()))
_ADD_UNDOABLES = Insert(undoables, tuple(undoables.c.keys()))
_LISTENER = ("execution_id", "topic")
_ADD_LISTENERS, _DROP_LISTENERS = Insert(listeners, _LISTENER), Delete(listeners, _LISTENER)


class Changes:
    """The rows of one commit, in the column order of the writes above."""

    def __init__(self) -> None:
        self.executions: list[Row] = []
        self.tasks: list[Row] = []
        self.history: list[Row] = []
        self.added_jobs: list[Row] = []
        self.dropped_jobs: list[Row] = []
        self.set_timers: list[Row] = []
        self.dropped_timers: list[Row] = []
        self.added_attachments: list[Row] = []
        self.dropped_attachments: list[Row] = []
        self.log_lines: list[Row] = []
        self.answers: list[Row] = []
        self.parts: list[Row] = []
        self.undoables: list[Row] = []
        self.added_listeners: list[Row] = []
        self.dropped_listeners: list[Row] = []
        self.signals: list[Row] = []
        self.heard_signals: list[Row] = []
        self.line: list[Row] = []
        self.stirs: list[Row] = []

    async def write_if_unchanged(self, db: Connection, last: bool = False) -> set[str]:
        """Returns the executions that were written. Nothing at all is written for the others."""
        if not self.executions:
            return set()
        owned = [
            (ADD_TASKS, self.tasks),
            (_ADD_HISTORY, self.history),
            (_DROP_JOBS, self.dropped_jobs),
            (ADD_JOBS, self.added_jobs),
            (_DROP_TIMERS, self.dropped_timers),
            (SET_TIMERS, self.set_timers),
            (_ADD_ATTACHMENTS, self.added_attachments),
            (_DROP_ATTACHMENTS, self.dropped_attachments),
            (_ADD_LOG_LINES, self.log_lines),
            (_ADD_ANSWERS, self.answers),
            (_ADD_PARTS, self.parts),
            (_ADD_UNDOABLES, self.undoables),
            (_ADD_LISTENERS, self.added_listeners),
            (_DROP_LISTENERS, self.dropped_listeners),
            (signalling.SEND, self.signals),
            (signalling.DROP, self.heard_signals),
            (gates.JOIN_LINE, self.line),
            (gates.STIR, self.stirs),
        ]
        return await db.write(Batch(_REVISE, self.executions, owned), last)
