"""The worker service: keeps a stream to a scheduler, and drains when told to stop."""

import asyncio
import random
import re
import secrets
import socket
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import grpc
from aiohttp import web
from prometheus_client import Metric

from headrace import wire
from headrace.errors import (
    HeadraceError,
    InvalidArgument,
    InvalidState,
    PermissionDenied,
    SetupError,
    Unauthenticated,
    Unavailable,
)
from headrace.sources import Source
from headrace.v1 import workers_pb2 as pb
from headrace.v1.workers_pb2_grpc import WorkerServiceStub
from headrace.workflow import Workflow
from headrace_runtime import metrics
from headrace_runtime.logs import Trouble, log
from headrace_runtime.service import Peer, Service, wait_for
from headrace_runtime.settings import Settings
from headrace_worker.holdings import Holdings
from headrace_worker.offers import declared_sources, offer_of
from headrace_worker.shelf import InputName

# How long a stopping worker with nothing left to run waits for its last reports to be stored.
_LAST_REPORTS_SECONDS = 20
# How long it waits, with nothing held, to hear that no task is on its way.
_CONFIRMATION_SECONDS = 3
_REFUSED = (InvalidArgument, InvalidState, PermissionDenied, Unauthenticated)


class Worker(Service):
    def __init__(
        self,
        settings: Settings,
        workflows: Sequence[Workflow],
        scheduler: Peer,
        name: str | None = None,
        steps_loop: asyncio.AbstractEventLoop | None = None,
        sources: Iterable[Source] = (),
    ) -> None:
        super().__init__()
        self._address, self._metadata = scheduler.address, scheduler.credentials.metadata
        self._hello = pb.Hello(
            worker=name or _unique_name(),
            build=settings.build,
            concurrency=settings.concurrency,
            offers=[offer_of(workflow) for workflow in workflows],
            sources=declared_sources(workflows, sources),
        )
        self._holdings = Holdings(workflows, self._fetch, steps_loop)
        self._channel = scheduler.credentials.channel(scheduler.address)
        self._stub: Any = WorkerServiceStub(self._channel)
        self._connected = self._drained = False
        self._abandoned = asyncio.Event()
        self._trouble = Trouble("connected to the scheduler")

    def mount(self, server: grpc.aio.Server, app: web.Application) -> list[str]:
        metrics.serve(app, self._gauges)
        return []

    async def _gauges(self) -> list[Metric]:
        return [
            metrics.connected("worker", scheduler=self._connected),
            metrics.gauge("headrace_worker_slots", "Tasks that it may hold.", self._hello.concurrency),
            metrics.gauge("headrace_worker_slots_busy", "Tasks that it holds.", len(self._holdings.held)),
        ]

    def unready(self) -> str | None:
        return None if self._connected else self._trouble.current or "connecting to the scheduler"

    @property
    def tokens(self) -> Iterable[str]:
        """Of the tasks that it has yet to report on."""
        return [token for token, held in self._holdings.held.items() if held.report is None]

    def abandon(self) -> None:
        """Stop without waiting for steps."""
        self._abandoned.set()
        self.stopping.set()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                linking = group.create_task(self._stay_connected())
                await self.stopping.wait()
                await self._drain()
                linking.cancel()
        finally:
            self._holdings.close()
            await self._channel.close()

    async def _drain(self) -> None:
        holdings = self._holdings
        holdings.drain()
        if holdings.running:
            log.info("waiting for running steps to finish", count=holdings.running)
        idle_since = time.monotonic()
        # Tasks that were already on their way arrive meanwhile, and are handed back.
        while not await wait_for(self._abandoned, 0.1):
            idle_for = time.monotonic() - idle_since
            if holdings.running:
                idle_since = time.monotonic()
            elif not holdings.held:
                if self._drained or not self._connected or idle_for > _CONFIRMATION_SECONDS:
                    return
            elif idle_for > _LAST_REPORTS_SECONDS:
                log.warning(
                    "stopping with reports unsent; those steps will run again", count=len(holdings.held)
                )
                return

    async def _stay_connected(self) -> None:
        # gRPC can hide a refusal behind a closed stream. The next try hears it, so the first failures say nothing.
        quiet_until = time.monotonic() + 1
        while True:
            began = time.monotonic()
            error = await self._work()
            served, self._connected = self._connected and time.monotonic() > began + 1, False
            if served and isinstance(error, Unavailable):
                # Schedulers end streams as a matter of course. It is trouble only if no other can be had.
                continue
            if isinstance(error, _REFUSED) and not self._hello.reconnecting:
                raise SetupError(str(error))
            if not self.stopping.is_set() and (self._hello.reconnecting or time.monotonic() > quiet_until):
                self._trouble.set(str(error))
            await asyncio.sleep(random.uniform(0.05, 0.25))

    async def _work(self) -> HeadraceError:
        """Run one stream, and return why it ended."""
        call = self._stub.Work(metadata=self._metadata)
        self._hello.held[:] = self._holdings.held
        self._holdings.say_all_again()
        self._drained = False
        sending = asyncio.create_task(self._send(call))
        try:
            while (message := await call.read()) is not grpc.aio.EOF:
                if not self._connected:
                    self._connected = self._hello.reconnecting = True
                    self._trouble.set(None)
                    for warning in message.welcome.warnings:
                        log.warning(warning)
                self._holdings.receive(message)
                self._drained |= message.drained
        except grpc.RpcError as failed:
            return wire.error_of_call(failed, "scheduler", self._address)
        finally:
            sending.cancel()
            call.cancel()
        return Unavailable("the scheduler closed the stream")

    async def _send(self, call: Any) -> None:
        holdings = self._holdings
        # The receiving side reports why the stream broke.
        with suppress(grpc.RpcError, asyncio.InvalidStateError):
            said_draining = holdings.draining
            await call.write(pb.WorkRequest(hello=self._hello, draining=said_draining))
            while await holdings.to_send.wait():
                holdings.to_send.clear()
                if holdings.draining and not said_draining:
                    said_draining = True
                    await call.write(pb.WorkRequest(draining=True))
                while message := holdings.take():
                    await call.write(message)

    async def _fetch(self, name: InputName) -> bytes:
        request = pb.GetInputRequest(**name._asdict())
        while True:
            try:
                return bytes((await self._stub.GetInput(request, metadata=self._metadata)).data)
            except grpc.RpcError as failed:
                error = wire.error_of_call(failed, "scheduler", self._address)
                if not isinstance(error, Unavailable):
                    raise error from None
            await asyncio.sleep(random.uniform(0.1, 0.5))


def _unique_name() -> str:
    host = re.sub(r"\W+", "-", socket.gethostname()).strip("-")[:63] or "worker"
    return f"{host}-{secrets.token_hex(4)}"
