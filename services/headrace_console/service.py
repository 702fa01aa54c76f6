"""The console service. It keeps nothing, so any number can run."""

from pathlib import Path

import grpc
from aiohttp import web
from aiohttp.typedefs import Handler

from headrace_console import rendering
from headrace_console.door import Door, Page
from headrace_console.pages import (
    actions,
    deployments,
    events,
    execution,
    executions,
    operations,
    sessions,
    sources,
    tasks,
)
from headrace_runtime.access import Role
from headrace_runtime.edge import Upstream
from headrace_runtime.service import Service
from headrace_runtime.settings import Settings

_READ, _OPERATE = Role.READ, Role.OPERATE
ROUTES: list[tuple[str, str, Page, Role | None]] = [
    ("GET", "/", deployments.overview, _READ),
    ("GET", "/deployments/{name}", deployments.show, _READ),
    ("GET", "/deployments/{name}/backlog", deployments.backlog, _READ),
    ("GET", "/deployments/{name}/off", deployments.ask_off, _OPERATE),
    ("POST", "/deployments/{name}/{switch:on|off}", deployments.switch, _OPERATE),
    ("GET", "/workers", deployments.workers, _READ),
    ("GET", "/find", executions.find, _READ),
    ("GET", "/executions", executions.search, _READ),
    ("GET", "/executions/{id}", execution.show, _READ),
    ("GET", "/executions/{id}/tasks", tasks.search, _READ),
    ("GET", "/executions/{id}/tasks/{task:[0-9]{1,9}}", tasks.show, _READ),
    ("GET", "/executions/{id}/tasks/{task:[0-9]{1,9}}/{part:input|output|state}", tasks.data, _READ),
    ("GET", "/executions/{id}/logs", execution.logs, _READ),
    ("GET", "/executions/{id}/outputs/{task:[0-9]{1,9}}", execution.output, _READ),
    ("GET", "/executions/{id}/actions/{action}", actions.ask, _OPERATE),
    ("POST", "/executions/{id}/actions/{action}", actions.apply, _OPERATE),
    ("GET", "/operations", operations.recent, _READ),
    ("GET", "/operations/new", operations.ask, _OPERATE),
    ("POST", "/operations/new", operations.start, _OPERATE),
    ("GET", "/operations/{id}", operations.show, _READ),
    ("POST", "/operations/{id}/stop", operations.stop, _OPERATE),
    ("GET", "/sources", sources.all_sources, _READ),
    ("GET", "/sources/{name}", sources.show, _READ),
    ("GET", "/sources/{name}/test", events.ask_test, Role.DELIVER),
    ("POST", "/sources/{name}/test", events.start_test, Role.DELIVER),
    ("GET", "/events/{id}", events.show, _READ),
    ("GET", "/events/{id}/body", events.body, _READ),
    ("GET", "/events/{id}/replay", events.ask_replay, _OPERATE),
    ("POST", "/events/{id}/replay", events.replay, _OPERATE),
    ("GET", "/sign-in", sessions.ask, None),
    ("POST", "/sign-in", sessions.sign_in, None),
    ("POST", "/sign-out", sessions.sign_out, None),
]


class Console(Service):
    def __init__(self, settings: Settings, upstream: Upstream) -> None:
        super().__init__()
        self._upstream, self._door = upstream, Door(settings, upstream)

    def mount(self, server: grpc.aio.Server, app: web.Application) -> list[str]:
        app.add_routes(
            web.route(method, path, self._door.to(page, role)) for method, path, page, role in ROUTES
        )
        app.router.add_static("/static", Path(__file__).with_name("static"))
        app.middlewares.append(self._unknown_paths)
        app.on_cleanup.append(self._upstream.close)
        return []

    def unready(self) -> str | None:
        # It stays in service while the scheduler is away, to say so.
        return None

    async def warm_up(self) -> None:
        await rendering.compile_ahead()

    async def run(self) -> None:
        await self.stopping.wait()

    @web.middleware
    async def _unknown_paths(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Only browsers get a page, since under `headrace dev` the port is shared."""
        unknown = isinstance(request.match_info.http_exception, web.HTTPNotFound)
        if unknown and request.method == "GET" and "text/html" in request.headers.get("Accept", ""):
            handler = self._door.to(executions.no_such_page, _READ)
        return await handler(request)
