"""The console service. It keeps nothing, so any number can run."""

import grpc
from aiohttp import web

from headrace_runtime.edge import Upstream
from headrace_runtime.service import Service
from headrace_runtime.settings import Settings


class Console(Service):
    def __init__(self, settings: Settings, upstream: Upstream) -> None:
        super().__init__()
        self._settings, self._upstream = settings, upstream

    def mount(self, server: grpc.aio.Server, app: web.Application) -> list[str]:
        app.on_cleanup.append(self._upstream.close)
        return []

    def unready(self) -> str | None:
        # It stays in service while the scheduler is away, to say so.
        return None

    async def run(self) -> None:
        await self.stopping.wait()
