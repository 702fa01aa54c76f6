"""A batch of writes across tables, described once for both engines.

A batch has one guard, which accepts or refuses each of its rows by id. Every other row names an
owner, and is written only if the guard accepted that owner. With no guard, all are written.
Rows are tuples in the order of `columns`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct
from sqlalchemy import Table

Rows = Sequence[tuple[Any, ...]]


@dataclass(frozen=True, eq=False)
class Write:
    table: Table
    columns: tuple[str, ...]

    @property
    def stored(self) -> list[str]:
        """An owner need not be a column of the table."""
        return [name for name in self.columns if name in self.table.c]

    @property
    def key(self) -> list[str]:
        return [column.name for column in self.table.primary_key]


@dataclass(frozen=True, eq=False)
class InsertNew(Write):
    """A guard: accepts rows that repeat no `unique` key, provided the catalog is at `Batch.catalog_revision`.

    It shares the switch lock, so no switch moves between that check and the commit.
    """

    unique: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Revise(Write):
    """A guard: updates rows that still have the given revision and that nobody else has locked.

    The first two columns are id and revision.
    """


@dataclass(frozen=True, eq=False)
class Owned(Write):
    """The first column is the owner."""

    @property
    def on_conflict(self) -> str:
        return ""


class Insert(Owned):
    pass


class Upsert(Owned):
    @property
    def on_conflict(self) -> str:
        changes = ", ".join(f"{name} = excluded.{name}" for name in self.stored if name not in self.key)
        return f" ON CONFLICT ({', '.join(self.key)}) DO UPDATE SET {changes}"


class Delete(Owned):
    pass


class Batch(Struct):
    guard: InsertNew | Revise | None
    rows: Rows
    owned: Sequence[tuple[Owned, Rows]]
    catalog_revision: int | None = None
