"""Reading executions, for people and for waiting callers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    bindparam,
    case,
    cast,
    exists,
    false,
    func,
    or_,
    select,
    union_all,
)

from headrace.statuses import ExecutionStatus, TaskStatus
from headrace_store.database import Connection, Query, Row, each, one_of
from headrace_store.inputs import by_name
from headrace_store.tables import events, executions, history, log_lines, replays, tasks
from headrace_store.transitions import STATE_COLUMNS

INLINE_OUTPUT = 32 * 1024

_e, _t = executions.c, tasks.c
_size = func.length(_t.output)
_small_output = case((_size <= INLINE_OUTPUT, _t.output))
_key = select(events.c.key).where(events.c.id == _e.event_id, events.c.expired_at.is_(None)).scalar_subquery()
_SUMMARY = select(*STATE_COLUMNS, _e.event_id, _key)

SUMMARY = Query(_SUMMARY.where(_e.id == bindparam("id")))
HISTORY = Query(
    select(history)
    .where(
        one_of(history.c.execution_id, "ids"), history.c.number.between(bindparam("first"), bindparam("last"))
    )
    .order_by(history.c.execution_id, history.c.number)
)
OUTCOMES = Query(
    select(_e.id, _e.status, _e.revision, _e.result_task, _small_output)
    .outerjoin(tasks, (_t.execution_id == _e.id) & (_t.number == _e.result_task))
    .where(one_of(_e.id, "ids"))
)
_with_key = events.c.key == bindparam("key")
_IDS_BY_KEY = Query(
    union_all(
        select(events.c.execution_ids).where(_with_key),
        select(replays.c.execution_ids).join(events, events.c.id == replays.c.event_id).where(_with_key),
    )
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


@dataclass(slots=True)
class Filter:
    """None matches everything."""

    deployment: str | None = None
    standings: Sequence[tuple[str, Sequence[str] | None]] | None = None
    """Any of these statuses, each with any of its reasons."""
    since: int | None = None
    until: int | None = None
    key: bytes | None = None
    failed_step: str | None = None
    version: str | None = None
    build: str | None = None
    ids: Sequence[str] | None = None
    is_test: bool | None = None
    parent: str | None = None
    cleanups: bool | None = None


async def page(db: Connection, filter: Filter, before_id: str | None, size: int) -> list[Row]:
    """Rows like SUMMARY's, newest first."""
    conditions = await _conditions(db, filter)
    if before_id is not None:
        conditions.append(_e.id < before_id)
    return await db.fetch(Query(_SUMMARY.where(*conditions).order_by(_e.id.desc()).limit(size)))


async def lock_next(db: Connection, filter: Filter, after_id: str, size: int) -> list[Row]:
    """The oldest matches past an id, as STATE_COLUMNS. It waits for their locks, in id order."""
    matches = select(*STATE_COLUMNS).where(*await _conditions(db, filter), _e.id > after_id)
    return await db.fetch(Query(matches.order_by(_e.id).limit(size).with_for_update(of=executions)))


async def count(db: Connection, filter: Filter) -> int:
    conditions = await _conditions(db, filter)
    [(total,)] = await db.fetch(Query(select(func.count()).select_from(executions).where(*conditions)))
    return int(total)


async def _conditions(db: Connection, filter: Filter) -> list[ColumnElement[bool]]:
    equal: list[tuple[ColumnElement[Any], str | None]] = [
        (_e.deployment, filter.deployment),
        (_e.failed_step, filter.failed_step),
        (_e.version, filter.version),
        (_e.parent_id, filter.parent),
    ]
    conditions = [column == value for column, value in equal if value is not None]
    if filter.standings is not None:
        choices = [
            _e.status == status
            if reasons is None
            else (_e.status == status) & one_of(_e.reason, status, reasons)
            for status, reasons in filter.standings
        ]
        conditions.append(or_(false(), *choices))
    if filter.since is not None:
        conditions.append(_e.created_at >= filter.since)
    if filter.until is not None:
        conditions.append(_e.created_at < filter.until)
    if filter.key is not None:
        ids = [id for (ids,) in await db.fetch(_IDS_BY_KEY, key=filter.key) for id in ids.split()]
        conditions.append(one_of(_e.id, "ids", ids))
    if filter.ids is not None:
        conditions.append(one_of(_e.id, "given_ids", filter.ids))
    if filter.is_test is not None:
        is_test = _e.first_status == ExecutionStatus.DRAFT.value
        conditions.append(is_test if filter.is_test else ~is_test)
    if filter.cleanups is not None:
        conditions.append(_e.cleans_up.is_not(None) if filter.cleanups else _e.cleans_up.is_(None))
    if filter.build is not None:
        had = exists().where(_t.execution_id == _e.id, _t.build == filter.build)
        conditions.append((_e.build == filter.build) | had)
    return conditions
