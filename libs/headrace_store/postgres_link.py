"""Connections to PostgreSQL that send several statements in one round trip.

They use psycopg's own wrapper of libpq, in pipeline mode. Its cursors and its pool cost ten times the
CPU of that for each statement, which was a fifth of a run's latency.
"""

import asyncio
import math
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from operator import attrgetter
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer

from headrace_store.database import Row

_MOST_PREPARED = 200
_WAIT_SECONDS = 3
_LOOKS_A_SECOND = 10
_SYNC, _ERROR, _ROWS = pq.ExecStatus.PIPELINE_SYNC, pq.ExecStatus.FATAL_ERROR, pq.ExecStatus.TUPLES_OK
_STATUS = attrgetter("command_status")
_BINARY = pq.Format.BINARY


class Link:
    def __init__(self, connection: psycopg.AsyncConnection[Row]) -> None:
        self._connection, self._pq = connection, connection.pgconn
        self._transformer = Transformer(connection)
        self._prepared: dict[tuple[bytes, Any], bytes] = {}
        self._results: list[pq.abc.PGresult] = []
        self._done: asyncio.Future[None] | None = None
        self._watching = False
        self._patience, self._looks = math.inf, 0
        self.on_close: Callable[[psycopg.Error], None] | None = None
        self._loop = asyncio.get_running_loop()
        self.broken: psycopg.Error | None = None
        self._pq.enter_pipeline_mode()
        # A copy, since libpq closes its own at an error. Idle links are read too, so a dead one is known at once.
        self._socket = os.dup(self._pq.socket)
        self._loop.add_reader(self._socket, self._read)

    @property
    def worn(self) -> bool:
        return len(self._prepared) > _MOST_PREPARED

    def send(
        self, sql: bytes, values: Sequence[Any] = (), prepare: bool = False, binary: bool = False
    ) -> None:
        """Queue a statement for the next `run`. With `binary`, the values are packed, and the SQL gives their types."""
        if self._done is not None:
            # It would be given the other's answer, and a COMMIT would seem done before it was.
            self.close(psycopg.ProgrammingError("a statement was sent before the last one ended"))
        if self.broken:
            raise self.broken
        data, types, formats = values, None, [_BINARY] * len(values)
        if values and not binary:
            data = self._transformer.dump_sequence(values, [PyFormat.AUTO] * len(values))
            types, formats = self._transformer.types, self._transformer.formats or []
        try:
            if not prepare:
                self._pq.send_query_params(sql, data, types, formats, _BINARY)
                return
            if (name := self._prepared.get((sql, types))) is None:
                # Behind a pooler that mixes sessions up, a counted name could run another link's statement.
                name = self._prepared[sql, types] = sha256(b"%b%a" % (sql, types)).hexdigest()[:24].encode()
                self._pq.send_prepare(name, sql, types)
            self._pq.send_query_prepared(name, data, formats, _BINARY)
        except psycopg.Error as error:
            self.close(error)
            raise

    async def run(self, of: int = -1) -> list[Row]:
        """Run what was queued, and return the rows of one statement, counted from the end."""
        await self._round_trip(math.inf)
        if self.broken:
            raise self.broken
        results, self._results = self._results, []
        # Preparing a statement has a result too, with no status.
        if (result := list(filter(_STATUS, results))[of]).status != _ROWS:
            return []
        self._transformer.set_pgresult(result)
        rows = self._transformer.load_rows(0, result.ntuples, tuple)
        self._transformer.set_pgresult(None)
        return rows

    async def echo(self, *settings: bytes, patience: float = math.inf) -> None:
        """A round trip for the link's own sake. It is closed if the server is silent for `patience` seconds."""
        if self.broken:
            raise self.broken
        for setting in settings:
            self._pq.send_query_params(setting, None)
        await self._round_trip(patience)
        if self.broken:
            raise self.broken

    async def interrupt(self) -> None:
        """Have the server stop the statement that was given up, unless it ends in a moment."""
        if self._done is None:
            return
        self._done = done = self._loop.create_future()
        await asyncio.wait([done], timeout=0.1)
        if done.done():
            return
        try:
            # A request that comes between two statements is ignored.
            while not done.done():
                await self._connection.cancel_safe(timeout=_WAIT_SECONDS)
                await asyncio.wait([done], timeout=0.5)
        finally:
            # One that comes late would stop the next user's statement.
            self.close()

    async def roll_back(self) -> None:
        """After its user was cancelled or raised."""
        if self._done is not None and not self.broken:
            self._done = self._loop.create_future()
            await self._done
        if self._pq.transaction_status != pq.TransactionStatus.IDLE:
            self.send(b"ROLLBACK")
            await self.run()

    def close(self, why: psycopg.Error | None = None) -> None:
        if self.broken is None:
            self.broken = why or psycopg.InterfaceError("the connection is closed")
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
            os.close(self._socket)
            self._pq.finish()
            if self.on_close:
                self.on_close(self.broken)
        self._wake()

    def _round_trip(self, patience: float) -> asyncio.Future[None]:
        self._results, self._patience, self._looks = [], patience, 0
        self._done = done = self._loop.create_future()
        self._write(sync=True)
        if not self._watching:
            self._watching = True
            self._loop.call_later(1 / _LOOKS_A_SECOND, self._read_unasked)
        return done

    def _write(self, sync: bool = False) -> None:
        try:
            if sync:
                self._pq.pipeline_sync()
            if self._pq.flush():
                self._loop.add_writer(self._socket, self._write)
            elif not sync:
                self._loop.remove_writer(self._socket)
        except psycopg.Error as error:
            self.close(error)

    def _read(self) -> None:
        if self.broken:
            return
        try:
            self._pq.consume_input()
            ends = 0
            # The results of each statement end with None. Two in a row mean that nothing more is due.
            while self._done is not None and ends < 2 and not self._pq.is_busy():
                if (result := self._pq.get_result()) is None:
                    ends += 1
                elif result.status == _SYNC:
                    # Here and not in `run`, whose user may have been cancelled.
                    for result in self._results:
                        if result.status == _ERROR:
                            # Later statements were not prepared. The link is given up, so no matter which.
                            raise psycopg.errors.error_from_result(result)
                    self._wake()
                else:
                    ends = 0
                    self._results.append(result)
        except psycopg.Error as error:
            self.close(error)

    def _read_unasked(self) -> None:
        """The loop does not tell of bytes that TLS holds back, and uvloop tells of a reset only once."""
        self._read()
        # Counted and not timed, so that this process's own stall is not taken for the server's.
        self._looks += 1
        if self._done is not None and self._looks > self._patience * _LOOKS_A_SECOND:
            self.close(psycopg.OperationalError(f"it has not answered for {self._patience}s"))
        self._watching = self._done is not None
        if self._watching:
            self._loop.call_later(1 / _LOOKS_A_SECOND, self._read_unasked)

    def _wake(self) -> None:
        done, self._done = self._done, None
        if done is not None and not done.done():
            done.set_result(None)


