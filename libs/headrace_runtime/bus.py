"""Notices between services. They are hints: a service also polls, so a lost one only costs time."""

import asyncio
import ssl
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from google.protobuf.message import DecodeError
from nats.aio.client import Client
from nats.aio.msg import Msg

from headrace.errors import SetupError
from headrace.v1.notices_pb2 import Notice
from headrace_runtime.logs import Trouble

WORK = "headrace.work"
CATALOG = "headrace.catalog"

_PING_SECONDS = 5

Listener = Callable[[Notice], None]


class Bus(ABC):
    """One service's end of the bus. It does not hear itself."""

    connected = True

    def __init__(self) -> None:
        self._listeners: dict[str, list[Listener]] = defaultdict(list)

    @property
    def poll_interval(self) -> float:
        """How often to look at the database for what notices would have told."""
        return 1.0 if self.connected else 0.1

    def subscribe(self, subject: str, listener: Listener) -> None:
        """Call while the service is being made, before the bus connects."""
        self._listeners[subject].append(listener)

    @abstractmethod
    def publish(self, subject: str, notice: Notice) -> None: ...

    def _tell(self, subject: str, notice: Notice) -> None:
        for listener in self._listeners[subject]:
            listener(notice)


class LocalBus(Bus):
    """The bus between services in one process. It joins the list of ends that it is given."""

    def __init__(self, ends: list[Bus]) -> None:
        super().__init__()
        self._ends = ends
        ends.append(self)

    def publish(self, subject: str, notice: Notice) -> None:
        for end in self._ends:
            if end is not self:
                end._tell(subject, notice)


class _Client(Client):
    async def _process_op_err(self, e: Exception) -> None:
        """nats-py would write what is unsent to the broken connection. uvloop raises, and closing stops halfway."""
        self._pending, self._pending_data_size = [], 0
        await super()._process_op_err(e)


class NatsBus(Bus):
    """The bus between processes."""

    def __init__(self, url: str, tls: ssl.SSLContext | None = None) -> None:
        super().__init__()
        self._tls = tls
        self.connected = False
        self._servers = [server.strip() for server in url.split(",")]
        try:
            parts = [urlsplit(server if "://" in server else f"nats://{server}") for server in self._servers]
            if not all(part.hostname and part.scheme in ("nats", "tls") for part in parts):
                raise ValueError
            # Part of a password would be taken for the address, which logs show.
            if any(part.path.strip("/") or part.query or part.fragment for part in parts):
                raise ValueError
            self._where = ", ".join(f"{part.hostname}:{part.port or 4222}" for part in parts)
        except ValueError:
            raise SetupError(
                "HEADRACE_NATS_URL is malformed; it should look like nats://HOST:4222 or "
                "nats://USER:PASSWORD@HOST:4222, with a password's punctuation percent-encoded"
            ) from None
        self._servers = [part.geturl() for part in parts]
        # nats-py would send them still percent-encoded. The servers of a cluster share them.
        self._login: dict[str, Any] = {}
        if login := next((part for part in parts if part.username), None):
            user = unquote(login.username or "")
            self._login = (
                {"token": user}
                if login.password is None
                else {"user": user, "password": unquote(login.password)}
            )
        self._outbox: asyncio.Queue[tuple[str, bytes] | None] = asyncio.Queue()
        self._trouble = Trouble("NATS is back")

    def publish(self, subject: str, notice: Notice) -> None:
        if self.connected and self._outbox.qsize() < 1000:
            self._outbox.put_nowait((subject, notice.SerializeToString()))

    async def run(self) -> None:
        """Stay connected until cancelled."""
        # nats-py closes for good after most server errors, so every reconnection is made here.
        while True:
            client = _Client()
            try:
                await self._connect(client)
                self.connected = True
                self._trouble.set(None)
                # Whatever was said before now went unheard, in both directions.
                self._tell(CATALOG, Notice())
                while (message := await self._outbox.get()) is not None:
                    await client.publish(*message)
                    # nats-py swallows a cancellation that comes while it waits for a stalled server.
                    if (task := asyncio.current_task()) and task.cancelling():
                        raise asyncio.CancelledError
                cause = "the connection closed"
            except Exception as error:
                cause = str(error) or type(error).__name__
            finally:
                self.connected = False
                with suppress(Exception):
                    await asyncio.wait_for(client.close(), 1)
            self._trouble.set(
                f"cannot reach NATS at {self._where} ({cause}); work goes on more slowly, by polling. "
                "Start nats-server, or set HEADRACE_NATS_URL"
            )
            await asyncio.sleep(0.5)

    async def _connect(self, client: Client) -> None:
        outbox = self._outbox = asyncio.Queue()

        async def closed() -> None:
            outbox.put_nowait(None)

        async def ignore(_: Exception) -> None:
            pass

        await client.connect(
            self._servers,
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            no_echo=True,
            tls=self._tls,
            ping_interval=_PING_SECONDS,
            # Otherwise a publish to a stalled server waits for ever, even once the connection is given up.
            flush_timeout=1,
            closed_cb=closed,
            error_cb=ignore,
            **self._login,
        )
        for subject in list(self._listeners):
            await client.subscribe(subject, cb=self._receive, pending_msgs_limit=1000)
        await client.flush()

    async def _receive(self, message: Msg) -> None:
        with suppress(DecodeError):
            self._tell(message.subject, Notice.FromString(message.data))
