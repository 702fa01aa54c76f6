"""Deadlines and retries, written once for both clients."""

import os
import random
import re
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Any

from google.protobuf.message import Message

from headrace import wire
from headrace.client.rpcs import Response, Rpc
from headrace.credentials import Credentials
from headrace.durations import Duration, parse_duration
from headrace.errors import DeadlineExceeded, HeadraceError, InvalidArgument, InvalidState, Unavailable

_ADDRESS = re.compile(
    r"([\w.-]+|\[[\w:.%]+\])(:(?P<port>[0-9]{1,5}))?|(dns|ipv4|ipv6|unix|unix-abstract):\S+"
)


def address_of(
    host: str, specific: str | None, general: str | None, default: str = wire.DEFAULT_ADDRESS
) -> str:
    """Arguments win over the environment, and one service's address over the general one."""
    names = f"HEADRACE_{host.upper()}_ADDRESS", "HEADRACE_ADDRESS"
    for what, address in (
        ("the address", specific or general),
        *((name, os.environ.get(name)) for name in names),
    ):
        if address:
            # gRPC would take it for a name, and wait for it to resolve.
            if not (found := _ADDRESS.fullmatch(address)) or int(found["port"] or 0) > 65535:
                raise InvalidArgument(f"{what} is wrong: give HOST:PORT with no scheme, such as {default}")
            return address
    return default


class Transport(ABC):
    """Carries calls to intake and the scheduler. Every call that it is given is safe to repeat."""

    def __init__(
        self, addresses: dict[str, str], credentials: Credentials, timeout: Duration, retry_for: Duration
    ) -> None:
        self.addresses, self.credentials = addresses, credentials
        self.timeout = parse_duration(timeout, "timeout").total_seconds()
        self._retry_for = parse_duration(retry_for, "retry_for").total_seconds()
        self.closed = False

    async def call(
        self, rpc: Rpc[Response], request: Message, *, deadline: float | None = None, held: float = 0
    ) -> Response:
        """Make a call, trying again while its service is unavailable.

        `deadline` is on the monotonic clock. `held` is how long the service may rightly keep the call.
        """
        # A large request goes alone: it would hold up the stream, and being refused would end it.
        size = request.ByteSize()
        batched = rpc.batch is not None and size <= wire.MESSAGE_BYTES
        pause, give_up = 0.05, None
        while not self.closed:
            seconds = self.timeout + held
            if deadline is not None:
                seconds = min(seconds, deadline - time.monotonic())
            try:
                if batched:
                    return await self._batched(rpc, request, size, seconds)
                return await self._unary(rpc, request, seconds)
            except Unavailable:
                now = time.monotonic()
                give_up = give_up or now + self._retry_for
                left = min(give_up, deadline or give_up) - now
                if left <= pause:
                    raise
            await self.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, 1)
        raise InvalidState("this client is closed; make a new one")

    async def pages(self, rpc: Rpc[Response], request: Any) -> AsyncIterator[Response]:
        while True:
            page: Any = await self.call(rpc, request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def error_of(self, rpc: Rpc[Any], call: Any) -> HeadraceError:
        return wire.error_of_call(call, rpc.host, self.addresses[rpc.host])

    def late(self, rpc: Rpc[Any]) -> DeadlineExceeded:
        return DeadlineExceeded(f"the {rpc.host} at {self.addresses[rpc.host]} did not answer in time")

    def hung_up(self, rpc: Rpc[Any]) -> Unavailable:
        return Unavailable(f"the stream to the {rpc.host} at {self.addresses[rpc.host]} was closed")

    @abstractmethod
    async def _unary(self, rpc: Rpc[Response], request: Message, seconds: float) -> Response: ...

    @abstractmethod
    async def _batched(self, rpc: Rpc[Response], request: Message, size: int, seconds: float) -> Response: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...
