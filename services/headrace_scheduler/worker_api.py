"""WorkerService."""

import asyncio
import random
from contextlib import suppress
from typing import Any

import grpc

from headrace.durations import microseconds
from headrace.errors import HeadraceError, InvalidArgument, InvalidState, NotFound, Unavailable
from headrace.names import check_name, is_id
from headrace.v1 import workers_pb2 as pb
from headrace.v1 import workers_pb2_grpc
from headrace.v1.notices_pb2 import Notice
from headrace.v1.workflows_pb2 import Workflow
from headrace_lifecycle.reconnects import Reconcile
from headrace_runtime import bus, rpc
from headrace_runtime.logs import log
from headrace_runtime.service import wait_for
from headrace_runtime.settings import Settings
from headrace_scheduler import polling, reports
from headrace_scheduler.agenda import Agenda
from headrace_scheduler.catalog import Catalog, no_such_deployment
from headrace_scheduler.hellos import Declared, idle_offers, read_hello, read_put
from headrace_scheduler.orders import Order
from headrace_scheduler.pollers import Pollers
from headrace_scheduler.registration import register
from headrace_scheduler.streams import WorkerStream
from headrace_store import catalog as stored
from headrace_store import inputs, transitions
from headrace_store.database import Database

# How long a worker counts as live after its scheduler last vouched for it, in microseconds.
_LIVE_FOR = 10_000_000


