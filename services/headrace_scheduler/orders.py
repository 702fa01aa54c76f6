"""Commands that wait for the next commit."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Sequence
from operator import attrgetter

from msgspec import Struct

from headrace_lifecycle import Command
from headrace_scheduler.streams import WorkerStream


class Order(Struct, gc=False):
    execution_id: str
    command: Command
    stream: WorkerStream | None = None
    report: str | None = None
    """The token to acknowledge on that stream, once the command is settled."""
    may_follow: bool = False
    """The worker can take the next task straight away."""
    size: int = 0
    took: int = 0
    """How long the step ran, in microseconds, if the worker said."""


_SIZE = attrgetter("size")


class Inbox:
    def __init__(self) -> None:
        self._orders: deque[Order] = deque()
        self._bytes = 0
        self._idle: list[asyncio.Future[None]] = []

    def __len__(self) -> int:
        return len(self._orders)

    @property
    def full(self) -> bool:
        return len(self._orders) > 20_000 or self._bytes > 32 << 20

    def add(self, orders: Sequence[Order]) -> None:
        self._orders += orders
        self._bytes += sum(map(_SIZE, orders))
        self.wake()

    def put_back(self, orders: Sequence[Order]) -> None:
        self._orders.extendleft(reversed(orders))
        self._bytes += sum(map(_SIZE, orders))
        self.wake()

    def clear(self) -> None:
        self._orders.clear()
        self._bytes = 0

    def take(self, count: int, room: int) -> list[Order]:
        taken: list[Order] = []
        while self._orders and len(taken) < count and room > 0:
            taken.append(order := self._orders.popleft())
            self._bytes -= order.size
            room -= order.size
        if self._orders:
            self.wake()
        return taken

    def wait(self) -> Awaitable[None]:
        """Until there may be orders that nobody else was woken for."""
        self._idle.append(woken := asyncio.get_running_loop().create_future())
        return woken

    def wake(self) -> None:
        if self._idle and not (woken := self._idle.pop()).done():
            woken.set_result(None)
