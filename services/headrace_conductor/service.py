"""The gateway service: the REST API, and the worker that runs the steps of its workflows."""

import asyncio

import grpc
from aiohttp import web as aiohttp

from headrace.errors import Unavailable
from headrace_conductor import web
from headrace_conductor.core import Core
from headrace_conductor.domains import Domains
from headrace_conductor.metadata_api import MetadataApi
from headrace_conductor.naming import POOL, SLOW_POOL
from headrace_conductor.operators import Operators
from headrace_conductor.registry import Registry
from headrace_conductor.requests import Requests
from headrace_conductor.runs import Runs
from headrace_conductor.sandbox import Sandbox
from headrace_conductor.scheduling import Scheduling
from headrace_conductor.search_api import SearchApi
from headrace_conductor.steps import Steps
from headrace_conductor.task_api import TaskApi
from headrace_conductor.updates import Updates
from headrace_conductor.workflow_api import WorkflowApi
from headrace_conductor.working import Working
from headrace_runtime.edge import Upstream
from headrace_runtime.service import Service
from headrace_runtime.settings import Settings


class Gateway(Service):
    def __init__(self, settings: Settings, upstream: Upstream) -> None:
        """It calls under the token of the upstream's peers, which needs the roles deliver, work and operate."""
        super().__init__()
        self._core = core = Core(upstream.peers["intake"], upstream.peers["scheduler"])
        registry, domains = Registry(core), Domains(core)
        runs, updates = Runs(core, registry), Updates(core, settings.output_limit)
        self._sandbox = Sandbox()
        self._requests = Requests(settings.conductor_networks, settings.output_limit)
        operators = Operators(core, registry, self._sandbox, self._requests)
        steps = Steps(core, registry, runs, Scheduling(registry, domains), operators, self._sandbox)
        self._workings = [Working(core, steps, pool, settings.concurrency) for pool in (POOL, SLOW_POOL)]
        self._door = web.Door(settings)
        self._routes: list[web.Route] = [
            ("POST", "/token", None, self._door.exchange),
            *MetadataApi(registry).routes(),
            *TaskApi(core, runs, updates, domains).routes(),
            *SearchApi(core, registry, runs).routes(),
            *WorkflowApi(core, registry, runs, updates).routes(),
            ("*", "/{rest:.*}", None, web.no_such_call),
        ]

    def mount(self, server: grpc.aio.Server, app: aiohttp.Application) -> list[str]:
        app.add_routes(self._door.route(*route) for route in self._routes)
        app.add_routes([self._door.route("GET", "/health", None, self._health, base="")])
        app.on_cleanup.append(self._close)
        return []

    def unready(self) -> str | None:
        working = self._workings[0]
        return working.trouble.current or (None if working.has_asked else "the scheduler has yet to answer")

    async def run(self) -> None:
        await asyncio.gather(*(working.run(self.stopping) for working in self._workings))

    async def _health(self, _: aiohttp.Request) -> object:
        if self.unready():
            raise Unavailable("the gateway is not ready; its log says why")
        return {"healthy": True}

    async def _close(self, _: aiohttp.Application) -> None:
        await self._sandbox.close()
        await self._requests.close()
        await self._core.close()
