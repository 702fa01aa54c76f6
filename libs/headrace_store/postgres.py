"""The PostgreSQL engine."""

import time
from collections.abc import Awaitable, Sequence
from contextlib import AbstractAsyncContextManager, closing
from functools import partial
from itertools import chain
from typing import Any, Self

import psycopg
from psycopg.adapt import AdaptersMap, Dumper
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format
from psycopg.types.numeric import Int8BinaryDumper
from sqlalchemy import BigInteger, NullPool, cast, create_engine, extract, func, select
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.exc import DBAPIError

from headrace.errors import SetupError, Unavailable
from headrace_store import schema
from headrace_store.bulk import Batch
from headrace_store.database import Connection, Database, Query, Row, Switches
from headrace_store.postgres_bulk import SWITCH_LOCK, TEXT, statement_of
from headrace_store.postgres_link import Link, Links
from headrace_store.postgres_lookout import Lookout

_DIALECT = PGDialect_psycopg(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
_NOW = cast(extract("epoch", func.clock_timestamp()) * 1_000_000, BigInteger)
_PING = Query(select(_NOW, schema.REVISION.scalar_subquery()))
# A dead peer is noticed in about ten seconds. The URL can override each.
_CONNECTION_DEFAULTS = {
    "application_name": "headrace",
    "client_encoding": "utf8",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
# A prepared plan outlives the table size that it was made for, and a queue can go from empty to
# huge in a second. So prepared statements are held to their indexes.
_PLAN_BY_INDEX = (
    b"SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off; "
    b"SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off; SET jit = off"
)
# By default the server keeps a vanished host's locks and connection slots for two hours.
_NOTICE_DEAD_CLIENTS = (
    b"SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3; "
    b"SET tcp_user_timeout = 10000"
)
_BEGIN = b"BEGIN ISOLATION LEVEL READ COMMITTED"
# A frozen process must not keep its row locks.
_SET_UP = b"SELECT set_config('idle_in_transaction_session_timeout', '10s', true)"
_BEGINNINGS: dict[Switches, Sequence[bytes]] = {
    None: (_BEGIN, _SET_UP),
    "read": (_BEGIN, _SET_UP + b", pg_advisory_xact_lock_shared(%d)" % SWITCH_LOCK),
    "move": (_BEGIN, _SET_UP + b", pg_advisory_xact_lock(%d)" % SWITCH_LOCK),
}
_BEGIN_SNAPSHOT = (
    b"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    # A snapshot that a frozen process kept would stop every vacuum.
    b"SELECT set_config('jit', 'off', true), set_config('idle_in_transaction_session_timeout', '1min', true)",
)
_OUTAGES = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,
)
# The driver counts this class of errors as operational, but the same statement would fail for ever.
_PAST_A_LIMIT = "54"
_SESSION_NOT_KEPT = (psycopg.errors.DuplicatePreparedStatement, psycopg.errors.InvalidSqlStatementName)


class _TextsDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: list[str]) -> bytes:
        return TEXT.array(obj)


_ADAPTERS = AdaptersMap(psycopg.adapters)
_ADAPTERS.register_dumper(list, _TextsDumper)
# By default an integer's type follows its size, and each mix of types is prepared anew.
_ADAPTERS.register_dumper(int, Int8BinaryDumper)


class _Connection(Connection):
    """Borrows a link. A transaction begins in the same round trip as its first statement."""

    def __init__(self, links: Links, prepare: bool, beginning: Sequence[bytes] = ()) -> None:
        self._links, self._prepare, self._beginning = links, prepare, beginning
        self._open = False

    async def __aenter__(self) -> Self:
        try:
            self._link = await self._links.take()
        except psycopg.Error as error:
            _raise_if_outage(error)
            raise
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is not None:
            return self._fail(error)
        if self._open:
            try:
                await self._commit()
            except BaseException as failed:
                self._fail(failed)
                raise
        return self._links.give(self._link)

    def _fail(self, error: BaseException) -> None:
        self._links.give_after_failure(self._link)
        _raise_if_outage(error)

    async def fetch(self, query: Query, /, **arguments: Any) -> list[Row]:
        sql, values = query.bind(_DIALECT, arguments)
        self._send(sql.encode(), values, query.prepare)
        return await self._link.run()

    async def write(self, batch: Batch, last: bool = False) -> set[str]:
        self._send(*statement_of(batch), binary=True)
        return set(chain(*await (self._commit(-2) if last and self._open else self._link.run())))

    def _commit(self, of: int = -1) -> Awaitable[list[Row]]:
        self._open = False
        self._link.send(b"COMMIT", (), self._prepare)
        return self._link.run(of)

    def _send(self, sql: bytes, values: Sequence[Any], prepare: bool = True, binary: bool = False) -> None:
        for statement in self._beginning:
            self._link.send(statement, (), self._prepare)
            self._open = True
        self._beginning = ()
        self._link.send(sql, values, prepare and self._prepare, binary)


