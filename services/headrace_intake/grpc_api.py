"""IntakeService and EventService."""

from typing import Any

from headrace.errors import NotFound
from headrace.names import is_id
from headrace.v1 import events_pb2, events_pb2_grpc, intake_pb2, intake_pb2_grpc
from headrace_intake.committer import Committer
from headrace_runtime import rpc
from headrace_store import events
from headrace_store.database import Database


class IntakeApi(intake_pb2_grpc.IntakeServiceServicer):
    def __init__(self, committer: Committer) -> None:
        self._committer = committer
        self.streams = rpc.BatchedStreams(self._deliver, intake_pb2.DeliverStreamResponse)

    def _deliver(self, request: intake_pb2.DeliverRequest, reply: rpc.Reply) -> None:
        headers = request.headers.items() if request.headers else ()
        self._committer.submit(request.source, request.key, headers, request.body, reply)

    @rpc.refusing
    async def Deliver(self, request: intake_pb2.DeliverRequest, context: rpc.Context) -> Any:
        return await rpc.answer(self._deliver, request)

    @rpc.refusing
    async def DeliverStream(self, request_iterator: Any, context: rpc.Context) -> Any:  # type: ignore[override]
        await self.streams.serve(context)


class EventApi(events_pb2_grpc.EventServiceServicer):
    def __init__(self, db: Database) -> None:
        self._db = db

    @rpc.refusing
    async def GetEvent(
        self, request: events_pb2.GetEventRequest, context: rpc.Context
    ) -> events_pb2.GetEventResponse:
        event = await events.get(self._db, request.id) if is_id(request.id) else None
        if event is None:
            raise NotFound(f"there is no event {request.id!r:.200}; check the id")
        return events_pb2.GetEventResponse(event=event)
