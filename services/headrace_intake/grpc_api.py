"""IntakeService and EventService."""

from typing import Any

from headrace.errors import InvalidArgument, NotFound
from headrace.names import is_id, request_key
from headrace.v1 import events_pb2, events_pb2_grpc, intake_pb2, intake_pb2_grpc
from headrace_intake.committer import Committer
from headrace_intake.routes import Routes, announce
from headrace_runtime import rpc
from headrace_runtime.bus import Bus
from headrace_store import events
from headrace_store.database import Database

_LATEST_START = 7_258_118_400_000_000  # 2200-01-01


class IntakeApi(intake_pb2_grpc.IntakeServiceServicer):
    def __init__(self, committer: Committer) -> None:
        self._committer = committer
        self.streams = rpc.BatchedStreams(self._deliver, intake_pb2.DeliverStreamResponse)

    def _deliver(self, request: intake_pb2.DeliverRequest, reply: rpc.Reply) -> None:
        headers = request.headers.items() if request.headers else ()
        at = _start_of(request) if request.HasField("at") else None
        self._committer.submit(request.source, request.key, headers, request.body, reply, at, request.test)

    @rpc.refusing
    async def Deliver(self, request: intake_pb2.DeliverRequest, context: rpc.Context) -> Any:
        return await rpc.answer(self._deliver, request)

    @rpc.refusing
    async def DeliverStream(self, request_iterator: Any, context: rpc.Context) -> Any:  # type: ignore[override]
        await self.streams.serve(context)


def _start_of(request: intake_pb2.DeliverRequest) -> int:
    if request.test:
        raise InvalidArgument(
            "a test run starts at once, so it takes no start time; leave out one of the two"
        )
    at = rpc.microseconds_of(request.at, "the start time")
    if at > _LATEST_START:
        raise InvalidArgument(
            f"the start time is in the year {request.at.ToDatetime().year}; give one before 2200"
        )
    return at


class EventApi(events_pb2_grpc.EventServiceServicer):
    def __init__(self, db: Database, notices: Bus, routes: Routes) -> None:
        self._db, self._bus, self._routes = db, notices, routes

    @rpc.refusing
    async def GetEvent(
        self, request: events_pb2.GetEventRequest, context: rpc.Context
    ) -> events_pb2.GetEventResponse:
        event = await events.get(self._db, request.id) if is_id(request.id) else None
        if event is None:
            raise _no_such_event(request.id)
        return events_pb2.GetEventResponse(event=event)

    @rpc.refusing
    async def ReplayEvent(
        self, request: events_pb2.ReplayEventRequest, context: rpc.Context
    ) -> events_pb2.ReplayEventResponse:
        db, routes, key = self._db, self._routes, request_key(request.request_id)
        found = await db.fetch(events.SOURCE, id=request.id) if is_id(request.id) else None
        if not found:
            raise _no_such_event(request.id)
        [(source,)] = found
        while (ids := (await events.replays_of(db, request.id)).get(key)) is None:
            await routes.refresh()
            now = db.now()
            new = [
                e
                for e in routes.executions(source, now, None, request.test)
                if request.deployment in ("", e.deployment)
            ]
            if request.deployment and not new:
                raise NotFound(
                    f"source {source!r} feeds no deployment named {request.deployment!r:.200}; check the name"
                )
            if await events.replay_if_new(db, request.id, key, new, routes.revision, now):
                announce(self._bus, new)
        return events_pb2.ReplayEventResponse(execution_ids=ids)


def _no_such_event(id: str) -> NotFound:
    return NotFound(f"there is no event {id!r:.200}; check the id")
