"""A batch as one PostgreSQL statement: an array for each column, and a CTE for each table."""

import struct
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, count
from operator import itemgetter
from typing import Any, NamedTuple

import psycopg
from psycopg.adapt import AdaptersMap, PyFormat, Transformer
from psycopg.pq import Format
from psycopg.types.string import BytesBinaryDumper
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
# By default bytea goes through a wrapper in Python.
_ADAPTERS = AdaptersMap(psycopg.adapters)
_ADAPTERS.register_dumper(None, BytesBinaryDumper)


def _bigints(values: Sequence[int | None]) -> bytes:
    if None in values:
        return b"".join([_NULL if value is None else _BIGINT(8, value) for value in values])
    fields: list[int | None] = [8] * (2 * len(values))
    fields[1::2] = values
    return struct.pack(">" + "iq" * len(values), *fields)


def _booleans(values: Sequence[bool | None]) -> bytes:
    return b"".join([_NULL if value is None else _BOOLEAN(1, value) for value in values])


def _texts(values: Sequence[Any]) -> bytes:
    if None in values:
        return _byteas([None if value is None else value.encode() for value in values])
    return _byteas(list(map(str.encode, values)))


def _byteas(values: Sequence[Any]) -> bytes:
    if None in values:
        return b"".join([_NULL if value is None else _LENGTH(len(value)) + value for value in values])
    fields: list[Any] = [None] * (2 * len(values))
    fields[::2], fields[1::2] = map(_LENGTH, map(len, values)), values
    return b"".join(fields)


class _Type(NamedTuple):
    name: str
    oid: int
    pack: Callable[[Any], bytes]

    def array(self, values: Sequence[Any]) -> bytes:
        size = len(values)
        # Most columns of a batch have one value throughout.
        if size > 1 and values[0] == values[-1] and values.count(values[0]) == size:
            return _HEADER(1, 1, self.oid, size, 1) + self.pack(values[:1]) * size
        return _HEADER(1, 1, self.oid, size, 1) + self.pack(values)


TEXT = _Type("text", 25, _texts)
_TYPES: dict[type, _Type] = {
    BigInteger: _Type("int8", 20, _bigints),
    Boolean: _Type("bool", 16, _booleans),
    LargeBinary: _Type("bytea", 17, _byteas),
}


def _types(write: Write) -> list[_Type]:
    columns = write.table.c
    return [_TYPES.get(type(columns[name].type), TEXT) if name in columns else TEXT for name in write.columns]


def statement_of(batch: Batch) -> tuple[bytes, Sequence[Any]]:
    """The SQL, and its arguments in their binary form."""
    # Each CTE costs time even with no rows, so there is a statement for each set of tables.
    owned = filter(itemgetter(1), batch.owned)
    writes, tables = zip(*([(batch.guard, batch.rows), *owned] if batch.guard else owned), strict=True)
    # Setting up to read the arrays is much of the server's work for a batch of one.
    single = max(map(len, tables)) == 1
    statement = _statement(single, *writes)
    if single:
        arguments = statement.scalars(list(chain(*chain(*tables))))
    else:
        columns = chain(*(zip(*rows, strict=True) for rows in tables))
        arguments = list(map(_Type.array, statement.types, columns))
    if batch.catalog_revision is not None:
        return statement.sql, [*arguments, batch.catalog_revision.to_bytes(8, signed=True)]
    return statement.sql, arguments


class _Statement:
    def __init__(self, single: bool, *writes: Write) -> None:
        slots, guard = _Slots(single), writes[0] if isinstance(writes[0], InsertNew | Revise) else None
        self.types = [type for write in writes for type in _types(write)]
        first = _guard(guard, slots, len(self.types) + 1) if guard else "SELECT NULL AS id WHERE false"
        parts = [f"accepted AS ({first})"] + [
            f"part{place} AS ({_owned(write, slots, bool(guard))})"
            for place, write in enumerate(writes)
            if isinstance(write, Owned)
        ]
        self.sql = f"WITH {', '.join(parts)} SELECT id FROM accepted".encode()
        self._formats = [PyFormat.BINARY] * len(self.types)
        self._transformer = Transformer(_ADAPTERS)
        self._transformer.set_dumper_types([type.oid for type in self.types], Format.BINARY)

    def scalars(self, values: list[Any]) -> Sequence[Any]:
        return self._transformer.dump_sequence(values, self._formats)


_statement = cache(_Statement)


class _Slots:
    """Numbers a statement's arguments."""

    def __init__(self, single: bool) -> None:
        self.single, self._numbers = single, count(1)

    def given(self, write: Write) -> str:
        # In a select list, unnest does not first copy each array to a store of its own.
        shape = "${}::{}" if self.single else "unnest(${}::{}[])"
        slots = ", ".join(shape.format(next(self._numbers), type.name) for type in _types(write))
        return f"(SELECT {slots}) AS given({', '.join(write.columns)})"


def _guard(guard: InsertNew | Revise, slots: _Slots, last_slot: int) -> str:
    table = guard.table.name
    if isinstance(guard, InsertNew):
        revision = f"(SELECT headrace_catalog_revision({SWITCH_LOCK})) = ${last_slot}::int8"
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
