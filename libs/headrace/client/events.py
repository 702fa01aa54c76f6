"""`client.events`"""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Unpack

from headrace import wire
from headrace.client import blocking, rpcs
from headrace.client.actions import request_id_of
from headrace.client.filters import EventKeywords, event_filter_of
from headrace.client.transport import Transport
from headrace.errors import InvalidArgument, NotFound
from headrace.records import Event, Receipt
from headrace.v1.events_pb2 import GetEventRequest, ListEventsRequest, ReplayEventRequest
from headrace.values import encodable


class Events:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def get(self, id: str, *, body_limit: int | None = None) -> Event:
        """One stored event, with its body as it was sent, or only the first `body_limit` bytes of it."""
        request = GetEventRequest(id=encodable(id), body_limit=body_limit)
        return wire.event_of((await self._transport.call(rpcs.GET_EVENT, request)).event)

    async def expires_at(self, id: str) -> datetime:
        """The earliest that an event can be collected. It stays longer while an execution needs it."""
        request = GetEventRequest(id=encodable(id), body_limit=0)
        return (await self._transport.call(rpcs.GET_EVENT, request)).expires_at.ToDatetime(UTC)

    async def list(self, *, bodies: bool = True, **filter: Unpack[EventKeywords]) -> AsyncIterator[Event]:
        """The events that match, newest first. `bodies=False` is quicker, and leaves each body empty."""
        request = ListEventsRequest(filter=event_filter_of(filter), bodies=bodies)
        async for page in self._transport.pages(rpcs.LIST_EVENTS, request):
            for event in page.events:
                if not bodies or event.HasField("body"):
                    yield wire.event_of(event)
                    continue
                # It may have been collected since the page was read.
                with suppress(NotFound):
                    yield await self.get(event.id)

    async def replay(
        self, id: str, *, test: bool = False, deployment: str | None = None, request_id: str | None = None
    ) -> Receipt:
        """Run a stored event again, on each deployment that takes it or on the one named.

        With `test`, it starts test runs. `operations.replay` replays many.
        """
        request = ReplayEventRequest(
            id=encodable(id),
            test=test,
            deployment=one_deployment(deployment),
            request_id=request_id_of(request_id),
        )
        replayed = await self._transport.call(rpcs.REPLAY_EVENT, request)
        return Receipt(id, replayed.execution_ids[:], False, replayed.note or None)


def one_deployment(name: str | None) -> str | None:
    if name == "":
        raise InvalidArgument("deployment is empty; give a name, or leave it out to replay on each")
    return name and encodable(name)


class SyncEvents(blocking.Blocking):
    get = blocking.method(Events.get)
    expires_at = blocking.method(Events.expires_at)
    replay = blocking.method(Events.replay)
    list = blocking.iterator(Events.list)