class WorkerApi(workers_pb2_grpc.WorkerServiceServicer):
    def __init__(
        self, db: Database, notices: bus.Bus, catalog: Catalog, agenda: Agenda, settings: Settings
    ) -> None:
        self._db, self._bus, self._catalog, self._agenda = db, notices, catalog, agenda
        self._dispatch = agenda.dispatch
        self._output_limit, self._usual_retention = (
            settings.output_limit,
            microseconds(settings.event_retention),
        )
        self._block_depth = settings.block_depth
        self._connection_age = settings.connection_age.total_seconds()
        self._farewells: set[asyncio.Task[None]] = set()
        self._pollers = Pollers()
        self._renewed_at = 0
        self._closed = False

    @rpc.refusing
    async def Work(self, request_iterator: Any, context: rpc.Context) -> Any:  # type: ignore[override]
        first = await reports.read(context, first=True)
        stream, warnings = await self._welcome(first.hello)
        receiving = asyncio.create_task(self._receive(stream, first, context))
        # By then its connection is too old for new calls, so the worker's next stream is balanced afresh.
        moving = asyncio.get_running_loop().call_later(
            self._connection_age * random.uniform(1.2, 1.5), self._move, stream
        )
        try:
            await context.write(
                pb.WorkResponse(welcome=pb.Welcome(output_limit=self._output_limit, warnings=warnings))
            )
            confirmed = False
            while True:
                stream.wake.clear()
                while message := stream.take():
                    await context.write(message)
                if stream.ended:
                    raise stream.ended
                if confirmed or not stream.draining:
                    await stream.wake.wait()
                elif stream.held:
                    # A slot that a failed commit gives back wakes nobody.
                    await wait_for(stream.wake, 0.1)
                else:
                    # A task fills its slot from before its commit, so none can be on its way.
                    confirmed = True
                    await context.write(pb.WorkResponse(drained=True))
        finally:
            moving.cancel()
            receiving.cancel()
            self._part_with(stream)

    @rpc.refusing
    async def GetInput(self, request: pb.GetInputRequest, context: rpc.Context) -> pb.GetInputResponse:
        id, data = request.execution_id, None
        if is_id(id):
            async with self._db.snapshot() as db:
                if request.attachment:
                    data = await inputs.attachment(db, id, request.attachment)
                elif request.task:
                    data = await (inputs.item_errors if request.item_errors else inputs.output)(
                        db, id, request.task
                    )
                elif content := await inputs.content(db, id):
                    data = content[0]
        if data is None:
            raise NotFound(f"execution {id!r:.200} has no such input")
        return pb.GetInputResponse(data=data)

    @rpc.refusing
    async def PollTasks(self, request: pb.PollTasksRequest, context: rpc.Context) -> pb.PollTasksResponse:
        if self._closed:
            raise rpc.stopping()
        return await polling.poll(self._agenda, self._pollers, self._db.now(), request)

    @rpc.refusing
    async def ReportTasks(
        self, request: pb.ReportTasksRequest, context: rpc.Context
    ) -> pb.ReportTasksResponse:
        if self._closed or self._db.outage:
            raise rpc.stopping() if self._closed else Unavailable(self._db.outage or "")
        return await polling.report(self._agenda, request, self._output_limit)

    @rpc.refusing
    async def CountPools(self, request: pb.CountPoolsRequest, context: rpc.Context) -> pb.CountPoolsResponse:
        return await polling.count(self._db, request)

    @rpc.refusing
    async def PutDeployment(
        self, request: pb.PutDeploymentRequest, context: rpc.Context
    ) -> pb.PutDeploymentResponse:
        declared = read_put(request.offer, self._db.now(), self._catalog.bounds, self._block_depth)
        warnings = await register(
            self._db, None, declared, 0, fresh=True, usual_retention=self._usual_retention
        )
        await self._adopt(declared)
        return pb.PutDeploymentResponse(version=declared.offers[0].tree.version, warnings=warnings)

    @rpc.refusing
    async def GetWorkflow(
        self, request: pb.GetWorkflowRequest, context: rpc.Context
    ) -> pb.GetWorkflowResponse:
        name, version = check_name(request.deployment, "workflow"), request.version
        if not version:
            await self._catalog.refresh()
            if not (version := self._catalog.current.get(name, "")):
                raise no_such_deployment(name)
        definition = await self._catalog.definition(self._db, name, check_name(version, "version"))
        return pb.GetWorkflowResponse(workflow=Workflow.FromString(definition), version=version)

    async def renew(self) -> None:
        """Vouch for the connected workers, if it is time to."""
        now, streams = self._db.now(), [stream.id for stream in self._dispatch.streams if not stream.polls]
        streams += (pollers := await self._pollers.rows(self._db, _LIVE_FOR))
        if streams and abs(now - self._renewed_at) > _LIVE_FOR // 4:
            loads = [f"{stream.id}{len(stream.held)}" for stream in self._dispatch.streams]
            loads += [f"{row}0" for row in pollers]
            await self._db.fetch(stored.RENEW_STREAMS, streams=streams, loads=loads, until=now + _LIVE_FOR)
            self._renewed_at = now

    def close(self) -> None:
        """Welcome no more workers, and give out no more tasks."""
        self._closed = True
        for stream in self._dispatch.streams:
            stream.draining = True
            stream.wake.set()

    async def finish(self) -> None:
        """End every stream, and wait until the database knows of the workers that have left."""
        for stream in list(self._dispatch.streams):
            self._part_with(stream, rpc.stopping(), moves=True)
        await asyncio.gather(*self._farewells)

    async def _welcome(self, hello: pb.Hello) -> tuple[WorkerStream, list[str]]:
        db, heard_at = self._db, self._db.now()
        stream, declared = read_hello(hello, heard_at, self._catalog.bounds, self._block_depth)
        if self._closed:
            raise rpc.stopping()
        for old in list(self._dispatch.streams):
            if old.worker == stream.worker and not old.polls:
                self._part_with(
                    old, InvalidState(f"another worker has connected under the name {old.worker!r}")
                )
        warnings = await register(
            db,
            stream,
            declared,
            db.now() + _LIVE_FOR,
            fresh=not hello.reconnecting,
            usual_retention=self._usual_retention,
        )
        await self._adopt(declared)
        warnings += await idle_offers(db, self._catalog, stream)
        reconcile = Reconcile(stream.worker, stream, not hello.reconnecting, heard_at)
        for (execution_id,) in await db.fetch(transitions.LEASED_TO_WORKER, worker=stream.worker):
            self._agenda.submit(Order(execution_id, reconcile))
        queues = await db.fetch(transitions.QUEUES_WITH_JOBS)
        if self._closed:
            raise rpc.stopping()
        self._dispatch.join(stream)
        self._agenda.look_for_work(queues)
        log.info("a worker connected", worker=stream.worker, deployments=len(stream.offers))
        return stream, warnings

    async def _adopt(self, declared: Declared) -> None:
        self._catalog.trees |= {
            (offer.deployment, offer.tree.version): offer.tree for offer in declared.offers
        }
        await self._catalog.refresh()
        self._bus.publish(bus.CATALOG, Notice(catalog_changed=True))

    async def _receive(self, stream: WorkerStream, message: Any, context: rpc.Context) -> None:
        agenda = self._agenda
        try:
            while message is not grpc.aio.EOF:
                stream.heard_at = self._db.now()
                if message.draining and not stream.draining:
                    stream.draining = True
                    # It starts nothing more, so its version must not stay the current one.
                    self._withdraw(stream)
                    stream.wake.set()
                agenda.inbox.add(reports.orders_of(stream, message, self._output_limit))
                while agenda.inbox.full:
                    await asyncio.sleep(0.01)
                message = await reports.read(context)
            stream.end(Unavailable("the worker closed its stream"))
        except HeadraceError as error:
            stream.end(error)
        except Exception as error:
            stream.end(InvalidArgument(f"the worker's message could not be read: {error}"))

    def _move(self, stream: WorkerStream) -> None:
        if not stream.draining:
            self._part_with(stream, Unavailable("the stream has reached its age; connect again"), moves=True)

    def _part_with(self, stream: WorkerStream, why: HeadraceError | None = None, moves: bool = False) -> None:
        """One that `moves` keeps its row until its next stream, or an older version would be current meanwhile."""
        if stream.polls or stream not in self._dispatch.streams:
            return
        stream.end(why or Unavailable("the worker's stream broke"))
        self._dispatch.leave(stream)
        for token in stream.take_back_unsent():
            self._agenda.hand_back(token)
        stream.held.clear()
        if not moves:
            log.info("a worker left", worker=stream.worker)
            self._withdraw(stream)

    def _withdraw(self, stream: WorkerStream) -> None:
        farewell = asyncio.create_task(self._forget(stream))
        self._farewells.add(farewell)
        farewell.add_done_callback(self._farewells.discard)

    async def _forget(self, stream: WorkerStream) -> None:
        # If this fails, the row runs out by itself.
        with suppress(Unavailable):
            await self._db.fetch(stored.DROP_STREAM, stream=stream.id)
            self._bus.publish(bus.CATALOG, Notice(catalog_changed=True))
            await self._catalog.refresh()
            self._agenda.look_for_work()
