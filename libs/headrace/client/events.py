"""`client.events`"""

from headrace import wire
from headrace.client import blocking, rpcs
from headrace.client.transport import Transport
from headrace.records import Event
from headrace.v1.events_pb2 import GetEventRequest
from headrace.values import encodable


class Events:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def get(self, id: str) -> Event:
        """One stored event, with its body as it was sent."""
        return wire.event_of(
            (await self._transport.call(rpcs.GET_EVENT, GetEventRequest(id=encodable(id)))).event
        )


class SyncEvents(blocking.Blocking):
    get = blocking.method(Events.get)
