"""Collecting executions and operations that ended long enough ago."""

from typing import NamedTuple

from sqlalchemy import bindparam, delete, func, select

from headrace_store.database import Database, Query, one_of
from headrace_store.tables import answers, attachments, executions, history, log_lines, operations, tasks

_CLAIM_ENDED = Query(
    select(executions.c.id)
    .where(executions.c.ended_at < bindparam("before"))
    .order_by(executions.c.ended_at)
    .limit(bindparam("limit"))
    .with_for_update(skip_locked=True)
)
_DELETES = [
    *(
        Query(delete(table).where(one_of(table.c.execution_id, "ids")))
        for table in (tasks, history, attachments, log_lines, answers)
    ),
    Query(delete(executions).where(one_of(executions.c.id, "ids"))),
]
COLLECT_OPERATIONS = Query(
    delete(operations).where(operations.c.due_at.is_(None), operations.c.ended_at < bindparam("before"))
)


class Sweep(NamedTuple):
    seen: int
    collected: int


async def count_ended(db: Database, before: int) -> int:
    async with db.snapshot() as reader:
        [(total,)] = await reader.fetch(Query(select(func.count()).where(executions.c.ended_at < before)))
    return int(total)


async def collect_executions(db: Database, ended_before: int, limit: int) -> Sweep:
    """Delete up to `limit` terminal executions, each whole."""
    async with db.transaction() as tx:
        ids = [id for (id,) in await tx.fetch(_CLAIM_ENDED, before=ended_before, limit=limit)]
        for query in _DELETES if ids else ():
            await tx.fetch(query, ids=ids)
    return Sweep(len(ids), len(ids))
