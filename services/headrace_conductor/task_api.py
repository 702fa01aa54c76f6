"""/api/tasks: polling, updating and reading tasks."""

from contextlib import suppress
from typing import Any

from aiohttp.web import Request, Response

from headrace.client import rpcs
from headrace.errors import HeadraceError, InvalidArgument, NotFound
from headrace.v1 import executions_pb2, workers_pb2
from headrace_conductor import blocks, rows, shapes, web
from headrace_conductor.core import Core
from headrace_conductor.domains import Domains
from headrace_conductor.naming import OPEN_JOIN, no_such_task, parts_of, pool_of
from headrace_conductor.rows import Row
from headrace_conductor.runs import Runs
from headrace_conductor.shapes import Json
from headrace_conductor.updates import TaskResult, Updates
from headrace_runtime.access import Role

_LONGEST_POLL, _USUAL_POLL = 5000, 100
_LONGEST_SIGNAL, _USUAL_SIGNAL = 3_600_000, 5000


class TaskApi:
    def __init__(self, core: Core, runs: Runs, updates: Updates, domains: Domains) -> None:
        self._core, self._runs, self._updates, self._domains = core, runs, updates, domains

    def routes(self) -> list[web.Route]:
        return [
            ("GET", "/tasks/poll/batch/{type}", Role.WORK, self._poll_batch),
            ("GET", "/tasks/poll/{type}", Role.WORK, self._poll),
            ("POST", "/tasks", Role.WORK, self._update),
            ("POST", "/tasks/update-v2", Role.WORK, self._update_and_poll),
            ("GET", "/tasks/queue/sizes", Role.READ, self._sizes),
            ("GET", "/tasks/queue/size", Role.READ, self._size),
            ("GET", "/tasks/queue/polldata", Role.READ, self._polls),
            ("GET", "/tasks/queue/polldata/all", Role.READ, self._polls),
            # Otherwise the paths below would take these for ids.
            ("GET", "/tasks/{call:search|search-v2|externalstoragelocation}", None, web.no_such_call),
            ("POST", "/tasks/queue/requeue/{type}", None, web.no_such_call),
            ("POST", "/tasks/{id}/{status}/signal", Role.WORK, self._signal),
            ("POST", "/tasks/{id}/{status}/signal/sync", Role.WORK, self._signal_and_show),
            ("POST", "/tasks/{id}/log", Role.WORK, self._add_log),
            ("GET", "/tasks/{id}/log", Role.READ, self._logs),
            ("GET", "/tasks/{id}", Role.READ, self._get),
            ("POST", "/tasks/{id}/{ref}/{status}", Role.WORK, self._update_by_ref),
            ("POST", "/tasks/{id}/{ref}/{status}/sync", Role.WORK, self._update_by_ref_and_show),
        ]

    async def _poll_batch(self, request: Request, count: int | None = None) -> list[Json]:
        task_type, worker = request.match_info["type"], request.query.get("workerid", "")
        domain, count = request.query.get("domain") or None, count or web.number(request, "count", 1)
        wait = web.number(request, "timeout", _USUAL_POLL, _LONGEST_POLL)
        await self._domains.note_poll(task_type, domain, worker)
        return await self._take(request, pool_of(task_type, domain), worker, count, wait) if count else []

    async def _poll(self, request: Request) -> Json | None:
        return next(iter(await self._poll_batch(request, 1)), None)

    async def _take(self, request: Request, pool: str, worker: str, count: int, wait: int) -> list[Json]:
        tasks, shown = await self._updates.take(pool, worker, count, wait), []
        try:
            if request.transport and not request.transport.is_closing():
                shown = [await self._updates.shown(task, worker) for task in tasks]
        finally:
            if tasks and not shown:
                # Otherwise they would wait out their response timeout, which is an hour by default.
                await self._updates.hand_back(tasks)
        return shown

    async def _update(self, request: Request) -> str:
        result = await _result(request)
        await self._updates.apply(result)
        return result.task_id

    async def _update_and_poll(self, request: Request) -> Json | None:
        result = await _result(request)
        pool = await self._updates.apply(result)
        if not (pool and pool.startswith("task.")) or result.status == "IN_PROGRESS" or result.extend_lease:
            return None
        # The update is stored, so the worker must not hear that the call failed.
        with suppress(HeadraceError):
            return next(iter(await self._take(request, pool, result.worker_id, 1, 0)), None)
        return None

    async def _update_by_ref(self, request: Request) -> str:
        id, ref = request.match_info["id"], request.match_info["ref"]
        named = [row for row in (await self._runs.read(id)).rows if ref in (row.call.ref, row.call.task.ref)]
        if not (still_open := [row for row in named if row.status in rows.OPEN]):
            raise NotFound(f"workflow {id} has no open task with the reference name {ref!r:.200}; check it")
        return await self._settle(still_open[-1], request)

    async def _update_by_ref_and_show(self, request: Request) -> Json:
        web.require(request, Role.READ)
        await self._update_by_ref(request)
        return await (await self._runs.read(request.match_info["id"])).shown(with_tasks=True)

    async def _signal(self, request: Request) -> Any:
        id = request.match_info["id"]
        waiting = [block.row for block in blocks.waiting_in(await blocks.family_of(self._runs, id))]
        if not waiting:
            raise NotFound(f"workflow {id} has no open WAIT or HUMAN task to signal; check its tasks")
        # One that would end by itself comes last.
        await self._settle(min(waiting, key=lambda row: row.call.due is not None), request)
        return Response()

    async def _signal_and_show(self, request: Request) -> Json | None:
        web.require(request, Role.READ)
        strategy = blocks.checked_strategy(request.query.get("returnStrategy"))
        seconds = web.number(request, "timeoutMillis", _USUAL_SIGNAL, _LONGEST_SIGNAL) / 1000
        await self._signal(request)
        return await blocks.answer(self._runs, request.match_info["id"], (), seconds, strategy)

    async def _settle(self, row: Row, request: Request) -> str:
        fields = {
            "taskId": row.id,
            "status": request.match_info["status"],
            "outputData": await web.body(request, dict),
        }
        await self._updates.apply(shapes.read(TaskResult, fields, "the update"))
        return row.id

    async def _get(self, request: Request) -> Json:
        id = request.match_info["id"]
        run = await self._runs.read(parts_of(id.removesuffix(OPEN_JOIN))[0])
        for task in run.shown_tasks():
            if task["taskId"] == id:
                return task
        raise no_such_task(id)

    async def _sizes(self, request: Request) -> Json:
        pools = {task_type: pool_of(task_type) for task_type in request.query.getall("taskType", ())}
        counts = await self._core.call(rpcs.COUNT_POOLS, workers_pb2.CountPoolsRequest(pools=pools.values()))
        return {task_type: counts.waiting[pool] for task_type, pool in pools.items()}

    async def _size(self, request: Request) -> int:
        if not (task_type := request.query.get("taskType")):
            raise InvalidArgument("the request names no queue; give a taskType")
        pool = pool_of(task_type, request.query.get("domain"))
        return (await self._core.call(rpcs.COUNT_POOLS, workers_pb2.CountPoolsRequest(pools=[pool]))).waiting[
            pool
        ]

    async def _polls(self, request: Request) -> list[Json]:
        return await self._domains.polls(request.query.get("taskType"))

    async def _add_log(self, request: Request) -> Any:
        await self._updates.log(request.match_info["id"], (await web.data(request)).decode(errors="replace"))
        return Response()

    async def _logs(self, request: Request) -> list[Json]:
        id = request.match_info["id"]
        execution_id, number = parts_of(id)
        pages = self._core.pages(
            rpcs.LIST_LOG_LINES, executions_pb2.ListLogLinesRequest(execution_id=execution_id, page_size=200)
        )
        return [
            {"log": line.text, "taskId": id, "createdTime": line.at.ToMilliseconds()}
            async for page in pages
            for line in page.lines
            if line.task == number
        ]


async def _result(request: Request) -> TaskResult:
    fields = await web.body(request, dict)
    shapes.refuse_set(fields, "the task result", "externalOutputPayloadStoragePath")
    return shapes.read(TaskResult, fields, "the task result")
