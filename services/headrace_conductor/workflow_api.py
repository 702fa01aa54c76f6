"""/api/workflow: starting, reading and steering workflows."""

import ast
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp.web import Request, Response

from headrace.errors import HeadraceError, InvalidArgument
from headrace_conductor import blocks, shapes, starts, web
from headrace_conductor.control import Control, RerunRequest
from headrace_conductor.core import Core
from headrace_conductor.mocks import Trial
from headrace_conductor.registry import Registry
from headrace_conductor.runs import Runs, for_each
from headrace_conductor.shapes import Json
from headrace_conductor.updates import Updates
from headrace_runtime.access import Role

_Act = Callable[[Control, str, Request], Awaitable[None]]
_LONGEST_WAIT = 3600


async def _terminate(control: Control, id: str, request: Request) -> None:
    if web.flag(request, "triggerFailureWorkflow"):
        raise InvalidArgument("Headrace does not support triggerFailureWorkflow; leave it out")
    await control.terminate(id, request.query.get("reason", ""))


_ACTS: dict[str, _Act] = {
    "pause": lambda control, id, _: control.pause(id),
    "resume": lambda control, id, _: control.resume(id),
    "retry": lambda control, id, request: control.retry(id, web.flag(request, "resumeSubworkflowTasks")),
    "restart": lambda control, id, request: control.restart(id, web.flag(request, "useLatestDefinitions")),
    "terminate": _terminate,
    "remove": lambda control, id, _: control.remove(id),
    "resetcallbacks": lambda control, id, _: control.reset_callbacks(id),
}
_METHODS = {
    "pause": "PUT",
    "resume": "PUT",
    "retry": "POST",
    "restart": "POST",
    "terminate": "POST",
    "remove": "DELETE",
    "resetcallbacks": "POST",
}