class Links:
    """A pool. The link that was used last is used next, so a quiet service keeps one server process warm."""

    def __init__(self, connect: Callable[[], Awaitable[Link]], most: int, reads_only: bool = False) -> None:
        """Only reads are interrupted. A commit that is, while it waits for a standby, is seen before it is safe."""
        self._connect, self._room, self._reads_only = connect, asyncio.Semaphore(most), reads_only
        self._idle: list[Link] = []
        self._mending: set[asyncio.Task[None]] = set()
        self._closed = False

    async def take(self) -> Link:
        if self._room.locked():
            try:
                await asyncio.wait_for(self._room.acquire(), _WAIT_SECONDS)
            except TimeoutError:
                raise psycopg.OperationalError(f"no connection was free within {_WAIT_SECONDS}s") from None
        else:
            await self._room.acquire()
        while self._idle:
            if not (link := self._idle.pop()).broken:
                return link
        try:
            return await self._connect()
        except BaseException:
            self._room.release()
            raise

    def give(self, link: Link) -> None:
        if link.worn or self._closed:
            link.close()
        self._idle.append(link)
        self._room.release()

    def give_after_failure(self, link: Link) -> None:
        """It keeps its place until the server is done, so callers who give up cannot pile up statements there."""

        async def mend() -> None:
            try:
                with suppress(psycopg.Error):
                    if self._reads_only:
                        await link.interrupt()
                    await link.roll_back()
            except BaseException:
                link.close()
                raise
            finally:
                self.give(link)

        self._mending.add(task := asyncio.create_task(mend()))
        task.add_done_callback(self._mending.discard)

    async def close(self) -> None:
        self._closed = True
        await asyncio.sleep(0)
        for task in self._mending:
            task.cancel()
        await asyncio.gather(*self._mending, return_exceptions=True)
        for link in self._idle:
            link.close()
