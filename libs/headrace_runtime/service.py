"""What a service is, to the process that runs it."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import NamedTuple

import grpc
from aiohttp import web

from headrace.credentials import Credentials


class Peer(NamedTuple):
    """Another service, and how to call it."""

    address: str
    credentials: Credentials


class Service(ABC):
    def __init__(self) -> None:
        self.stopping = asyncio.Event()

    def mount(self, server: grpc.aio.Server, app: web.Application) -> list[str]:
        """Add its handlers, and return the names of its gRPC services."""
        return []

    async def warm_up(self) -> None:  # noqa: B027
        """Do ahead what its first request would have to. It comes after the process is ready, or not at all."""

    @abstractmethod
    async def run(self) -> None:
        """Work until `stopping` is set; then finish what is in hand, and return."""

    @abstractmethod
    def unready(self) -> str | None:
        """Why it cannot do its job just now, if it cannot."""


async def wait_for(event: asyncio.Event, seconds: float | None) -> bool:
    """Wait for an event or a time, whichever comes first. Returns whether the event is set."""
    if not event.is_set():
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
    return event.is_set()


async def wait_until(wake: asyncio.Event, microseconds: int) -> None:
    """Sleep until woken, or until something is due. Polls also wake it, so only a near time needs a timeout."""
    wake.clear()
    await (wait_for(wake, max(microseconds / 1e6, 0.001)) if microseconds < 2_000_000 else wake.wait())
