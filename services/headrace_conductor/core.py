"""The gateway's calls to the public gRPC API, under its own token."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from typing import Any

from headrace import wire
from headrace.client import rpcs
from headrace.client.async_transport import AsyncTransport
from headrace.client.rpcs import Rpc
from headrace.errors import HeadraceError, NotFound
from headrace.v1 import documents_pb2, events_pb2, executions_pb2
from headrace.v1 import workers_pb2 as pb
from headrace_runtime.service import Peer

PUT_DEPLOYMENT = Rpc("scheduler", "WorkerService", pb.PutDeploymentResponse)
GET_WORKFLOW = Rpc("scheduler", "WorkerService", pb.GetWorkflowResponse)

_REPORTS_AT_ONCE, _ENTRIES_PER_CALL = 2, 2000
_Said = tuple[pb.ReportTasksRequest, asyncio.Future[pb.ReportTasksResponse]]


class Core(AsyncTransport):
    def __init__(self, intake: Peer, scheduler: Peer) -> None:
        addresses = {"intake": intake.address, "scheduler": scheduler.address}
        super().__init__(addresses, scheduler.credentials, timeout="30s", retry_for="5s")
        self._unsent: deque[_Said] = deque()
        self._senders: set[asyncio.Task[None]] = set()
        self._sending = 0

    async def report(
        self,
        reports: Sequence[pb.Report] = (),
        heartbeats: Sequence[str] = (),
        logs: Sequence[pb.LogEntry] = (),
    ) -> pb.ReportTasksResponse:
        """Whatever gathers during one call goes into the next, so the answer may speak of others' tasks too."""
        answer = asyncio.get_running_loop().create_future()
        self._unsent.append(
            (pb.ReportTasksRequest(reports=reports, heartbeats=heartbeats, logs=logs), answer)
        )
        if self._sending < _REPORTS_AT_ONCE:
            self._sending += 1
            self._senders.add(sender := asyncio.create_task(self._send()))
            sender.add_done_callback(self._senders.discard)
        response: pb.ReportTasksResponse = await answer
        return response

    async def _send(self) -> None:
        while self._unsent:
            batch, answers, room = pb.ReportTasksRequest(), list[asyncio.Future[Any]](), wire.MESSAGE_BYTES
            while (
                self._unsent
                and room > 0
                and len(batch.logs) + len(batch.heartbeats) + len(answers) < _ENTRIES_PER_CALL
            ):
                said, answer = self._unsent.popleft()
                batch.MergeFrom(said)
                answers.append(answer)
                room -= said.ByteSize()
            result: Any
            try:
                result = await self.call(rpcs.REPORT_TASKS, batch)
            except HeadraceError as error:
                result = error
            for answer in answers:
                if not answer.done():
                    (answer.set_exception if isinstance(result, HeadraceError) else answer.set_result)(result)
        self._sending -= 1

    async def execution(self, id: str) -> executions_pb2.Execution:
        return (await self.call(rpcs.GET_EXECUTION, executions_pb2.GetExecutionRequest(id=id))).execution

    async def event(self, id: str) -> events_pb2.Event | None:
        try:
            return (await self.call(rpcs.GET_EVENT, events_pb2.GetEventRequest(id=id))).event
        except NotFound:
            return None

    async def records(self, id: str, step: str = "", after: int = 0) -> list[executions_pb2.TaskRecord]:
        """An execution's tasks with their data, less those that a restart left behind."""
        return (await self.records_and_revision(id, step, after))[0]

    async def records_and_revision(
        self, id: str, step: str = "", after: int = 0
    ) -> tuple[list[executions_pb2.TaskRecord], int]:
        """The revision is the execution's when the last of them was read."""
        request = executions_pb2.ListTasksRequest(
            execution_id=id, step=step, after=after, page_size=1000, details=True
        )
        pages = [page async for page in self.pages(rpcs.LIST_TASKS, request)]
        return [task for page in pages for task in page.tasks if not task.void], pages[-1].revision

    async def record(self, id: str, number: int) -> executions_pb2.TaskRecord | None:
        request = executions_pb2.ListTasksRequest(
            execution_id=id, after=number - 1, page_size=1, details=True
        )
        return next(
            (task for task in (await self.call(rpcs.LIST_TASKS, request)).tasks if task.number == number),
            None,
        )

    async def input(self, id: str, task: int = 0, attachment: int = 0) -> bytes:
        """An output, an attachment, or with neither the event's body."""
        return (
            await self.call(
                rpcs.GET_INPUT, pb.GetInputRequest(execution_id=id, task=task, attachment=attachment)
            )
        ).data

    async def attached(self, id: str, attachment: pb.Attachment) -> bytes:
        if attachment.HasField("data") or not attachment.number:
            return attachment.data
        return await self.input(id, attachment=attachment.number)

    async def document(self, name: str) -> documents_pb2.Document | None:
        try:
            return (await self.call(rpcs.GET_DOCUMENT, documents_pb2.GetDocumentRequest(name=name))).document
        except NotFound:
            return None

    async def documents(self, prefix: str) -> AsyncIterator[documents_pb2.Document]:
        request = documents_pb2.ListDocumentsRequest(prefix=prefix, page_size=1000)
        async for page in self.pages(rpcs.LIST_DOCUMENTS, request):
            for document in page.documents:
                yield document
