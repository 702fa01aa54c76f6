"""What the two engines have in common.

Queries are written in SQLAlchemy Core, compiled once, and run straight on the driver.
An engine that cannot be reached raises `Unavailable`; then a write's outcome is unknown.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal

from sqlalchemy import (
    Boolean,
    ColumnElement,
    Dialect,
    FromClause,
    Table,
    Text,
    bindparam,
    insert,
    literal_column,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.elements import ClauseElement, ColumnClause
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import NullType

from headrace_store.bulk import Batch, Owned, Rows

Row = tuple[Any, ...]
Switches = Literal["read", "move"] | None


class Query:
    def __init__(self, statement: ClauseElement, prepare: bool = True) -> None:
        """Without `prepare`, it is planned each time, for the sizes that the tables have then."""
        self._statement, self.prepare = statement, prepare
        self._compiled: dict[str, tuple[str, list[tuple[str, Any]]]] = {}

    def bind(self, dialect: Dialect, given: dict[str, Any]) -> tuple[str, list[Any]]:
        """The SQL and its positional arguments."""
        if dialect.name not in self._compiled:
            compiled = self._statement.compile(dialect=dialect)
            assert isinstance(compiled, SQLCompiler)
            names = compiled.positiontup or []
            self._compiled[dialect.name] = (
                str(compiled),
                [(name, compiled.binds[name].value) for name in names],
            )
        sql, slots = self._compiled[dialect.name]
        return sql, [given.get(name, default) for name, default in slots]


class OneOf(FunctionElement[bool]):
    """`column IN (a list of text)`, as one parameter, so that the SQL is the same for any length."""

    type = Boolean()
    inherit_cache = False

    def __init__(self, column: ColumnElement[Any], name: str, values: Sequence[str] = ()) -> None:
        super().__init__(column, bindparam(name, list(values), type_=NullType()))


@compiles(OneOf, "postgresql")
def _one_of_array(element: OneOf, compiler: SQLCompiler, **options: Any) -> str:
    return "({} = ANY({}::text[]))".format(*(compiler.process(part, **options) for part in element.clauses))


@compiles(OneOf, "sqlite")
def _one_of_json(element: OneOf, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


def one_of(given: ColumnElement[Any], name: str, values: Sequence[str] = ()) -> ColumnElement[bool]:
    # As a comparison, it is not given the "= 1" that would hide it from SQLite's indexes.
    return OneOf(given, name, values).as_comparison(1, 2)


class _Probe(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = False


@compiles(_Probe)
def _probe(element: _Probe, compiler: SQLCompiler, **options: Any) -> str:
    shape = "{} = {}" if compiler.dialect.name == "sqlite" else "{} = ANY(ARRAY[{}])"
    return shape.format(*(compiler.process(part, **options) for part in element.clauses))


def probe(column: ColumnElement[Any], value: ColumnElement[Any]) -> ColumnElement[bool]:
    """`column = value`, for looking the column up in its index.

    PostgreSQL does not see an equality in it. So it cannot turn such a join round while a table is small, and
    ordering by the column holds it to that index.
    """
    return _Probe(column, value).as_comparison(1, 2)


def least(column: ColumnElement[Any], *conditions: ColumnElement[bool]) -> ColumnElement[Any]:
    """The first value in an index, or null. A min() or EXISTS that is planned on a small table reads all of it."""
    return select(column).where(*conditions).order_by(column).limit(literal_column("1")).scalar_subquery()


class _Each(FunctionElement[str]):
    inherit_cache = False


@compiles(_Each, "postgresql")
def _each_of_array(element: _Each, compiler: SQLCompiler, **options: Any) -> str:
    return f"unnest({compiler.process(element.clauses, **options)}::text[])"


@compiles(_Each, "sqlite")
def _each_of_json(element: _Each, compiler: SQLCompiler, **options: Any) -> str:
    return f"json_each({compiler.process(element.clauses, **options)})"


def each(name: str) -> FromClause:
    """A list of text as a table with the one column `value`."""
    # PostgreSQL names the column like the table.
    return _Each(bindparam(name, [], type_=NullType())).table_valued(
        ColumnClause("value", Text), name="value"
    )


class Commas(FunctionElement[str]):
    """Aggregates text, with commas between. SQLAlchemy's own construct cannot be compiled ahead of time."""

    inherit_cache = False


@compiles(Commas)
def _commas(element: Commas, compiler: SQLCompiler, **options: Any) -> str:
    name = "group_concat" if compiler.dialect.name == "sqlite" else "string_agg"
    return f"{name}({compiler.process(element.clauses, **options)}, ',')"


def insert_into(table: Table) -> Query:
    """Its arguments are named like the columns. Those left out are null."""
    return Query(insert(table).values({column: bindparam(column.name) for column in table.c}))


class Connection(ABC):
    @abstractmethod
    async def fetch(self, query: Query, /, **arguments: Any) -> list[Row]:
        """Run any statement, and return its rows if it has some."""

    @abstractmethod
    async def write(self, batch: Batch, last: bool = False) -> set[str]:
        """Write a batch, all or nothing. Returns the ids that its guard accepted.

        After the `last` write of a transaction it may be committed already, which saves a round trip.
        """

    async def write_all(self, *parts: tuple[Owned, Rows]) -> None:
        if any(rows for _, rows in parts):
            await self.write(Batch(None, (), parts))


class Database(Connection):
    """Its own `fetch` and `write` each commit by themselves."""

    where: str
    """Where it is, with no password."""
    outage: str | None = None
    """Why the last `ping` failed, if it did."""
    stopped_at: int | None = None
    """For tests: the time that `now` gives instead of the real one."""
    _clock_offset = 0

    @abstractmethod
    async def open(self) -> None:
        """Connect and check the schema, or raise `SetupError`."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def migrate(self) -> str | None:
        """Bring the schema up to date. Returns the revision that it had."""

    @abstractmethod
    def transaction(self, switches: Switches = None) -> AbstractAsyncContextManager[Connection]:
        """For statements that go by an index, and for writes.

        While one that may "move" switches is open, none that must "read" them is.
        """

    @abstractmethod
    def snapshot(self) -> AbstractAsyncContextManager[Connection]:
        """For reads that must agree with each other, or may be slow. They never hold up the rest."""

    @abstractmethod
    async def ping(self) -> None:
        """Set `outage`, and set the clock by the database's."""

    def now(self) -> int:
        """The database's time, in microseconds, so that all replicas agree on deadlines."""
        return self.stopped_at or time.time_ns() // 1000 + self._clock_offset
