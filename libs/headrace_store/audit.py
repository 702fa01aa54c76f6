"""What `headrace check` reads. Every query goes by an index or is bounded by a page."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Table, bindparam, case, cast, func, select, tuple_

from headrace.statuses import TERMINAL, ExecutionStatus, TaskStatus
from headrace_store import inputs, tables
from headrace_store.database import Connection, Query, Row, each, least, one_of
from headrace_store.expiry import OWNED
from headrace_store.tables import events, executions, gates, history, line, stirs, tasks
from headrace_store.transitions import STATE_COLUMNS

_e, _t, _h = executions.c, tasks.c, history.c
_limit = bindparam("limit", type_=BigInteger)

COLUMNS = (
    "status", "reason", "version", "build", "failed_step", "result_task", "ended_at", "first_status",
    "event_id", "parent_id", "cleans_up", "root_id",
)  # fmt: skip
"""They follow the STATE_COLUMNS in a row of `PAGE` or `THESE`."""
_EXECUTIONS = select(*STATE_COLUMNS, *(_e[name].label(f"its_{name}") for name in COLUMNS))
NEWEST = Query(select(func.max(_e.id)))
PAGE = Query(
    _EXECUTIONS.where(_e.id > bindparam("after"), _e.id <= bindparam("last")).order_by(_e.id).limit(_limit)
)
THESE = Query(_EXECUTIONS.where(one_of(_e.id, "ids")))
EXISTING = Query(select(_e.id).where(one_of(_e.id, "ids")))
LIVE = Query(select(_e.id).where(one_of(_e.id, "ids"), _e.ended_at.is_(None)))
WHOLE_EVENTS = Query(select(events.c.id).where(one_of(events.c.id, "ids"), events.c.expired_at.is_(None)))
SIGNALS = Query(
    select(tables.signals.c.execution_id, tables.signals.c.data).where(
        one_of(tables.signals.c.execution_id, "ids")
    )
)


def _numbering(table: Table, *more: ColumnElement[Any]) -> Query:
    id, number = table.c.execution_id, table.c.number
    return Query(
        select(id, func.count(), func.min(number), func.max(number), *more)
        .where(one_of(id, "ids"))
        .group_by(id)
    )


TASK_NUMBERS, UNDO_NUMBERS = _numbering(tasks), _numbering(tables.undoables)
HISTORY_NUMBERS = _numbering(history, func.count(case((one_of(_h.status, "endings", sorted(TERMINAL)), 1))))
CLOSED_TASKS = Query(inputs.by_name(tasks, select(_t.execution_id, _t.number)))
CHANGES = Query(inputs.by_name(history, select(_h.execution_id, _h.number, _h.status, _h.at)))
ATTACHMENTS = Query(
    inputs.by_name(tables.attachments, select(tables.attachments.c.execution_id, tables.attachments.c.number))
)

_results = (
    select(_t.execution_id, _t.step, func.min(_t.number).label("first"))
    .where(one_of(_t.execution_id, "ids"), _t.attempt > 0, _t.output.is_not(None))
    .where(one_of(_t.status, "done", [TaskStatus.COMPLETED, TaskStatus.COMPLETED_WITH_ERRORS]))
    .group_by(_t.execution_id, _t.step, _t.detail)
    .having(func.count() > 1)
    .subquery()
)
REPEATED_RESULTS = Query(
    select(_results.c.execution_id, _results.c.step, func.max(_results.c.first)).group_by(
        _results.c.execution_id, _results.c.step
    )
)
"""Each step that has several results for one item and iteration, and the task of the first of them."""


class Pointers:
    """A table of rows that point at executions, and whose key does not start with the execution."""

    def __init__(self, table: Table, *columns: str) -> None:
        """Rows are given with these columns: the execution, a name, and perhaps numbers."""
        self._key = table.primary_key.columns.keys()
        self._places = [columns.index(name) for name in self._key]
        rows = select(*(table.c[name] for name in columns))
        key = table.primary_key.columns
        self._first = Query(rows.order_by(*key).limit(_limit))
        after = tuple_(*(bindparam(f"after_{column.name}", type_=column.type) for column in key))
        self._next = Query(rows.where(tuple_(*key) > after).order_by(*key).limit(_limit))
        self.last = Query(rows.order_by(*(column.desc() for column in key)).limit(1))
        # Each key is packed in one text: the execution, then a rank if there is one, then the name.
        packed, self._ranked = each("keys"), "rank" in columns
        on = table.c.execution_id == func.substr(packed.c.value, 1, 32)
        if self._ranked:
            on &= table.c.rank == cast(func.substr(packed.c.value, 33, 20), BigInteger)
        on &= table.c[columns[1]] == func.substr(packed.c.value, 53 if self._ranked else 33)
        self._named = Query(rows.select_from(packed.outerjoin(table, on)))

    def key_of(self, row: Row) -> Row:
        return tuple(row[place] for place in self._places)

    async def page(self, db: Connection, after: Row | None, limit: int) -> list[Row]:
        if after is None:
            return await db.fetch(self._first, limit=limit)
        key = {f"after_{name}": value for name, value in zip(self._key, self.key_of(after), strict=True)}
        return await db.fetch(self._next, limit=limit, **key)

    async def like(self, db: Connection, rows: Iterable[Row]) -> list[Row]:
        """The stored rows that have the execution, name and rank of one of these."""
        keys = [f"{row[0]}{row[2]:020}{row[1]}" if self._ranked else row[0] + row[1] for row in rows]
        return [row for row in await db.fetch(self._named, keys=keys) if row[0]] if keys else []


JOBS = Pointers(tables.jobs, "execution_id", "queue", "rank", "task")
TIMERS = Pointers(tables.timers, "execution_id", "worker", "due_at")
LISTENERS = Pointers(tables.listeners, "execution_id", "topic")


def _orphans(table: Table) -> Query:
    id = table.c.execution_id
    owners = select(id).where(id > bindparam("after"), id <= bindparam("last")).distinct().subquery()
    [owner] = owners.c
    return Query(select(owner).where(least(_e.id, _e.id == owner).is_(None)).order_by(owner).limit(_limit))


ORPHANS = {table.name: _orphans(table) for table in OWNED}
"""For each table, the executions in a range of ids that have rows in it and do not exist."""

IN_LINE = Query(select(line.c.id).where(one_of(line.c.id, "ids")))
LINE = Query(
    select(line.c.id)
    .where(line.c.id > bindparam("after"), line.c.id < bindparam("before"))
    .order_by(line.c.id)
    .limit(_limit)
)
LAST_IN_LINE = Query(select(func.max(line.c.id)))
LEAVING = Query(select(stirs.c.leaving).where(one_of(stirs.c.leaving, "ids")))
STIRS = Query(
    select(stirs.c.gate, func.count(stirs.c.leaving))
    .where(stirs.c.deployment == bindparam("deployment"))
    .group_by(stirs.c.gate)
    .limit(_limit)
)
GATES = Query(
    select(gates).where(gates.c.name > bindparam("after"), gates.c.name < bindparam("before")).limit(_limit)
)
NEXT_GATE = Query(select(least(gates.c.name, gates.c.name > bindparam("after"))))
MAY_HOLD_TICKETS: Sequence[str] = sorted(set(ExecutionStatus) - TERMINAL - {ExecutionStatus.HELD})
DEPLOYMENTS = Query(select(tables.deployments.c.name))
STATES = Query(
    select(_e.id, _e.state)
    .where(_e.deployment == bindparam("deployment"), _e.status == bindparam("status"))
    .where(_e.id > bindparam("after"))
    .order_by(_e.id)
    .limit(_limit)
)
