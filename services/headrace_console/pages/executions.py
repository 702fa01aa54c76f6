"""Listing executions, and finding one."""

from contextlib import suppress

from aiohttp import web

from headrace.client import rpcs
from headrace.errors import InvalidArgument, NotFound
from headrace.names import is_id
from headrace.overview import Count
from headrace.v1 import executions_pb2 as pb
from headrace.v1.actions_pb2 import ACTION_KIND_UNSPECIFIED, ActionKind
from headrace.v1.deployments_pb2 import ListDeploymentsRequest
from headrace.v1.events_pb2 import EventFilter, ListEventsRequest
from headrace.v1.operations_pb2 import GetOperationRequest
from headrace_console import filters, words
from headrace_console.rendering import url
from headrace_console.visits import Visit, redirect

MOST_COUNTED, MOST_READ = 100_000, 10_000
"""The first is for counts that an index alone can give."""


async def newest(visit: Visit, filter: pb.ExecutionFilter, size: int = 50) -> pb.ListExecutionsResponse:
    request = pb.ListExecutionsRequest(filter=filter, page_size=size, page_token=visit.query("page"))
    return await visit.call(rpcs.LIST_EXECUTIONS, request)


async def count(
    visit: Visit, filter: pb.ExecutionFilter, most: int, action: ActionKind = ACTION_KIND_UNSPECIFIED
) -> Count:
    request = pb.CountExecutionsRequest(filter=filter, limit=most + 1, action=action)
    found = (await visit.call(rpcs.COUNT_EXECUTIONS, request)).count
    return Count(min(found, most), found > most)


async def search(visit: Visit) -> web.Response:
    given = filters.given_in(visit.request.query)
    listed = await visit.call(rpcs.LIST_DEPLOYMENTS, ListDeploymentsRequest(page_size=1000))
    values = {
        "given": given,
        "names": {deployment.name: deployment.name for deployment in listed.deployments},
        "source": next((deployment.source for deployment in listed.deployments), "SOURCE"),
    }
    try:
        filter = filters.read(given)
        page = await newest(visit, filter)
    except InvalidArgument as error:
        return visit.page("executions", 400, problem=str(error), **values)
    total = Count(len(page.executions), False)
    if page.next_page_token or visit.query("page"):
        total = await count(visit, filter, MOST_READ)
    actions = words.offered(action for execution in page.executions for action in execution.actions)
    return visit.page("executions", problem=None, actions=actions, page=page, total=total, **values)


async def find(visit: Visit) -> web.Response:
    """Keys can look like ids, so both are tried."""
    if not (key := visit.query("q").strip()):
        return redirect(url("executions"))
    if is_id(id := key.lower()) and (kind := await _kind_of(visit, id)):
        return redirect(url(kind, id))
    match (await newest(visit, pb.ExecutionFilter(key=key), 2)).executions[:]:
        case [only]:
            return redirect(url("executions", only.id))
        case [_, _]:
            return redirect(url("executions", key=key))
    for event in (await visit.call(rpcs.LIST_EVENTS, ListEventsRequest(filter=EventFilter(key=key)))).events:
        return redirect(url("events", event.id))
    raise NotFound(f"nothing has the id or key {key!r:.200}; give the whole of it")


async def _kind_of(visit: Visit, id: str) -> str | None:
    if (await newest(visit, pb.ExecutionFilter(ids=[id]))).executions:
        return "executions"
    with suppress(NotFound):
        await visit.call(rpcs.GET_OPERATION, GetOperationRequest(id=id))
        return "operations"
    found = await visit.call(rpcs.LIST_EVENTS, ListEventsRequest(filter=EventFilter(ids=[id])))
    return "events" if found.events else None


async def no_such_page(visit: Visit) -> web.Response:
    raise NotFound("the console has no page at this address")
