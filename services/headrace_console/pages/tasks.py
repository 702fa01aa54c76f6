"""An execution's tasks, and one task with its data."""

from aiohttp import web

from headrace import wire
from headrace.client import rpcs
from headrace.errors import NotFound
from headrace.v1 import executions_pb2 as pb
from headrace_console.pages.execution import id_in
from headrace_console.visits import Visit, download


async def get(visit: Visit, number: int) -> pb.TaskRecord:
    """With its input, output and state."""
    request = pb.ListTasksRequest(
        execution_id=id_in(visit), after=max(number - 1, 0), page_size=1, details=True
    )
    for task in (await visit.call(rpcs.LIST_TASKS, request)).tasks:
        if task.number == number:
            return task
    raise NotFound(f"execution {request.execution_id} has no task {number}; look in its list of tasks")


async def search(visit: Visit) -> web.Response:
    request = pb.ListTasksRequest(
        execution_id=id_in(visit),
        step=visit.query("step").strip(),
        statuses=wire.TASK_STATUSES.numbers(visit.query("status") or None),
        page_token=visit.query("page"),
    )
    return visit.page("tasks", id=request.execution_id, page=await visit.call(rpcs.LIST_TASKS, request))


async def show(visit: Visit) -> web.Response:
    return visit.page("task", id=id_in(visit), task=await get(visit, int(visit.path["task"])))


async def data(visit: Visit) -> web.Response:
    task, part = await get(visit, int(visit.path["task"])), visit.path["part"]
    return download(getattr(task, part), f"{part}-{id_in(visit)}-{task.number}.json")
