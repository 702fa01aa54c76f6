"""A TCP proxy on loopback that breaks connections on demand. It has a thread of its own."""

import asyncio
import socket
import struct
import threading
import time
from contextlib import suppress

from tests.harness.servers import free_port

_CHUNKS_ON_THE_WAY = 256


class _Pair:
    def __init__(self, client):
        self.writers = [client]
        self.stranded = False
        self.losing_answer = False

    def reset(self):
        for writer in self.writers:
            with suppress(OSError):
                linger = struct.pack("ii", 1, 0)
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            writer.transport.abort()


class Proxy:
    """Stands before the loopback port `to`. Each fault is in force when its call returns."""

    def __init__(self, to):
        self._to, self.port = to, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._pairs, self._cut, self._delay = set(), False, 0
        self._passing = asyncio.Event()
        self._passing.set()
        self.trap = None
        """Given each chunk from a client. It may return what to do there:

        "request" resets that connection, and "answer" does so when the reply comes.
        "hold" begins a black hole before the chunk, and "hold answer" just after it.
        """

    def __enter__(self):
        started = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(started)), daemon=True)
        self._thread.start()
        assert started.wait(30), "the proxy did not start"
        return self

    def __exit__(self, *_):
        self.cut()
        self._loop.call_soon_threadsafe(self._ending.set)
        self._thread.join()

    def before(self, url):
        """The same URL or address, by way of this proxy."""
        return url.replace(f"127.0.0.1:{self._to}", self.address)

    def cut(self):
        """Reset every connection, and each new one until `restore`."""
        self._cut = True
        self._each(_Pair.reset)

    def black_hole(self):
        """Pass nothing until `restore`, not even a close. Connections seem alive, even to TCP keepalives."""
        self._inside(self._passing.clear)

    def strand(self):
        """Black-hole the open connections for good, as a failover does. New ones work."""
        self._each(lambda pair: setattr(pair, "stranded", True))

    def slow(self, seconds):
        """Delay everything by this much in each direction, until `restore`."""
        self._delay = seconds

    def spring_at(self, marker, action):
        """Set a `trap` for the first chunk that has these bytes. Returns an event that says when it came."""
        sprung = threading.Event()

        def trap(chunk):
            if marker not in chunk:
                return None
            self.trap = None
            sprung.set()
            return action

        self.trap = trap
        return sprung

    def restore(self):
        self._cut, self._delay = False, 0
        self._inside(self._passing.set)

    def _each(self, act):
        self._inside(lambda: [act(pair) for pair in self._pairs])

    def _inside(self, act):
        async def acting():
            act()

        asyncio.run_coroutine_threadsafe(acting(), self._loop).result()

    async def _serve(self, started):
        self._loop, self._ending = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connect, "127.0.0.1", self.port)
        started.set()
        await self._ending.wait()
        server.close()

    async def _connect(self, from_client, to_client):
        self._pairs.add(pair := _Pair(to_client))
        try:
            if self._cut:
                raise ConnectionResetError
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._to)
            pair.writers.append(to_server)
            async with asyncio.TaskGroup() as group:
                for reader, writer in ((from_client, to_server), (from_server, to_client)):
                    chunks = asyncio.Queue(_CHUNKS_ON_THE_WAY)
                    group.create_task(self._read(reader, chunks))
                    group.create_task(self._write(pair, chunks, writer))
        except* (OSError, asyncio.CancelledError):
            pair.reset()
        finally:
            self._pairs.discard(pair)
            for writer in pair.writers:
                writer.close()

    async def _read(self, reader, chunks):
        """Ends with b"" for a close, or None for a reset."""
        try:
            while chunk := await reader.read(1 << 16):
                await chunks.put((time.monotonic() + self._delay, chunk))
        except OSError:
            chunk = None
        await chunks.put((time.monotonic() + self._delay, chunk))

    async def _write(self, pair, chunks, writer):
        answering = writer is pair.writers[0]
        while True:
            due, chunk = await chunks.get()
            if (wait := due - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            await self._passing.wait()
            if pair.stranded:
                await self._ending.wait()
            if chunk is None or writer.is_closing() or (answering and pair.losing_answer):
                raise ConnectionResetError
            if not chunk:
                writer.write_eof()
                return
            match None if answering or not (trap := self.trap) else trap(chunk):
                case "request":
                    raise ConnectionResetError
                case "answer":
                    pair.losing_answer = True
                case "hold":
                    self._passing.clear()
                    await self._passing.wait()
                case "hold answer":
                    self._passing.clear()
            writer.write(chunk)
            await writer.drain()
