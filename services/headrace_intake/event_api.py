"""EventService."""

from headrace.durations import microseconds
from headrace.errors import NotFound
from headrace.names import is_id, request_key
from headrace.v1 import events_pb2 as pb
from headrace.v1 import events_pb2_grpc
from headrace_runtime import bus, paging, rpc
from headrace_runtime.settings import Settings
from headrace_store import event_lookups, replays
from headrace_store.database import Database, Row
from headrace_store.event_lookups import EventFilter
from headrace_store.events import timestamp
from headrace_store.routes import Routes, notice_of


class EventApi(events_pb2_grpc.EventServiceServicer):
    def __init__(self, db: Database, notices: bus.Bus, routes: Routes, settings: Settings) -> None:
        self._usual_retention = microseconds(settings.event_retention)
        self._db, self._bus, self._routes = db, notices, routes

    @rpc.refusing
    async def GetEvent(self, request: pb.GetEventRequest, context: rpc.Context) -> pb.GetEventResponse:
        limit = request.body_limit if request.HasField("body_limit") else None
        async with self._db.snapshot() as db:
            event = await event_lookups.get(db, _checked(request.id), limit)
        if event is None:
            raise _no_such_event(request.id)
        await self._routes.refresh(self._db)
        source = self._routes.sources.get(event.source)
        period = (source and source.retention) or self._usual_retention
        return pb.GetEventResponse(
            event=event, expires_at=timestamp(event.received_at.ToMicroseconds() + period)
        )

    @rpc.refusing
    async def ListEvents(self, request: pb.ListEventsRequest, context: rpc.Context) -> pb.ListEventsResponse:
        size, before = paging.page_size(request.page_size), paging.last_of(request.page_token, is_id)
        async with self._db.snapshot() as db:
            found = await event_lookups.page(
                db, EventFilter.of(request.filter), before, size + 1, request.bodies
            )
        token = paging.token_of(found[size - 1].id) if len(found) > size else None
        return pb.ListEventsResponse(events=found[:size], next_page_token=token)

    @rpc.refusing
    async def ReplayEvent(
        self, request: pb.ReplayEventRequest, context: rpc.Context
    ) -> pb.ReplayEventResponse:
        id, key = _checked(request.id), request_key(request.request_id)
        async with self._db.transaction("read") as tx:
            if not (locked := await event_lookups.lock_next(tx, EventFilter([id]), "", 1)):
                raise _no_such_event(id)
            if (first := (await replays.of_events(tx, [id])).get(id, {}).get(key)) is not None:
                return self._replayed(first, locked[0])
            new = (
                await replays.replay(
                    tx, self._routes, locked, key, self._db.now(), request.test, request.deployment
                )
            )[id]
        if notice := notice_of(new):
            self._bus.publish(bus.WORK, notice)
        return self._replayed([execution.id for execution in new], locked[0])

    def _replayed(self, execution_ids: list[str], event: Row) -> pb.ReplayEventResponse:
        _, source, type, *_ = event
        note = None if execution_ids else self._routes.why_none(source, type)
        return pb.ReplayEventResponse(execution_ids=execution_ids, note=note)


def _checked(id: str) -> str:
    if not is_id(id):
        raise _no_such_event(id)
    return id


def _no_such_event(id: str) -> NotFound:
    return NotFound(f"there is no event {id!r:.200}; check the id. Events expire in time")
