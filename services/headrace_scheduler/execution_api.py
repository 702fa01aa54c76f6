"""ExecutionService."""

import asyncio
from typing import Any

from headrace import values, wire
from headrace.client.reading import rest_after
from headrace.errors import InvalidState, NotFound
from headrace.names import check_name, is_id, request_key
from headrace.v1 import executions_pb2 as pb
from headrace.v1 import executions_pb2_grpc
from headrace_lifecycle.actions import ALLOWED_FROM
from headrace_runtime import paging, rpc
from headrace_scheduler import filters, task_views
from headrace_scheduler.acts import act_of
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.records import Reader
from headrace_scheduler.steering import Answer, Request, Steering
from headrace_scheduler.tallies import Tallies
from headrace_scheduler.views import Viewer
from headrace_scheduler.waiters import Waiters, no_such_execution
from headrace_store import expiry, inputs, listing, lookups, transitions
from headrace_store.database import Connection, Database
from headrace_store.events import timestamp


class ExecutionApi(executions_pb2_grpc.ExecutionServiceServicer):
    def __init__(
        self,
        db: Database,
        catalog: Catalog,
        reader: Reader,
        waiters: Waiters,
        steering: Steering,
        data_limit: int,
    ) -> None:
        self._db, self._catalog, self._reader = db, catalog, reader
        self._waiters, self._steering, self._data_limit = waiters, steering, data_limit
        self._tallies = Tallies()
        self.streams = rpc.BatchedStreams(self._wait, pb.WaitExecutionStreamResponse)

    def _viewer(self, db: Connection) -> Viewer:
        return Viewer(db, self._catalog, self._reader, self._tallies)

    async def _get(self, id: str, as_of: Answer | None = None) -> pb.Execution:
        async with self._db.snapshot() as db:
            rows = await db.fetch(lookups.SUMMARY, id=_checked(id))
            if as_of is not None:
                rows = [transitions.with_state(row, as_of.revision, as_of.state) for row in rows]
            views = await self._viewer(db).executions(rows, details=True)
        if not views:
            raise no_such_execution(id)
        return views[0]

    @rpc.refusing
    async def GetExecution(
        self, request: pb.GetExecutionRequest, context: rpc.Context
    ) -> pb.GetExecutionResponse:
        return pb.GetExecutionResponse(execution=await self._get(request.id))

    @rpc.refusing
    async def ApplyAction(
        self, request: pb.ApplyActionRequest, context: rpc.Context
    ) -> pb.ApplyActionResponse:
        id, size = _checked(request.id), len(request.action.data)
        values.check_size(size, self._data_limit, "the data")
        act = act_of(request.action, request.actor, self._db.now())
        answer = await self._steering.ask(
            Request(id, act, request_key(request.request_id), size, no_such_execution(id))
        )
        return pb.ApplyActionResponse(execution=await self._get(id, answer))

    @rpc.refusing
    async def DeleteExecution(
        self, request: pb.DeleteExecutionRequest, context: rpc.Context
    ) -> pb.DeleteExecutionResponse:
        if not await self._db.fetch(lookups.SUMMARY, id=(id := _checked(request.id))):
            raise no_such_execution(id)
        if obstacle := await expiry.delete_family(self._db, id):
            member, root_id, ended_at = obstacle
            why = (
                f"it stems from {root_id}; delete that"
                if ended_at
                else f"{member} has not ended; cancel it first"
            )
            raise InvalidState(f"cannot delete execution {id}: {why}")
        return pb.DeleteExecutionResponse()

    @rpc.refusing
    async def ListTasks(self, request: pb.ListTasksRequest, context: rpc.Context) -> pb.ListTasksResponse:
        id, size = _checked(request.execution_id), paging.page_size(request.page_size)
        step = check_name(request.step, "step") if request.step else None
        statuses, after = wire.TASK_STATUSES.words(request.statuses), _number_in(request.page_token)
        async with self._db.snapshot() as db:
            if not (rows := await db.fetch(lookups.SUMMARY, id=id)):
                raise no_such_execution(id)
            record = await self._reader.record(db, rows[0])
            tasks, more = await task_views.page(
                db, record, step, statuses, max(after, request.after), size, request.details
            )
        token = paging.token_of(str(tasks[-1].number)) if more else None
        return pb.ListTasksResponse(tasks=tasks, next_page_token=token, revision=record.revision)

    @rpc.refusing
    async def ListLogLines(
        self, request: pb.ListLogLinesRequest, context: rpc.Context
    ) -> pb.ListLogLinesResponse:
        id, size = _checked(request.execution_id), paging.page_size(request.page_size, 200)
        after = _number_in(request.page_token)
        async with self._db.snapshot() as db:
            rows = await db.fetch(lookups.LOG_LINES, id=id, after=after, limit=size + 1)
            if not rows and not await db.fetch(lookups.SUMMARY, id=id):
                raise no_such_execution(id)
        lines = [
            pb.LogLine(
                step=step, task=task, attempt=attempt, at=timestamp(at), level=level, text=line.decode()
            )
            for _, _, step, task, attempt, at, level, line in rows[:size]
        ]
        token = paging.token_of(str(rows[size - 1][1])) if len(rows) > size else None
        return pb.ListLogLinesResponse(lines=lines, next_page_token=token)

    @rpc.refusing
    async def WatchExecution(self, request: pb.WatchExecutionRequest, context: rpc.Context) -> Any:  # type: ignore[override]
        last = None
        while True:
            execution = await self._get(request.id)
            wait = pb.WaitExecutionRequest(id=request.id, after_revision=execution.revision)
            # A heartbeat raises the revision and changes nothing that shows.
            if last is not None:
                last.revision = execution.revision
            if execution != last:
                await context.write(pb.WatchExecutionResponse(execution=execution))
            if execution.HasField("ended_at"):
                return
            last = execution
            await asyncio.sleep(rest_after(execution))
            await rpc.answer(self._wait, wait)

    @rpc.refusing
    async def GetOutput(self, request: pb.GetOutputRequest, context: rpc.Context) -> pb.GetOutputResponse:
        async with self._db.snapshot() as db:
            data = await inputs.output(db, _checked(request.execution_id), request.task)
        if data is None:
            raise NotFound(f"execution {request.execution_id} has no output from task {request.task}")
        return pb.GetOutputResponse(data=data)

    @rpc.refusing
    async def ListExecutions(
        self, request: pb.ListExecutionsRequest, context: rpc.Context
    ) -> pb.ListExecutionsResponse:
        size, filter = paging.page_size(request.page_size), filters.filter_of(request.filter)
        before_id = paging.last_of(request.page_token, is_id)
        async with self._db.snapshot() as db:
            rows = await listing.page(db, filter, before_id, size + 1)
            views = await self._viewer(db).executions(rows[:size], details=request.details)
        token = paging.token_of(views[-1].id) if len(rows) > size else None
        return pb.ListExecutionsResponse(executions=views, next_page_token=token)

    @rpc.refusing
    async def CountExecutions(
        self, request: pb.CountExecutionsRequest, context: rpc.Context
    ) -> pb.CountExecutionsResponse:
        among = ALLOWED_FROM[wire.ACTIONS.words([request.action])[0]] if request.action else None
        filter = filters.filter_of(request.filter, among)
        async with self._db.snapshot() as db:
            return pb.CountExecutionsResponse(count=await listing.count(db, filter, request.limit or None))

    def _wait(self, request: pb.WaitExecutionRequest, reply: rpc.Reply) -> None:
        id = _checked(request.id)
        statuses = wire.STATUSES.words(request.statuses) if request.statuses else ()
        self._waiters.add(
            id, statuses, request.after_revision if request.HasField("after_revision") else None, reply
        )

    @rpc.refusing
    async def WaitExecution(self, request: pb.WaitExecutionRequest, context: rpc.Context) -> Any:
        return await rpc.answer(self._wait, request)

    @rpc.refusing
    async def WaitExecutionStream(self, request_iterator: Any, context: rpc.Context) -> Any:  # type: ignore[override]
        await self.streams.serve(context)


def _number_in(page_token: str) -> int:
    return int(paging.last_of(page_token, lambda text: 0 < int(text) < 1 << 62) or 0)


def _checked(id: str) -> str:
    if not is_id(id):
        raise no_such_execution(id)
    return id
