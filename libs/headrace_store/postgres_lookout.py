"""Tells a PostgreSQL that has gone silent from one that is slow.

Keepalives cannot: a proxy or a frozen server answers them. Nor can a deadline on statements, since some
rightly take long. So one link does nothing but ask for an echo. Every other link is opened after it and is
closed with it, so none that was stranded at the same moment outlives it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from weakref import WeakSet

import psycopg

from headrace_store.postgres_link import Link

_BETWEEN_ECHOES = 0.5
_PATIENCE = 3


class Lookout:
    def __init__(self, connect: Callable[[], Awaitable[Link]]) -> None:
        self._connect = connect
        self._own: asyncio.Future[Link] | None = None
        self._watches: set[asyncio.Task[None]] = set()
        self._others: WeakSet[Link] = WeakSet()
        self._closed = False

    async def new_link(self) -> Link:
        if self._closed:
            return await self._connect()
        if self._own is None:
            self._own = asyncio.get_running_loop().create_future()
            self._watches.add(watch := asyncio.create_task(self._watch(self._own)))
            watch.add_done_callback(self._watches.discard)
        own = await asyncio.shield(self._own)
        link = await self._connect()
        if own.broken and not self._closed:
            link.close()
            raise own.broken
        self._others.add(link)
        return link

    async def close(self) -> None:
        self._closed = True
        self._refuse(psycopg.InterfaceError("the connection is closed"))
        for watch in self._watches:
            watch.cancel()
        await asyncio.gather(*self._watches, return_exceptions=True)

    async def _watch(self, own: asyncio.Future[Link]) -> None:
        try:
            own.set_result(link := await self._connect())
            link.on_close = self._lost
            try:
                while True:
                    await asyncio.sleep(_BETWEEN_ECHOES)
                    await link.echo(patience=_PATIENCE)
            finally:
                link.close()
        except Exception as error:
            if not own.done():
                self._refuse(error)

    def _refuse(self, why: Exception) -> None:
        own, self._own = self._own, None
        if own and not own.done():
            own.set_exception(why)
            # Those who asked may all have given up, and asyncio logs an error that nobody took.
            own.exception()

    def _lost(self, why: psycopg.Error) -> None:
        self._own = None
        if not self._closed:
            for link in list(self._others):
                link.close(why)
