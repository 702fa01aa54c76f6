"""Putting services together in a process, and running it until a signal stops it."""

import asyncio
import gc
import os
import signal
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

import uvloop

from headrace.errors import HeadraceError
from headrace_runtime import logs
from headrace_runtime.service import Service
from headrace_runtime.serving import Host


def run(main: Coroutine[Any, Any, None]) -> None:
    try:
        uvloop.run(main)
    except* HeadraceError as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error from None


async def serve(host: Host, services: Sequence[Service], announce: Callable[[], None]) -> None:
    def stop(number: int) -> None:
        if host.stopping.is_set():
            # Asked twice. Everything acknowledged is stored, so it is safe to go at once.
            os._exit(128 + number)
        logs.log.info("stopping")
        host.stopping.set()

    async def when_ready() -> None:
        await host.until_ready()
        announce()
        for service in services:
            await service.warm_up()

    logs.configure(host.settings.log_format, host.settings.log_level)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    # What was imported lives for good, and a batch's objects die young without a collector's help.
    gc.freeze()
    gc.set_threshold(20_000)
    announcing = asyncio.create_task(when_ready())
    try:
        await host.run(services)
    finally:
        announcing.cancel()


def announce_ports(name: str, host: Host) -> None:
    logs.log.info(f"{name} is ready", grpc=host.grpc_address, http=host.http_address)
