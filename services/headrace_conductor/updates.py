"""What Conductor's workers do: take tasks, and say what became of them."""

from datetime import timedelta
from typing import Any, Literal

from headrace import values
from headrace.client import rpcs
from headrace.context import LOG_LINES
from headrace.errors import InvalidState, LimitExceeded
from headrace.v1 import workers_pb2 as pb
from headrace.v1.executions_pb2 import TaskRecord
from headrace.v1.statuses_pb2 import TASK_STATUS_IN_PROGRESS
from headrace_conductor import calls, rows
from headrace_conductor.calls import Outcome
from headrace_conductor.core import Core
from headrace_conductor.naming import OPEN_JOIN, address_of, no_such_task, parts_of
from headrace_conductor.rows import Row
from headrace_conductor.shapes import Count, Json, Shape

ResultStatus = Literal["IN_PROGRESS", "COMPLETED", "FAILED", "FAILED_WITH_TERMINAL_ERROR"]
_ENDED_BY_OTHERS = ("SUB_WORKFLOW", "JOIN", "DO_WHILE")


class TaskResult(Shape):
    task_id: str
    status: ResultStatus = "IN_PROGRESS"
    workflow_instance_id: str = ""
    output_data: Json = {}
    reason_for_incompletion: str = ""
    callback_after_seconds: Count = 0
    worker_id: str = ""
    extend_lease: bool = False
    logs: list[Any] = []


class Updates:
    def __init__(self, core: Core, output_limit: int) -> None:
        self._core, self._output_limit = core, output_limit

    async def take(self, pool: str, worker: str, count: int, milliseconds: int) -> list[pb.Task]:
        name = "".join(filter(str.isprintable, worker[:200])) or "unnamed"
        request = pb.PollTasksRequest(
            worker=name, pools=[pool], count=count, wait=timedelta(milliseconds=milliseconds)
        )
        return list((await self._core.call(rpcs.POLL_TASKS, request, held=milliseconds / 1000)).tasks)

    async def hand_back(self, tasks: list[pb.Task]) -> None:
        await self._core.report([pb.Report(token=task.token, handed_back=True) for task in tasks])

    async def shown(self, task: pb.Task, worker: str) -> Json:
        id = task.execution_id
        record = TaskRecord(
            number=task.number,
            attempt=task.attempt,
            status=TASK_STATUS_IN_PROGRESS,
            worker=values.encodable(worker),
            reruns=task.reruns,
            scheduled_at=task.scheduled_at,
            input=await self._core.attached(id, task.input),
            state=await self._core.attached(id, task.state),
        )
        record.started_at.GetCurrentTime()
        if task.reruns and (stored := await self._core.record(id, task.number)):
            record.started_at.CopyFrom(stored.started_at)
        return Row.of(id, record).shown()

    async def apply(self, result: TaskResult) -> str | None:
        """Returns the task's pool, if it was still open. An update that comes too late changes nothing."""
        if (id := result.task_id).endswith(OPEN_JOIN):
            raise _ends_with_others(id, "JOIN")
        address = address_of(id)
        if result.workflow_instance_id not in ("", parts_of(id)[0]):
            raise no_such_task(id)
        texts = [line.get("log") if isinstance(line, dict) else line for line in result.logs[: LOG_LINES + 1]]
        logs = [pb.LogEntry(token=address, text=values.encodable(str(text))) for text in texts]
        if result.extend_lease:
            answer = await self._core.report(heartbeats=[address], logs=logs)
        else:
            answer = await self._core.report([await self._report(result, address)], logs=logs)
        if address in answer.unknown:
            raise no_such_task(id)
        if address in answer.stale:
            record = await self._core.record(*parts_of(id))
            if (
                record
                and record.input
                and (type := calls.call_in(record.input).task.type) in _ENDED_BY_OTHERS
            ):
                raise _ends_with_others(id, type)
        return answer.pools.get(address)

    async def log(self, task_id: str, text: str) -> None:
        address = address_of(task_id)
        answer = await self._core.report(logs=[pb.LogEntry(token=address, text=values.encodable(text))])
        if address in answer.unknown:
            raise no_such_task(task_id)

    async def _report(self, result: TaskResult, address: str) -> pb.Report:
        output, status = calls.encode(result.output_data), result.status
        try:
            values.check_size(len(output), self._output_limit, "the task's output")
        except LimitExceeded as error:
            # A refusal would only make the worker send it again.
            return calls.failure_report(
                address, Outcome({}, "FAILED_WITH_TERMINAL_ERROR", str(error)), terminal=True
            )
        if status == "COMPLETED":
            return pb.Report(token=address, output=output)
        if status == "IN_PROGRESS":
            seconds = result.callback_after_seconds
            state = rows.callback_state(result.task_id, result.output_data, seconds)
            return pb.Report(token=address, rerun=pb.Rerun(delay=timedelta(seconds=seconds), state=state))
        outcome = Outcome(result.output_data, status, result.reason_for_incompletion)
        record = await self._core.record(*parts_of(result.task_id))
        if record is None or not record.input:
            return calls.failure_report(address, outcome, status == calls.TERMINAL)
        return calls.call_in(record.input).report(address, outcome)


def _ends_with_others(task_id: str, type: str) -> InvalidState:
    return InvalidState(
        f"task {task_id!r:.200} is a {type}, which ends with the tasks that it waits for; update those"
    )
