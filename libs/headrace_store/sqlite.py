"""The SQLite engine, for one process. It syncs each commit to disk, like PostgreSQL."""

import asyncio
import fcntl
import json
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, NullPool, create_engine, text
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError

from headrace.errors import SetupError, Unavailable
from headrace_store import schema
from headrace_store.bulk import Batch, Delete, InsertNew, Owned, Revise, Write
from headrace_store.database import Connection, Database, Query, Row, Switches

_DIALECT = sqlite.dialect()
_REVISION = "SELECT revision FROM catalog"
_HAS_SCHEMA = Query(text("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'"))
_T = TypeVar("_T")
# The driver calls a mistake in a statement operational too.
_OUTAGES = {
    getattr(sqlite3, f"SQLITE_{name}")
    for name in ("BUSY", "LOCKED", "READONLY", "IOERR", "FULL", "CANTOPEN", "PROTOCOL", "PERM")
}
# Long enough for every service to ping.
_OUTAGE_SECONDS = 2


class _Connection(Connection):
    """A connection with a thread of its own, so that the loop never waits for the disk."""

    def __init__(self, path: Path, on_outage: Callable[[str], None], mode: str = "rwc") -> None:
        self._on_outage = on_outage
        self._sqlite = sqlite3.connect(
            f"{path.absolute().as_uri()}?mode={mode}", isolation_level=None, check_same_thread=False, uri=True
        )
        if mode != "ro":
            self._sqlite.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
            )
        self._thread = ThreadPoolExecutor(1, "headrace-sqlite")
        self.turn = asyncio.Lock()

    def close(self) -> None:
        self._thread.shutdown()
        self._sqlite.close()

    async def fetch(self, query: Query, /, **arguments: Any) -> list[Row]:
        sql, values = query.bind(_DIALECT, arguments)
        values = [json.dumps(value) if type(value) is list else value for value in values]
        return await self._run(lambda: self._sqlite.execute(sql, values).fetchall())

    async def write(self, batch: Batch, last: bool = False) -> set[str]:
        return await self._run(lambda: self._write(batch))

    @asynccontextmanager
    async def transaction(self, begin: str) -> AsyncIterator[Connection]:
        async with self.turn:
            try:
                await self._run(lambda: self._sqlite.execute(begin))
                yield self
                await self._run(self._sqlite.commit)
            except BaseException:
                # The thread runs this before anything that the next holder asks of it.
                self._thread.submit(self._sqlite.rollback)
                raise

    async def _run(self, work: Callable[[], _T]) -> _T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in _OUTAGES:
                raise
            self._on_outage(outage := f"the database is unavailable ({error}); try again shortly")
            raise Unavailable(outage) from error

    def _write(self, batch: Batch) -> set[str]:
        if not self._sqlite.in_transaction:
            with self._sqlite:
                self._sqlite.execute("BEGIN IMMEDIATE")
                return self._write(batch)
        guard, execute = batch.guard, self._sqlite.execute
        if isinstance(guard, InsertNew) and execute(_REVISION).fetchall() != [(batch.catalog_revision,)]:
            return set()
        accepted = {row[0] for row in batch.rows if guard and execute(_sql(guard), row).rowcount}
        for write, rows in batch.owned:
            if rows:
                self._sqlite.executemany(
                    _sql(write), [row for row in rows if row[0] in accepted] if guard else rows
                )
        return accepted


@cache
def _sql(write: Write) -> str:
    table = write.table.name
    slots = {name: f"?{write.columns.index(name) + 1}" for name in write.stored}
    pairs = [f"{name} = {slot}" for name, slot in slots.items()]
    if isinstance(write, Revise):
        return f"UPDATE {table} SET revision = ?2 + 1, {', '.join(pairs[2:])} WHERE id = ?1 AND revision = ?2"
    if isinstance(write, Delete):
        return f"DELETE FROM {table} WHERE {' AND '.join(pairs)}"
    insert = f"INSERT INTO {table} ({', '.join(slots)}) VALUES ({', '.join(slots.values())})"
    if isinstance(write, InsertNew):
        return f"{insert} ON CONFLICT ({', '.join(write.unique)}) DO NOTHING"
    assert isinstance(write, Owned)
    return insert + write.on_conflict


class Sqlite(Database):
    """A database in a folder, which is made and migrated on opening."""

    def __init__(self, folder: Path, read_only: bool = False) -> None:
        """`read_only` takes it as it is, even while another process uses it."""
        self.where, self._read_only = str(folder), read_only
        self._path = folder / "headrace.db"
        self._open = ExitStack()
        self._outage_until = 0.0

    async def open(self) -> None:
        await (self._open_to_read() if self._read_only else self._open_to_write())

    async def _open_to_read(self) -> None:
        try:
            self._writer = self._reader = _Connection(self._path, self._note_outage, "ro")
            self._open.callback(self._reader.close)
            if not await self._is_current():
                raise SetupError(f"the data in {self.where} needs migrating; start `headrace dev` on it once")
        except (sqlite3.Error, Unavailable) as error:
            raise SetupError(
                f"cannot read {self._path} ({error.__cause__ or error}); give the folder of `headrace dev` with --data"
            ) from None

    async def _open_to_write(self) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = self._open.enter_context(self._path.with_name("lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._writer = _Connection(self._path, self._note_outage)
            self._open.callback(self._writer.close)
            if not await self._is_current():
                self.migrate()
            self._reader = _Connection(self._path, self._note_outage)
            self._open.callback(self._reader.close)
        except BlockingIOError:
            raise SetupError(
                f"another process is using the data in {self.where}; stop it, or give another folder with --data"
            ) from None
        except (OSError, sqlite3.Error, DBAPIError) as error:
            raise SetupError(
                f"cannot keep data in {self.where} ({getattr(error, 'orig', error)}); give another folder with --data"
            ) from None

    async def _is_current(self) -> bool:
        """Asked first, since Alembic takes a while even to find nothing to do."""
        if not await self._writer.fetch(_HAS_SCHEMA):
            return False
        return any(
            schema.is_current(found, self.where)
            for (found,) in await self._writer.fetch(schema.STORED_REVISION)
        )

    async def close(self) -> None:
        self._open.close()

    def migrate(self) -> str | None:
        engine = create_engine(URL.create("sqlite", database=str(self._path)), poolclass=NullPool)
        return schema.migrate(engine, self.where)

    async def ping(self) -> None:
        """It shares this process and its clock. No read tells of a full disk, so it goes by recent failures."""
        if time.monotonic() > self._outage_until:
            self.outage = None

    def _note_outage(self, outage: str) -> None:
        self.outage, self._outage_until = outage, time.monotonic() + _OUTAGE_SECONDS

    async def fetch(self, query: Query, /, **arguments: Any) -> list[Row]:
        async with self._writer.turn:
            return await self._writer.fetch(query, **arguments)

    async def write(self, batch: Batch, last: bool = False) -> set[str]:
        async with self._writer.turn:
            return await self._writer.write(batch)

    def transaction(self, switches: Switches = None) -> AbstractAsyncContextManager[Connection]:
        return self._writer.transaction("BEGIN IMMEDIATE")

    def snapshot(self) -> AbstractAsyncContextManager[Connection]:
        return self._reader.transaction("BEGIN")
