"""Reading what tasks are given: events, outputs and attachments. None of it ever changes."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import BigInteger, Select, Table, bindparam, case, cast, func, select

from headrace_store import events
from headrace_store.database import Connection, Query, Row, each, one_of, probe
from headrace_store.tables import attachments, executions, tasks, undoables
from headrace_store.tables import events as events_table

INLINE_BODY = 128 * 1024
INLINE_OUTPUT = 8 * 1024

Name = tuple[str, int]
"""An execution's id, and the number of something of its."""

_e, _t, _a = executions.c, tasks.c, attachments.c


def by_name(table: Table, rows: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
    """Keeps the rows that the argument `names` names. As an outer join, it is always planned from the names."""
    names = each("names")
    id, number = func.substr(names.c.value, 1, 32), cast(func.substr(names.c.value, 33), BigInteger)
    return rows.select_from(names.outerjoin(table, (table.c.execution_id == id) & (table.c.number == number)))


def _by_name(table: Table, rows: Select[*tuple[Any, ...]]) -> Query:
    return Query(by_name(table, rows))


_size, _attached, _is_gathered = func.length(_t.output), func.length(_a.data), _t.attempt == 0
OUTPUTS = _by_name(
    tasks,
    select(
        _t.execution_id,
        _t.number,
        _size,
        case((_size <= INLINE_OUTPUT, _t.output)),
        case((~_is_gathered, _t.error)),
        case((_is_gathered, func.length(_t.error))),
    ),
)
ATTACHMENTS = _by_name(
    attachments,
    select(_a.execution_id, _a.number, _attached, case((_attached <= INLINE_BODY, _a.data)), _a.about),
)
UNDOABLES = _by_name(undoables, select(undoables))

_with_event = executions.join(events_table, probe(events_table.c.id, _e.event_id))
_EVENTS = Query(
    select(_e.id, *events.columns(INLINE_BODY)).select_from(_with_event).where(one_of(_e.id, "ids"))
)
_CONTENT = Query(
    select(events_table.c.body, events_table.c.headers)
    .select_from(_with_event)
    .where(_e.id == bindparam("id"))
)
_this_task = (_t.execution_id == bindparam("id")) & (_t.number == bindparam("number"))
_OUTPUT = Query(select(_t.output).where(_this_task))
_ITEM_ERRORS = Query(select(_t.error).where(_this_task, _is_gathered))
_ATTACHMENT = Query(
    select(_a.data).where(_a.execution_id == bindparam("id"), _a.number == bindparam("number"))
)


async def named(db: Connection, query: Query, names: Iterable[Name]) -> dict[Name, Row]:
    """Run one of the queries above. Its rows come without the two columns of their names."""
    given = [f"{id}{number}" for id, number in names]
    return {row[:2]: row[2:] for row in await db.fetch(query, names=given) if row[0]} if given else {}


async def events_of(db: Connection, execution_ids: list[str]) -> dict[str, Row]:
    return {row[0]: row[1:] for row in await db.fetch(_EVENTS, ids=execution_ids)} if execution_ids else {}


async def content(db: Connection, execution_id: str) -> tuple[bytes, dict[str, str]] | None:
    """The whole body of an execution's event, and its headers."""
    rows = await db.fetch(_CONTENT, id=execution_id)
    return (rows[0][0], events.headers_of(rows[0][1])) if rows else None


async def output(db: Connection, execution_id: str, task: int) -> bytes | None:
    return await _one(db, _OUTPUT, execution_id, task)


async def item_errors(db: Connection, execution_id: str, task: int) -> bytes | None:
    return await _one(db, _ITEM_ERRORS, execution_id, task)


async def attachment(db: Connection, execution_id: str, number: int) -> bytes | None:
    return await _one(db, _ATTACHMENT, execution_id, number)


async def _one(db: Connection, query: Query, execution_id: str, number: int) -> bytes | None:
    rows = await db.fetch(query, id=execution_id, number=number)
    return rows[0][0] if rows else None
