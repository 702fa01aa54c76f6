"""`client.events`"""

from headrace import wire
from headrace.client import blocking, rpcs
from headrace.client.actions import request_id_of
from headrace.client.transport import Transport
from headrace.errors import InvalidArgument
from headrace.records import Event, Receipt
from headrace.v1.events_pb2 import GetEventRequest, ReplayEventRequest
from headrace.values import encodable


class Events:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def get(self, id: str) -> Event:
        """One stored event, with its body as it was sent."""
        return wire.event_of(
            (await self._transport.call(rpcs.GET_EVENT, GetEventRequest(id=encodable(id)))).event
        )

    async def replay(
        self, id: str, *, test: bool = False, deployment: str | None = None, request_id: str | None = None
    ) -> Receipt:
        """Run a stored event again, on each deployment of its source or on the one named.

        With `test`, it starts test runs.
        """
        if deployment == "":
            raise InvalidArgument("deployment is empty; give a name, or leave it out to replay on each")
        request = ReplayEventRequest(
            id=encodable(id),
            test=test,
            deployment=encodable(deployment or ""),
            request_id=request_id_of(request_id),
        )
        return Receipt(id, (await self._transport.call(rpcs.REPLAY_EVENT, request)).execution_ids[:], False)


class SyncEvents(blocking.Blocking):
    get = blocking.method(Events.get)
    replay = blocking.method(Events.replay)
