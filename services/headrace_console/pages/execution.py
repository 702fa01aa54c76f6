"""One execution, and what is too long for its page."""

import asyncio

from aiohttp import web

from headrace.client import rpcs
from headrace.errors import DeadlineExceeded, InvalidState, NotFound, Unavailable
from headrace.v1 import executions_pb2 as pb
from headrace.v1.events_pb2 import Event, GetEventRequest
from headrace_console import diagram, previews
from headrace_console.pages.executions import newest
from headrace_console.timeline import Timeline
from headrace_console.visits import Visit, download

_MOST_ERRORS = 10


def id_in(visit: Visit) -> str:
    return visit.path["id"].strip().lower()


async def get(visit: Visit) -> pb.Execution:
    return (await visit.call(rpcs.GET_EXECUTION, pb.GetExecutionRequest(id=id_in(visit)))).execution


async def show(visit: Visit) -> web.Response:
    execution = await get(visit)
    event, lines, children = await asyncio.gather(
        _input(visit, execution),
        visit.call(rpcs.LIST_LOG_LINES, pb.ListLogLinesRequest(execution_id=execution.id)),
        _children(visit, execution),
    )
    failed = [task for step in execution.steps for task in step.tasks if task.HasField("error")]
    return visit.page(
        "execution",
        execution=execution,
        boxes=diagram.of(execution.arrangement, execution),
        timeline=Timeline(execution),
        failed=sorted(failed, key=lambda task: -task.number)[:_MOST_ERRORS],
        event=event,
        logs=lines,
        children=children,
    )


async def logs(visit: Visit) -> web.Response:
    request = pb.ListLogLinesRequest(execution_id=id_in(visit), page_size=200, page_token=visit.query("page"))
    return visit.page("logs", id=request.execution_id, page=await visit.call(rpcs.LIST_LOG_LINES, request))


async def output(visit: Visit) -> web.Response:
    request = pb.GetOutputRequest(execution_id=id_in(visit), task=int(visit.path["task"]))
    data = (await visit.call(rpcs.GET_OUTPUT, request)).data
    return download(data, f"output-{request.execution_id}-{request.task}.json")


async def _input(visit: Visit, execution: pb.Execution) -> Event | str:
    """Its event, or why that cannot be shown."""
    request = GetEventRequest(id=execution.event_id, body_limit=previews.BODY_BYTES)
    try:
        return (await visit.call(rpcs.GET_EVENT, request)).event
    except NotFound:
        return "its event has expired, so it can be neither retried nor restarted"
    except (Unavailable, DeadlineExceeded, InvalidState) as error:
        return str(error)


async def _children(visit: Visit, execution: pb.Execution) -> pb.ListExecutionsResponse:
    if any(task.child_id for step in execution.steps for task in step.tasks):
        return await newest(visit, pb.ExecutionFilter(parent=execution.id), 10)
    return pb.ListExecutionsResponse()
