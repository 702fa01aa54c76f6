"""Reading back what the items of a for_each gave."""

from collections.abc import AsyncIterator

from sqlalchemy import bindparam, delete, select

from headrace_store.database import Connection, Query, Row, probe
from headrace_store.tables import parts, tasks

# Other work goes on between pages.
_PAGE = 2000
_p, _t = parts.c, tasks.c
_THESE = (_p.execution_id == bindparam("id"), _p.loop == bindparam("loop"), _p.step == bindparam("step"))
_PARTS = Query(
    select(_p.item, _t.output, _t.error, _t.attempt == 0)
    .select_from(parts.outerjoin(tasks, probe(_t.execution_id, _p.execution_id) & (_t.number == _p.task)))
    .where(*_THESE, _p.item > bindparam("after"))
    .order_by(_p.item)
    .limit(_PAGE)
)
_DELETE = Query(delete(parts).where(*_THESE))


async def take(tx: Connection, execution_id: str, loop: int, step: str) -> AsyncIterator[list[Row]]:
    """Pages of (item, output, error, whether it was itself gathered). Then they are deleted."""
    after = -1
    while True:
        yield (rows := await tx.fetch(_PARTS, id=execution_id, loop=loop, step=step, after=after))
        if len(rows) < _PAGE:
            break
        after = rows[-1][0]
    await tx.fetch(_DELETE, id=execution_id, loop=loop, step=step)
