"""The scheduler's queries: load or claim executions, and write what was decided about them."""

from typing import Any

from sqlalchemy import Select, bindparam, case, func, select

from headrace_store import events
from headrace_store.bulk import Batch, Delete, Insert, Revise, Upsert
from headrace_store.database import Connection, Query, Row, one_of
from headrace_store.tables import events as events_table
from headrace_store.tables import executions, history, jobs, tasks, timers

INLINE_BODY = 128 * 1024
INLINE_OUTPUT = 8 * 1024

_e = executions.c
# Every query that gives executions starts with these.
STATE_COLUMNS = (_e.id, _e.deployment, _e.revision, _e.status, _e.created_at, _e.state)
STATE_WIDTH = len(STATE_COLUMNS)


def _claiming(rows: Select[Any]) -> Query:
    # Only the execution is locked, and never waited for. Its state decides; the row is a pointer.
    free = rows.where(~one_of(_e.id, "except_ids")).limit(bindparam("limit"))
    return Query(free.with_for_update(of=executions, skip_locked=True))


LOAD = Query(select(*STATE_COLUMNS).where(one_of(_e.id, "ids")))

CLAIM_OLDEST_JOBS = _claiming(
    select(*STATE_COLUMNS, jobs.c.queued_at, jobs.c.task, *events.columns(INLINE_BODY))
    .select_from(jobs.join(executions, _e.id == jobs.c.execution_id))
    .join(events_table, events_table.c.id == _e.event_id)
    .where(jobs.c.queue == bindparam("queue"))
    .order_by(jobs.c.queued_at, jobs.c.execution_id)
)

CLAIM_DUE_TIMERS = _claiming(
    select(*STATE_COLUMNS, timers.c.worker)
    .select_from(timers.join(executions, _e.id == timers.c.execution_id))
    .where(timers.c.due_at <= bindparam("now"))
    .order_by(timers.c.due_at)
)

NEXT_TIMER = Query(select(func.min(timers.c.due_at)).where(~one_of(timers.c.execution_id, "except_ids")))

LEASED_TO_WORKER = Query(select(timers.c.execution_id).where(timers.c.worker == bindparam("worker")))

_size = func.length(tasks.c.output)
OUTPUTS = Query(
    select(
        tasks.c.execution_id,
        tasks.c.number,
        tasks.c.step,
        _size,
        case((_size <= INLINE_OUTPUT, tasks.c.output)),
    )
    .where(one_of(tasks.c.execution_id, "ids"), tasks.c.output.is_not(None))
    .order_by(tasks.c.execution_id, tasks.c.number)
)


def _queues_with_jobs() -> Query:
    # Hops from one queue's name to the next, so that it costs nothing for the length of a backlog.
    found = select(func.min(jobs.c.queue).label("queue")).cte("found", recursive=True)
    following = select(func.min(jobs.c.queue)).where(jobs.c.queue > found.c.queue).scalar_subquery()
    found = found.union_all(select(following).where(found.c.queue.is_not(None)))
    return Query(select(found.c.queue).where(found.c.queue.is_not(None)))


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
_ADD_TASKS = Insert(tasks, tuple(tasks.c.keys()))
_ADD_HISTORY = Insert(history, tuple(history.c.keys()))
_JOB = ("execution_id", "queue", "queued_at", "task")
_ADD_JOBS, _DROP_JOBS = Insert(jobs, _JOB), Delete(jobs, _JOB)
_SET_TIMERS = Upsert(timers, ("execution_id", "worker", "due_at"))
_DROP_TIMERS = Delete(timers, ("execution_id", "worker"))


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

    async def write_if_unchanged(self, db: Connection) -> set[str]:
        """Returns the executions that were written. Nothing at all is written for the others."""
        if not self.executions:
            return set()
        owned = [
            (_ADD_TASKS, self.tasks),
            (_ADD_HISTORY, self.history),
            (_DROP_JOBS, self.dropped_jobs),
            (_ADD_JOBS, self.added_jobs),
            (_DROP_TIMERS, self.dropped_timers),
            (_SET_TIMERS, self.set_timers),
        ]
        return await db.write(Batch(_REVISE, self.executions, owned))
