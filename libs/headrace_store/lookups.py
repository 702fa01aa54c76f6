"""Reading executions, for people and for waiting callers."""

from sqlalchemy import BigInteger, bindparam, case, cast, func, select, union_all

from headrace.statuses import TaskStatus
from headrace_store.database import Query, each, one_of, probe
from headrace_store.inputs import by_name
from headrace_store.tables import events, executions, history, jobs, log_lines, tasks
from headrace_store.transitions import STATE_COLUMNS

INLINE_OUTPUT = 32 * 1024

_e, _t = executions.c, tasks.c
_size = func.length(_t.output)
_small_output = case((_size <= INLINE_OUTPUT, _t.output))
_key = select(events.c.key).where(events.c.id == _e.event_id, events.c.expired_at.is_(None)).scalar_subquery()
_SUMMARY = select(*STATE_COLUMNS, _e.event_id, _key)

SUMMARY = Query(_SUMMARY.where(_e.id == bindparam("id")))
SUMMARIES = Query(_SUMMARY.where(one_of(_e.id, "ids")).order_by(_e.id.desc()))
HISTORY = Query(
    select(history)
    .where(
        one_of(history.c.execution_id, "ids"), history.c.number.between(bindparam("first"), bindparam("last"))
    )
    .order_by(history.c.execution_id, history.c.number)
)
OUTCOMES = Query(
    select(_e.id, _e.status, _e.revision, _e.result_task, _small_output)
    .outerjoin(tasks, probe(_t.execution_id, _e.id) & (_t.number == _e.result_task))
    .where(one_of(_e.id, "ids"))
)
LOG_LINES = Query(
    select(log_lines)
    .where(log_lines.c.execution_id == bindparam("id"), log_lines.c.number > bindparam("after"))
    .order_by(log_lines.c.number)
    .limit(bindparam("limit"))
)

# A row of attempt 0 is a gathered list, and no task to people.
_TASKS = select(*(column for column in _t if column is not _t.output)).where(_t.attempt > 0)
_of_one = _t.execution_id == bindparam("id")


FIRST_TASKS = Query(_TASKS.where(one_of(_t.execution_id, "ids"), _t.number <= bindparam("last")))
LATEST_TASKS = Query(
    _TASKS.where(_of_one, _t.number <= bindparam("last")).order_by(_t.number.desc()).limit(bindparam("limit"))
)
NEXT_TASKS = Query(
    _TASKS.where(
        _of_one,
        _t.number > bindparam("after"),
        _t.step == func.coalesce(bindparam("step", type_=_t.step.type), _t.step),
        one_of(_t.status, "statuses"),
    )
    .order_by(_t.number)
    .limit(bindparam("limit"))
)
_queued = select(jobs.c.rank).where(jobs.c.queue == bindparam("queue")).limit(bindparam("limit"))
COUNT_JOBS = Query(select(func.count()).select_from(_queued.subquery()))
NAMED_TASKS = Query(by_name(tasks, _TASKS))
NAMED_OUTPUTS = Query(by_name(tasks, select(_t.execution_id, _t.number, _t.step, _size, _small_output)))

# The tasks in a range of numbers, less those that were open, and some that are named.
_marks = select(_t.number, _t.step, _t.status, _t.attempt).where(_t.attempt > 0)
_some = union_all(
    _marks.where(
        _of_one,
        _t.number.between(bindparam("first"), bindparam("last")),
        _t.number.not_in(select(cast(each("open").c.value, BigInteger))),
    ),
    by_name(tasks, _marks),
).subquery()
TASK_COUNTS = Query(
    select(_some.c.step, _some.c.status, func.count(), func.max(_some.c.number)).group_by(
        _some.c.step, _some.c.status
    )
)
_for_good = one_of(
    _some.c.status, "for_good", [TaskStatus.FAILED_WITH_TERMINAL_ERROR, TaskStatus.COMPLETED_WITH_ERRORS]
)
_ranked = (
    select(
        _some.c.number,
        func.row_number()
        .over(
            partition_by=_some.c.step,
            order_by=[
                (_some.c.number > bindparam("restarted_at")).desc(),
                case((_for_good, None), else_=_some.c.attempt).desc().nulls_first(),
                _some.c.number,
            ],
        )
        .label("place"),
    )
    .where(one_of(_some.c.status, "statuses"))
    .subquery()
)
TELLING_FAILURES = Query(
    select(_ranked.c.number)
    .where(_ranked.c.place <= bindparam("per_step"))
    .order_by(_ranked.c.place, _ranked.c.number)
    .limit(bindparam("limit"))
)
"""The first of each step. Those since the last restart go first, then those least likely to have been retried."""