def _raise_if_outage(error: BaseException) -> None:
    if isinstance(error, _SESSION_NOT_KEPT):
        raise Unavailable(
            "the database does not keep prepared statements, as when PgBouncer is in transaction mode; "
            "set HEADRACE_PREPARED_STATEMENTS=false"
        ) from error
    if isinstance(error, _OUTAGES) and not (error.sqlstate or "").startswith(_PAST_A_LIMIT):
        raise Unavailable(f"the database is unavailable ({_first_line(error)}); try again shortly") from error


class Postgres(Database):
    """With `prepare` off, nothing is kept in a session, as PgBouncer's transaction mode needs."""

    def __init__(self, url: str, *, prepare: bool = True) -> None:
        try:
            given = conninfo_to_dict(url.replace("postgresql+psycopg://", "postgresql://", 1))
        except psycopg.Error:
            # The driver's message may quote the password.
            raise SetupError(
                "HEADRACE_DATABASE_URL is malformed; it should look like postgresql://USER:PASSWORD@HOST:5432/NAME"
            ) from None
        self.where = f"{given.get('host', 'localhost')}:{given.get('port', 5432)}/{given.get('dbname', '')}"
        self._options: dict[str, Any] = {**_CONNECTION_DEFAULTS, **given}
        self._prepare = prepare
        self._lookout = Lookout(self._connect)
        self._indexed = Links(partial(self._new_link, _PLAN_BY_INDEX), most=6)
        self._planned = Links(self._new_link, most=4, reads_only=True)

    async def _connect(self) -> Link:
        return Link(
            await psycopg.AsyncConnection.connect(autocommit=True, context=_ADAPTERS, **self._options)
        )

    async def _new_link(self, *settings: bytes) -> Link:
        link = await self._lookout.new_link()
        if self._prepare:
            try:
                await link.echo(*b";".join((_NOTICE_DEAD_CLIENTS, *settings)).split(b";"))
            except BaseException:
                link.close()
                raise
        return link

    async def open(self) -> None:
        try:
            with closing(await self._connect()) as first:
                await self._check(first)
        except psycopg.Error as error:
            raise self._unusable(error) from None
        await self.ping()

    async def _check(self, link: Link) -> None:
        link.send(b"SELECT current_setting('synchronous_commit')")
        if await link.run() == [("off",)]:
            raise SetupError(
                f"the database at {self.where} has synchronous_commit off, so a crash would lose "
                "acknowledged deliveries; run ALTER DATABASE ... SET synchronous_commit = on"
            )
        try:
            link.send(schema.STORED_REVISION.bind(_DIALECT, {})[0].encode())
            rows = await link.run()
        except psycopg.errors.UndefinedTable:
            rows = []
        if not schema.is_current(rows[0][0] if rows else None, self.where):
            raise SetupError(
                f"the schema of the database at {self.where} needs migrating; run `headrace migrate`"
            )

    async def close(self) -> None:
        await self._lookout.close()
        await self._indexed.close()
        await self._planned.close()

    def migrate(self) -> str | None:
        engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(prepare_threshold=None, **self._options),
            poolclass=NullPool,
        )
        try:
            return schema.migrate(engine, self.where)
        except DBAPIError as error:
            raise self._unusable(error.orig or error) from None

    async def ping(self) -> None:
        try:
            before = time.time_ns() // 1000
            [(theirs, revision)] = await self.fetch(_PING)
            after = time.time_ns() // 1000
        except Unavailable as error:
            self.outage = str(error)
            return
        schema.check_unmoved(revision, self.where)
        self.outage = None
        # The least correction that agrees with this reading, so that a slow answer moves nothing.
        self._clock_offset = min(max(self._clock_offset, theirs - after), theirs - before)

    async def fetch(self, query: Query, /, **arguments: Any) -> list[Row]:
        async with _Connection(self._indexed, self._prepare) as connection:
            return await connection.fetch(query, **arguments)

    async def write(self, batch: Batch, last: bool = False) -> set[str]:
        async with _Connection(self._indexed, self._prepare) as connection:
            return await connection.write(batch)

    def transaction(self, switches: Switches = None) -> AbstractAsyncContextManager[Connection]:
        return _Connection(self._indexed, self._prepare, _BEGINNINGS[switches])

    def snapshot(self) -> AbstractAsyncContextManager[Connection]:
        return _Connection(self._planned, False, _BEGIN_SNAPSHOT)

    def _unusable(self, error: BaseException) -> SetupError:
        return SetupError(
            f"cannot use the database at {self.where} ({_first_line(error)}); "
            "check that PostgreSQL is running and that HEADRACE_DATABASE_URL is right"
        )


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
