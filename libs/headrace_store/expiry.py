"""Deleting what has expired."""

from sqlalchemy import bindparam, delete, select

from headrace_store.database import Database, Query, one_of
from headrace_store.tables import executions, history, tasks

_CLAIM_ENDED = Query(
    select(executions.c.id)
    .where(executions.c.ended_at < bindparam("before"))
    .order_by(executions.c.ended_at)
    .limit(bindparam("limit"))
    .with_for_update(skip_locked=True)
)
_DELETES = [
    Query(delete(column.table).where(one_of(column, "ids")))
    for column in (tasks.c.execution_id, history.c.execution_id, executions.c.id)
]


async def collect_executions(db: Database, ended_before: int, limit: int) -> int:
    """Delete up to `limit` terminal executions, each whole. Returns how many."""
    async with db.transaction() as tx:
        ids = [id for (id,) in await tx.fetch(_CLAIM_ENDED, before=ended_before, limit=limit)]
        for query in _DELETES if ids else ():
            await tx.fetch(query, ids=ids)
    return len(ids)
