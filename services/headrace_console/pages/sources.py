"""Sources, and what they have received and refused."""

import asyncio

from aiohttp import web

from headrace.client import rpcs
from headrace.v1 import sources_pb2 as pb
from headrace.v1.events_pb2 import EventFilter, ListEventsRequest
from headrace_console.visits import Visit


async def get(visit: Visit, name: str) -> pb.Source:
    return (await visit.call(rpcs.GET_SOURCE, pb.GetSourceRequest(name=name))).source


async def all_sources(visit: Visit) -> web.Response:
    page, latest = await asyncio.gather(
        visit.call(rpcs.LIST_SOURCES, pb.ListSourcesRequest(page_token=visit.query("page"))),
        visit.call(rpcs.LIST_EVENTS, ListEventsRequest(page_size=10)),
    )
    return visit.page("sources", page=page, latest=latest.events)


async def show(visit: Visit) -> web.Response:
    source = await get(visit, visit.path["name"])
    request = ListEventsRequest(
        filter=EventFilter(source=source.name), page_size=25, page_token=visit.query("page")
    )
    return visit.page("source", source=source, page=await visit.call(rpcs.LIST_EVENTS, request))
