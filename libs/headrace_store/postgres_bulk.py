"""A batch as one PostgreSQL statement: an array for each column, and a CTE for each table."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Boolean, LargeBinary

from headrace_store.bulk import Batch, Delete, InsertNew, Owned, Revise, Write

# An advisory lock, because its waiters are served in turn; a row lock lets sharers starve a switch.
SWITCH_LOCK = 0x6865616472616365

# psycopg dumps a list in Python, an element at a time, which would cost more than the rest of a
# commit. These write the binary form of a one-dimensional array instead.
_HEADER = struct.Struct(">iiiii").pack
_LENGTH = struct.Struct(">i").pack
_BIGINT = struct.Struct(">iq").pack
_BOOLEAN = struct.Struct(">i?").pack
_NULL = _LENGTH(-1)


class Array:
    __slots__ = ("data",)

    def __init__(self, data: bytes) -> None:
        self.data = data


def _bigints(values: Sequence[int | None]) -> bytes:
    if None in values:
        return b"".join([_NULL if value is None else _BIGINT(8, value) for value in values])
    fields: list[int | None] = [8] * (2 * len(values))
    fields[1::2] = values
    return struct.pack(">" + "iq" * len(values), *fields)


def _booleans(values: Sequence[bool]) -> bytes:
    return b"".join([_BOOLEAN(1, value) for value in values])


def _texts(values: Sequence[str | None]) -> bytes:
    return b"".join(
        [_NULL if value is None else _LENGTH(len(data := value.encode())) + data for value in values]
    )


def _byteas(values: Sequence[bytes | None]) -> bytes:
    parts: list[bytes] = []
    for value in values:
        parts += (_NULL,) if value is None else (_LENGTH(len(value)), value)
    return b"".join(parts)


class _Type(NamedTuple):
    name: str
    oid: int
    pack: Callable[[Any], bytes]

    def array(self, values: Sequence[Any]) -> Array:
        size = len(values)
        # Most columns of a batch have one value throughout.
        if size > 1 and values[0] == values[-1] and values.count(values[0]) == size:
            return Array(_HEADER(1, 1, self.oid, size, 1) + self.pack(values[:1]) * size)
        return Array(_HEADER(1, 1, self.oid, size, 1) + self.pack(values))


TEXT = _Type("text", 25, _texts)
_TYPES: dict[type, _Type] = {
    BigInteger: _Type("int8", 20, _bigints),
    Boolean: _Type("bool", 16, _booleans),
    LargeBinary: _Type("bytea", 17, _byteas),
}


@cache
def _types(write: Write) -> list[_Type]:
    columns = write.table.c
    return [_TYPES.get(type(columns[name].type), TEXT) if name in columns else TEXT for name in write.columns]


def statement_of(batch: Batch) -> tuple[bytes, list[Any]]:
    # Each CTE costs time even with no rows, so there is a statement for each set of tables.
    owned = [part for part in batch.owned if part[1]]
    arguments: list[Any] = [] if batch.catalog_revision is None else [batch.catalog_revision]
    for write, rows in ((batch.guard, batch.rows), *owned) if batch.guard else owned:
        arguments += map(_Type.array, _types(write), zip(*rows, strict=True))
    return _sql(batch.guard, *(write for write, _ in owned)), arguments


@cache
def _sql(guard: InsertNew | Revise | None, *owned: Owned) -> bytes:
    numbers = count(1)
    parts = [f"accepted AS ({_guard(guard, numbers) if guard else 'SELECT NULL AS id WHERE false'})"]
    parts += [f"part{place} AS ({_owned(write, numbers, bool(guard))})" for place, write in enumerate(owned)]
    return f"WITH {', '.join(parts)} SELECT id FROM accepted".encode()


def _given(write: Write, numbers: Iterator[int]) -> str:
    arrays = ", ".join(f"${next(numbers)}::{name}[]" for name, _, _ in _types(write))
    return f"unnest({arrays}) AS given({', '.join(write.columns)})"


def _guard(guard: InsertNew | Revise, numbers: Iterator[int]) -> str:
    table = guard.table.name
    if isinstance(guard, InsertNew):
        revision = f"(SELECT headrace_catalog_revision({SWITCH_LOCK})) = ${next(numbers)}"
        return (
            f"INSERT INTO {table} ({', '.join(guard.columns)}) SELECT * FROM {_given(guard, numbers)} "
            f"WHERE {revision} ON CONFLICT ({', '.join(guard.unique)}) DO NOTHING RETURNING id"
        )
    # Skipping locked rows means that no scheduler ever waits for another, so none can deadlock.
    changes = ", ".join(f"{name} = locked.{name}" for name in guard.columns[2:])
    return (
        f"WITH locked AS MATERIALIZED (SELECT given.*, place FROM {_given(guard, numbers)}, LATERAL ("
        f"SELECT ctid AS place FROM {table} WHERE id = given.id AND revision = given.revision "
        "FOR UPDATE SKIP LOCKED) AS hit) "
        f"UPDATE {table} SET revision = locked.revision + 1, {changes} FROM locked "
        f"WHERE {table}.ctid = locked.place RETURNING {table}.id"
    )


def _owned(write: Owned, numbers: Iterator[int], guarded: bool) -> str:
    table, given = write.table.name, _given(write, numbers)
    # IS TRUE keeps this a hashed subplan. As a join it could become a loop within a loop.
    owner_accepted = f"(given.{write.columns[0]} IN (SELECT id FROM accepted)) IS TRUE" if guarded else "true"
    if isinstance(write, Delete):
        same = " AND ".join(f"{table}.{name} = given.{name}" for name in write.stored)
        # A join that is planned just after a queue was vacuumed empty reads all of it, however it grows.
        places = f"SELECT (SELECT ctid FROM {table} WHERE {same}) FROM {given} WHERE {owner_accepted}"
        return f"DELETE FROM {table} WHERE ctid = ANY(ARRAY({places}))"
    columns = ", ".join(write.stored)
    return f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {given} WHERE {owner_accepted}{write.on_conflict}"
