"""/api/workflow: starting, reading and steering workflows."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp.web import Request, Response

from headrace.errors import HeadraceError, InvalidArgument
from headrace_conductor import rows, shapes, starts, web
from headrace_conductor.control import Control, RerunRequest
from headrace_conductor.core import Core
from headrace_conductor.definitions import WAITS
from headrace_conductor.registry import Registry
from headrace_conductor.runs import Run, Runs
from headrace_conductor.shapes import Json
from headrace_runtime.access import Role

_Act = Callable[[Control, str, Request], Awaitable[None]]
_LONGEST_WAIT, _MOST_IN_BULK = 3600, 1000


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
    def __init__(self, core: Core, registry: Registry, runs: Runs) -> None:
        self._core, self._registry, self._runs = core, registry, runs

    def routes(self) -> list[web.Route]:
        return [
            *(
                (method, f"/workflow/bulk/{verb}", Role.OPERATE, self._in_bulk(_ACTS[verb]))
                for verb, method in _METHODS.items()
            ),
            ("POST", "/workflow", Role.DELIVER, self._start),
            ("POST", "/workflow/execute/{name}/{version}", Role.OPERATE, self._execute),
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
            ids, done, refused = await web.body(request, list), [], {}
            if len(ids) > _MOST_IN_BULK or not all(isinstance(id, str) and id.isprintable() for id in ids):
                raise InvalidArgument(f"give a list of at most {_MOST_IN_BULK:,} workflow ids")
            for id in ids:
                try:
                    await act(self._control(request), id, request)
                    done.append(id)
                except HeadraceError as error:
                    refused[id] = str(error)
            return {"bulkSuccessfulResults": done, "bulkErrorResults": refused}

        return handler

    async def _start(self, request: Request) -> str:
        start = starts.read_start(await web.body(request, dict))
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

    async def _execute(self, request: Request) -> Json:
        """Answers once the workflow has ended, a named task has, a task waits for someone, or the time is up."""
        named = {"name": request.match_info["name"], "version": web.number(request, "version", 0)}
        start, request_id = (
            starts.read_start(await web.body(request, dict) | named),
            request.query.get("requestId", ""),
        )
        deadline = time.monotonic() + (web.number(request, "waitForSeconds", 10, _LONGEST_WAIT) or 10)
        refs = {ref.strip() for ref in request.query.get("waitUntilTaskRef", "").split(",")}
        run = await self._runs.read(await starts.start(self._core, self._registry, start))
        while not (run.ended or _has_reached(run, refs)) and await self._runs.changes(
            run.execution, deadline
        ):
            run = await self._runs.read(run.id)
        about = {
            "requestId": request_id,
            "responseType": "TARGET_WORKFLOW",
            "targetWorkflowId": run.id,
            "targetWorkflowStatus": run.status,
        }
        return await run.shown(with_tasks=True) | about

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
        output = (await web.body(request, dict)).get("taskOutput") or {}
        await self._control(request).skip(
            request.match_info["id"], request.match_info["ref"], shapes.without_nulls(output, "taskOutput")
        )
        return Response()


def _has_reached(run: Run, refs: set[str]) -> bool:
    return any(
        row.call.task.type in WAITS and row.call.due is None
        if row.status in rows.OPEN
        else row.call.task.ref in refs
        for row in run.rows
    )
