"""A batch as one PostgreSQL statement: an array for each column, and a CTE for each table."""

import struct
from collections.abc import Callable, Sequence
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


def _bigints(values: Sequence[int | None]) -> bytes:
    if None in values:
        return b"".join([_NULL if value is None else _BIGINT(8, value) for value in values])
    fields: list[int | None] = [8] * (2 * len(values))
    fields[1::2] = values
    return struct.pack(">" + "iq" * len(values), *fields)


def _booleans(values: Sequence[bool | None]) -> bytes:
    return b"".join([_NULL if value is None else _BOOLEAN(1, value) for value in values])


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
    scalar: Callable[[Any], bytes]

    def array(self, values: Sequence[Any]) -> bytes:
        size = len(values)
        # Most columns of a batch have one value throughout.
        if size > 1 and values[0] == values[-1] and values.count(values[0]) == size:
            return _HEADER(1, 1, self.oid, size, 1) + self.pack(values[:1]) * size
        return _HEADER(1, 1, self.oid, size, 1) + self.pack(values)


TEXT = _Type("text", 25, _texts, str.encode)
_TYPES: dict[type, _Type] = {
    BigInteger: _Type("int8", 20, _bigints, struct.Struct(">q").pack),
    Boolean: _Type("bool", 16, _booleans, struct.Struct("?").pack),
    LargeBinary: _Type("bytea", 17, _byteas, bytes),
}


@cache
def _types(write: Write) -> list[_Type]:
    columns = write.table.c
    return [_TYPES.get(type(columns[name].type), TEXT) if name in columns else TEXT for name in write.columns]


def statement_of(batch: Batch) -> tuple[bytes, list[bytes | None]]:
    """The SQL, and its arguments in their binary form."""
    # Each CTE costs time even with no rows, so there is a statement for each set of tables.
    owned = [part for part in batch.owned if part[1]]
    parts = [(batch.guard, batch.rows), *owned] if batch.guard else owned
    arguments: list[bytes | None] = []
    if batch.catalog_revision is not None:
        arguments.append(_TYPES[BigInteger].scalar(batch.catalog_revision))
    # Setting up to read the arrays is much of the server's work for a batch of one.
    single = all(len(rows) == 1 for _, rows in parts)
    for write, rows in parts:
        if single:
            arguments += [
                None if value is None else type.scalar(value)
                for type, value in zip(_types(write), rows[0], strict=True)
            ]
        else:
            arguments += map(_Type.array, _types(write), zip(*rows, strict=True))
    return _sql(single, batch.guard, *(write for write, _ in owned)), arguments


@cache
def _sql(single: bool, guard: InsertNew | Revise | None, *owned: Owned) -> bytes:
    slots = _Slots(single)
    parts = [f"accepted AS ({_guard(guard, slots) if guard else 'SELECT NULL AS id WHERE false'})"]
    parts += [f"part{place} AS ({_owned(write, slots, bool(guard))})" for place, write in enumerate(owned)]
    return f"WITH {', '.join(parts)} SELECT id FROM accepted".encode()


class _Slots:
    """Numbers a statement's arguments."""

    def __init__(self, single: bool) -> None:
        self.single, self._numbers = single, count(1)

    def next(self, type: str) -> str:
        return f"${next(self._numbers)}::{type}"

    def given(self, write: Write) -> str:
        slots = ", ".join(self.next(name if self.single else f"{name}[]") for name, *_ in _types(write))
        rows = f"(SELECT {slots})" if self.single else f"unnest({slots})"
        return f"{rows} AS given({', '.join(write.columns)})"


def _guard(guard: InsertNew | Revise, slots: _Slots) -> str:
    table = guard.table.name
    if isinstance(guard, InsertNew):
        revision = f"(SELECT headrace_catalog_revision({SWITCH_LOCK})) = {slots.next('int8')}"
        return (
            f"INSERT INTO {table} ({', '.join(guard.columns)}) SELECT * FROM {slots.given(guard)} "
            f"WHERE {revision} ON CONFLICT ({', '.join(guard.unique)}) DO NOTHING RETURNING id"
        )
    # Skipping locked rows means that no scheduler ever waits for another, so none can deadlock.
    changes = ", ".join(f"{name} = locked.{name}" for name in guard.columns[2:])
    return (
        f"WITH locked AS MATERIALIZED (SELECT given.*, place FROM {slots.given(guard)}, LATERAL ("
        f"SELECT ctid AS place FROM {table} WHERE id = given.id AND revision = given.revision "
        "FOR UPDATE SKIP LOCKED) AS hit) "
        f"UPDATE {table} SET revision = locked.revision + 1, {changes} FROM locked "
        f"WHERE {table}.ctid = locked.place RETURNING {table}.id"
    )


def _owned(write: Owned, slots: _Slots, guarded: bool) -> str:
    table, given = write.table.name, slots.given(write)
    # IS TRUE keeps this a hashed subplan. As a join it could become a loop within a loop.
    among = "=" if slots.single else "IN"
    owner_accepted = (
        f"(given.{write.columns[0]} {among} (SELECT id FROM accepted)) IS TRUE" if guarded else "true"
    )
    if isinstance(write, Delete):
        same = " AND ".join(f"{table}.{name} = given.{name}" for name in write.stored)
        # A join that is planned just after a queue was vacuumed empty reads all of it, however it grows.
        places = f"SELECT (SELECT ctid FROM {table} WHERE {same}) FROM {given} WHERE {owner_accepted}"
        return f"DELETE FROM {table} WHERE ctid = ANY(ARRAY({places}))"
    columns = ", ".join(write.stored)
    return f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {given} WHERE {owner_accepted}{write.on_conflict}"
