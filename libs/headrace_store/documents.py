"""Named documents."""

from sqlalchemy import bindparam, delete, func, select
from sqlalchemy.dialects.postgresql import insert

from headrace_store.bulk import Upsert
from headrace_store.database import Connection, Database, Query, Row, one_of
from headrace_store.tables import documents

_c = documents.c
_SAVE = Upsert(documents, tuple(_c.keys()))
# SQLite spells it the same.
_ADD = Query(
    insert(documents)
    .values({name: bindparam(name) for name in ("name", "stored_at", "data")})
    .on_conflict_do_nothing()
    .returning(_c.name)
)
_NAMED = Query(select(documents).where(one_of(_c.name, "names")).order_by(_c.name))
_SIZES = Query(
    select(_c.name, func.length(_c.data))
    .where(_c.name >= bindparam("prefix"), _c.name > bindparam("after"), _c.name < bindparam("before"))
    .order_by(_c.name)
    .limit(bindparam("limit"))
)
_DELETE = Query(delete(documents).where(_c.name == bindparam("name")).returning(_c.name))


async def named(db: Connection, names: list[str]) -> list[Row]:
    return await db.fetch(_NAMED, names=names)


async def sizes(db: Connection, prefix: str, after: str, limit: int) -> list[Row]:
    """Names and sizes, in order."""
    # No name holds the last code point, which is not printable.
    return await db.fetch(_SIZES, prefix=prefix, after=after, before=prefix + "\U0010ffff", limit=limit)


async def put(db: Database, name: str, data: bytes, only_new: bool) -> bool:
    """Returns whether it was stored."""
    async with db.transaction() as tx:
        if only_new:
            return bool(await tx.fetch(_ADD, name=name, stored_at=db.now(), data=data))
        await tx.write_all((_SAVE, [(name, db.now(), data)]))
    return True


async def drop(db: Connection, name: str) -> bool:
    return bool(await db.fetch(_DELETE, name=name))
