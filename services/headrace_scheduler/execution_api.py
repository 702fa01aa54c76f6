"""ExecutionService."""

from collections.abc import Container
from typing import Any

from headrace import wire
from headrace.errors import NotFound
from headrace.names import is_id
from headrace.v1 import executions_pb2 as pb
from headrace.v1 import executions_pb2_grpc
from headrace_runtime import rpc
from headrace_scheduler import filters
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.views import Viewer
from headrace_scheduler.waiters import Waiters, no_such_execution
from headrace_store import lookups
from headrace_store.database import Database


class ExecutionApi(executions_pb2_grpc.ExecutionServiceServicer):
    def __init__(
        self, db: Database, catalog: Catalog, waiters: Waiters, running_here: Container[str]
    ) -> None:
        self._db, self._catalog, self._waiters, self._running_here = db, catalog, waiters, running_here
        self.streams = rpc.BatchedStreams(self._wait, pb.WaitExecutionStreamResponse)

    @rpc.refusing
    async def GetExecution(
        self, request: pb.GetExecutionRequest, context: rpc.Context
    ) -> pb.GetExecutionResponse:
        async with self._db.snapshot() as db:
            rows = await db.fetch(lookups.SUMMARY, id=_checked(request.id))
            views = await Viewer(db, self._catalog).executions(rows, details=True)
        if not views:
            raise no_such_execution(request.id)
        return pb.GetExecutionResponse(execution=views[0])

    @rpc.refusing
    async def GetOutput(self, request: pb.GetOutputRequest, context: rpc.Context) -> pb.GetOutputResponse:
        async with self._db.snapshot() as db:
            data = await lookups.output(db, _checked(request.execution_id), request.task)
        if data is None:
            raise NotFound(f"execution {request.execution_id} has no output from task {request.task}")
        return pb.GetOutputResponse(data=data)

    @rpc.refusing
    async def ListExecutions(
        self, request: pb.ListExecutionsRequest, context: rpc.Context
    ) -> pb.ListExecutionsResponse:
        size, filter = filters.page_size(request.page_size), filters.filter_of(request.filter)
        before_id = filters.last_of(request.page_token)
        async with self._db.snapshot() as db:
            rows = await lookups.page(db, filter, before_id, size + 1)
            views = await Viewer(db, self._catalog).executions(rows[:size], details=request.details)
        token = filters.token_of(views[-1].id) if len(rows) > size else None
        return pb.ListExecutionsResponse(executions=views, next_page_token=token)

    @rpc.refusing
    async def CountExecutions(
        self, request: pb.CountExecutionsRequest, context: rpc.Context
    ) -> pb.CountExecutionsResponse:
        filter = filters.filter_of(request.filter)
        async with self._db.snapshot() as db:
            return pb.CountExecutionsResponse(count=await lookups.count(db, filter))

    def _wait(self, request: pb.WaitExecutionRequest, reply: rpc.Reply) -> None:
        id = _checked(request.id)
        statuses = wire.STATUSES.words(request.statuses) if request.statuses else ()
        self._waiters.add(id, statuses, reply, running_here=id in self._running_here)

    @rpc.refusing
    async def WaitExecution(self, request: pb.WaitExecutionRequest, context: rpc.Context) -> Any:
        return await rpc.answer(self._wait, request)

    @rpc.refusing
    async def WaitExecutionStream(self, request_iterator: Any, context: rpc.Context) -> Any:  # type: ignore[override]
        await self.streams.serve(context)


def _checked(id: str) -> str:
    if not is_id(id):
        raise no_such_execution(id)
    return id
