"""Collecting executions and operations that ended long enough ago.

An execution, its children and those that clean up after them go together, once all are old enough.
"""

from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, delete, func, select

from headrace_store import tables
from headrace_store.database import Connection, Database, Query, Row, each, least, one_of
from headrace_store.tables import executions, operations

_e, _kin = executions.c, executions.alias("kin").c
_before = bindparam("before", type_=_e.ended_at.type)


def _has_kin(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return least(_kin.root_id, _kin.root_id == _e.id, *conditions).is_not(None)


_ROOTS = select(_e.id).where(
    _e.ended_at < _before,
    _e.root_id.is_(None),
    ~_has_kin(_kin.ended_at.is_(None)),
    ~_has_kin(_kin.ended_at >= _before),
)
_CLAIM_ROOTS = Query(
    _ROOTS.add_columns(_has_kin())
    .order_by(_e.ended_at)
    .limit(bindparam("limit"))
    .with_for_update(of=executions, skip_locked=True)
)
# An execution that cleans up goes before the one whose outputs it reads.
_CLAIM_KIN = Query(
    select(_e.id)
    .where(one_of(_e.root_id, "ids"), _e.root_id.is_not(None), _e.ended_at < _before)
    .where(least(_kin.cleans_up, _kin.cleans_up == _e.id).is_(None))
    .limit(bindparam("limit"))
    .with_for_update(skip_locked=True)
)
_root = each("ids").c.value
_WITH_KIN = Query(select(_root).where(least(_kin.root_id, _kin.root_id == _root).is_not(None)))
OLDEST_DUE = Query(_ROOTS.with_only_columns(_e.ended_at).order_by(_e.ended_at).limit(1))
_COUNT = Query(
    select(
        select(func.count()).select_from(_ROOTS.subquery()).scalar_subquery()
        + select(func.count()).where(executions.alias("others").c.root_id.in_(_ROOTS)).scalar_subquery()
    )
)
OWNED = (
    tables.tasks, tables.history, tables.attachments, tables.log_lines, tables.answers, tables.parts, tables.undoables,
)  # fmt: skip
_DELETES = [
    *(Query(delete(table).where(one_of(table.c.execution_id, "ids"))) for table in OWNED),
    Query(delete(executions).where(one_of(_e.id, "ids"))),
]
_LOCKING = select(_e.id, _e.root_id, _e.ended_at).with_for_update()
_LOCK_ONE = Query(_LOCKING.where(one_of(_e.id, "ids")))
_LOCK_KIN = Query(_LOCKING.where(one_of(_e.root_id, "ids"), _e.root_id.is_not(None)))
COLLECT_OPERATIONS = Query(
    delete(operations).where(operations.c.due_at.is_(None), operations.c.ended_at < bindparam("before"))
)


class Sweep(NamedTuple):
    seen: int
    collected: int


async def count_ended(db: Database, before: int) -> int:
    async with db.snapshot() as reader:
        [(total,)] = await reader.fetch(_COUNT, before=before)
    return int(total)


async def collect_executions(db: Database, ended_before: int, limit: int) -> Sweep:
    """Delete about `limit` terminal executions, each whole. A family's root goes last."""
    async with db.transaction() as tx:
        roots = await tx.fetch(_CLAIM_ROOTS, before=ended_before, limit=limit)
        ids = [id for id, has_kin in roots if not has_kin]
        kin: list[str] = []
        if families := [id for id, has_kin in roots if has_kin]:
            while len(kin) < limit and (
                rows := await tx.fetch(_CLAIM_KIN, ids=families, before=ended_before, limit=limit)
            ):
                await _delete(tx, some := [id for (id,) in rows])
                kin += some
            staying = {id for (id,) in await tx.fetch(_WITH_KIN, ids=families)}
            ids += [id for id in families if id not in staying]
        await _delete(tx, ids)
    return Sweep(len(ids) + len(kin), len(ids) + len(kin))


async def delete_family(db: Database, id: str) -> Row | None:
    """Delete one now. If it cannot go, returns what is in the way, as (id, root_id, ended_at)."""
    async with db.transaction() as tx:
        family = await tx.fetch(_LOCK_ONE, ids=[id])
        # One of them may have made a child or a cleanup before it was locked, so look until none is new.
        kin: list[Row] = []
        while (found := sorted(await tx.fetch(_LOCK_KIN, ids=[id]))) != kin:
            kin = found
        family += kin
        for member, root_id, ended_at in family:
            if ended_at is None or (member == id and root_id):
                return member, root_id, ended_at
        await _delete(tx, [member for member, *_ in family])
    return None


async def _delete(tx: Connection, ids: list[str]) -> None:
    for query in _DELETES if ids else ():
        await tx.fetch(query, ids=ids)