class WorkflowApi:
    def __init__(self, core: Core, registry: Registry, runs: Runs, updates: Updates) -> None:
        self._core, self._registry, self._runs, self._updates = core, registry, runs, updates

    def routes(self) -> list[web.Route]:
        return [
            *(
                (method, f"/workflow/bulk/{verb}", Role.OPERATE, self._in_bulk(_ACTS[verb]))
                for verb, method in _METHODS.items()
            ),
            ("POST", "/workflow", Role.DELIVER, self._start),
            ("POST", "/workflow/execute/{name}/{version}", Role.DELIVER, self._execute),
            ("POST", "/workflow/test", Role.OPERATE, self._test),
            ("PUT", "/workflow/decide/{id}", Role.OPERATE, self._decide),
            ("GET", "/workflow/{id}/tasks", Role.READ, self._tasks),
            ("POST", "/workflow/{name}", Role.DELIVER, self._start_by_name),
            ("GET", "/workflow/{id}", Role.READ, self._get),
            ("GET", "/workflow/{id}/status", Role.READ, self._status),
            ("DELETE", "/workflow/{id}", Role.OPERATE, self._on_one(_terminate, 200)),
            *(
                (
                    method,
                    f"/workflow/{{id}}/{verb}",
                    Role.OPERATE,
                    self._on_one(_ACTS[verb], 204 if method == "POST" else 200),
                )
                for verb, method in _METHODS.items()
            ),
            ("POST", "/workflow/{id}/rerun", Role.OPERATE, self._rerun),
            ("PUT", "/workflow/{id}/skiptask/{ref}", Role.OPERATE, self._skip),
        ]

    def _control(self, request: Request) -> Control:
        return Control(self._core, self._registry, self._runs, web.actor(request))

    def _on_one(self, act: _Act, status: int) -> web.Handler:
        async def handler(request: Request) -> Response:
            await act(self._control(request), request.match_info["id"], request)
            return Response(status=status)

        return handler

    def _in_bulk(self, act: _Act) -> web.Handler:
        async def handler(request: Request) -> Json:
            async def refusal_of(id: str) -> str | None:
                try:
                    await act(self._control(request), id, request)
                except HeadraceError as error:
                    return str(error)
                return None

            ids = web.texts(await web.body(request, list), "workflow ids")
            refusals = dict(zip(ids, await for_each(ids, refusal_of), strict=True))
            return {
                "bulkSuccessfulResults": [id for id in ids if refusals[id] is None],
                "bulkErrorResults": {id: why for id, why in refusals.items() if why is not None},
            }

        return handler

    async def _start(self, request: Request, **named: object) -> str:
        start = starts.read_start(await web.body(request, dict) | named)
        if start.workflow_def:
            # It can make HTTP requests and deliveries, as a registered definition can.
            web.require(request, Role.OPERATE)
        return await starts.start(self._core, self._registry, start)

    async def _start_by_name(self, request: Request) -> str:
        start = starts.StartRequest(
            request.match_info["name"],
            web.number(request, "version", 0),
            await web.body(request, dict),
            request.query.get("correlationId"),
            priority=web.number(request, "priority", 0, 99),
        )
        return await starts.start(self._core, self._registry, start)

    async def _execute(self, request: Request) -> Json | None:
        web.require(request, Role.READ)
        strategy = blocks.checked_strategy(request.query.get("returnStrategy"))
        seconds = web.number(request, "waitForSeconds", 10, _LONGEST_WAIT) or 10
        refs = {ref.strip() for ref in request.query.get("waitUntilTaskRef", "").split(",")} - {""}
        id = await self._start(
            request, name=request.match_info["name"], version=web.number(request, "version", 0)
        )
        shown = await blocks.answer(self._runs, id, refs, seconds, strategy)
        return shown and shown | {"requestId": request.query.get("requestId", "")}

    async def _test(self, request: Request) -> Json:
        trial = Trial(self._core, self._registry, self._runs, self._updates, self._control(request))
        return await trial.run(await web.body(request, dict))

    async def _decide(self, request: Request) -> Any:
        """Nothing ever waits to be decided, but a read waits for the gateway's own steps."""
        await self._runs.read(request.match_info["id"])
        return Response()

    async def _tasks(self, request: Request) -> Json:
        statuses = set(",".join(request.query.getall("status", ())).split(",")) - {""}
        start = web.number(request, "start", 0)
        tasks = (await self._runs.read(request.match_info["id"])).shown_tasks()
        tasks = [task for task in tasks if not statuses or task["status"] in statuses]
        return {"totalHits": len(tasks), "results": tasks[start : start + web.number(request, "count", 15)]}

    async def _get(self, request: Request) -> Json:
        return await (await self._runs.read(request.match_info["id"])).shown(
            web.flag(request, "includeTasks", True)
        )

    async def _status(self, request: Request) -> Json:
        shown = await (await self._runs.read(request.match_info["id"])).shown(with_tasks=False)
        keys = ["workflowId", "correlationId", "status"]
        keys += [key for key in ("output", "variables") if web.flag(request, f"include{key.title()}")]
        return {key: shown[key] for key in keys if key in shown}

    async def _rerun(self, request: Request) -> str:
        id = request.match_info["id"]
        await self._control(request).rerun(
            id, shapes.read(RerunRequest, await web.body(request, dict), "the request")
        )
        return id

    async def _skip(self, request: Request) -> Any:
        output = (await web.body(request, dict) or _skip_request_in(request)).get("taskOutput") or {}
        await self._control(request).skip(
            request.match_info["id"], request.match_info["ref"], shapes.without_nulls(output, "taskOutput")
        )
        return Response()


def _skip_request_in(request: Request) -> Json:
    """The Python SDK sends no body, and puts the text of a Python dict in the query."""
    text = request.query.get("skipTaskRequest") or "None"
    try:
        return shapes.without_nulls(ast.literal_eval(text) or {}, "skipTaskRequest")
    except (SyntaxError, ValueError, TypeError, MemoryError):
        raise InvalidArgument(f"skipTaskRequest is {text!r:.100}; send it as JSON, in the body") from None
