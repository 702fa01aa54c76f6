"""The overview, one deployment, its switch and its backlog, and the workers."""

import asyncio

from aiohttp import web

from headrace import wire
from headrace.client import rpcs
from headrace.client.overview import overviews_of
from headrace.durations import parse_duration
from headrace.errors import DeadlineExceeded, InvalidState, Unavailable
from headrace.overview import Overview
from headrace.v1 import deployments_pb2 as pb
from headrace.v1.operations_pb2 import OPERATION_STATUS_RUNNING, ListOperationsRequest, Operation
from headrace.v1.sources_pb2 import ListSourcesRequest
from headrace_console import attention, diagram, filters
from headrace_console.pages.executions import MOST_COUNTED, count, newest
from headrace_console.rendering import url
from headrace_console.visits import ACTOR, Visit, redirect

_MOST_CARDS = 24


async def overview(visit: Visit) -> web.Response:
    views, of_sources, running = await asyncio.gather(_views(visit), _source_concerns(visit), _running(visit))
    concerns = attention.of_deployments(views)
    troubled = {concern.subject for concern in concerns}
    # With many deployments, those in trouble get the cards. Those that never ran come last.
    chosen = sorted(views, key=lambda view: (view.name not in troubled, not view.counts))[:_MOST_CARDS]
    carded = {view.name for view in chosen}
    return visit.page(
        "overview",
        views=sorted(chosen, key=lambda view: (not view.counts, view.name)),
        others=[view for view in views if view.name not in carded],
        concerns=concerns + of_sources,
        running=running,
    )


async def show(visit: Visit) -> web.Response:
    deployment = await _get(visit)
    [view], workers = await asyncio.gather(
        _views(visit, deployment.name),
        visit.call(rpcs.LIST_WORKERS, pb.ListWorkersRequest(deployment=deployment.name)),
    )
    return visit.page(
        "deployment",
        deployment=deployment,
        view=view,
        concerns=attention.of_deployments([view]),
        boxes=diagram.of(deployment.arrangement),
        workers=workers,
    )


async def backlog(visit: Visit) -> web.Response:
    deployment = await _get(visit)
    given = {"deployment": deployment.name, "status": "HELD"}
    held = filters.read(given)
    page, total, running = await asyncio.gather(
        newest(visit, held), count(visit, held, MOST_COUNTED), _running(visit)
    )
    running = [operation for operation in running if operation.filter.deployment == deployment.name]
    return visit.page("backlog", deployment=deployment, given=given, page=page, total=total, running=running)


async def ask_off(visit: Visit) -> web.Response:
    return visit.page("switch_off", deployment=await _get(visit))


async def switch(visit: Visit) -> web.Response:
    name, side = visit.path["name"], visit.path["switch"]
    request = pb.SwitchDeploymentRequest(name=name, on=side == "on", actor=ACTOR)
    await visit.call(rpcs.SWITCH_DEPLOYMENT, request, held=wire.WAIT_SECONDS)
    # What is held is the next thing to decide on.
    holds = (
        side == "off" or (await count(visit, filters.read({"deployment": name, "status": "HELD"}), 1)).count
    )
    return redirect(url("deployments", name, *["backlog"] * bool(holds), done=side))


async def workers(visit: Visit) -> web.Response:
    request = pb.ListWorkersRequest(deployment=visit.query("deployment"), page_token=visit.query("page"))
    return visit.page("workers", workers=await visit.call(rpcs.LIST_WORKERS, request))


async def _get(visit: Visit) -> pb.Deployment:
    return (
        await visit.call(rpcs.GET_DEPLOYMENT, pb.GetDeploymentRequest(name=visit.path["name"]))
    ).deployment


async def _views(visit: Visit, name: str = "") -> list[Overview]:
    period = parse_duration(visit.query("period") or "1h", "the period")
    request = pb.GetOverviewRequest(deployment=name, period=period)
    return overviews_of(await visit.call(rpcs.GET_OVERVIEW, request))


async def _running(visit: Visit) -> list[Operation]:
    page = await visit.call(rpcs.LIST_OPERATIONS, ListOperationsRequest())
    return [operation for operation in page.operations if operation.status == OPERATION_STATUS_RUNNING]


async def _source_concerns(visit: Visit) -> list[attention.Concern]:
    """The rest of the overview is worth seeing while intake is away."""
    try:
        page = await visit.call(rpcs.LIST_SOURCES, ListSourcesRequest(page_size=1000))
    except (Unavailable, DeadlineExceeded, InvalidState) as error:
        return [
            attention.Concern("bad", "intake", "Not answering", str(error), url("sources"), "See the sources")
        ]
    return attention.of_sources(page.sources, page.unknown_source_refusals)
