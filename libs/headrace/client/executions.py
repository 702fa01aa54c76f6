"""`client.executions`"""

import time
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from typing import Any, Unpack

from headrace import values, wire
from headrace.client import blocking, rpcs
from headrace.client.filters import Filter, Words, filter_of
from headrace.client.transport import Transport
from headrace.durations import Duration, parse_duration
from headrace.errors import DeadlineExceeded, InvalidState
from headrace.records import Execution, Failure, StatusChange, Step, Task, Wait
from headrace.statuses import TERMINAL
from headrace.v1 import executions_pb2 as pb

_ENDED = frozenset(wire.STATUSES.numbers(TERMINAL))


class Executions:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def get(self, id: str) -> Execution:
        """One execution, with its steps, tasks and history."""
        request = pb.GetExecutionRequest(id=values.encodable(id))
        return await self._read((await self._transport.call(rpcs.GET_EXECUTION, request)).execution)

    async def wait(self, id: str, status: Words = None, *, timeout: Duration | None = None) -> Execution:
        """Wait until the execution ends, or has the `status` given, and return it.

        Raises `InvalidState` if it ends without reaching `status`, and `DeadlineExceeded` after `timeout`.
        """
        wanted = wire.STATUSES.numbers(status)
        reached = await wait_for(self._transport, values.encodable(id), wanted, deadline_of(timeout))
        if wanted and reached.status not in wanted:
            raise InvalidState(
                f"execution {id} ended {wire.STATUSES.word[reached.status]}, so it will not become "
                + " or ".join(wire.STATUSES.words(wanted))
            )
        return await self.get(id)

    async def count(self, **filter: Unpack[Filter]) -> int:
        """How many executions match."""
        request = pb.CountExecutionsRequest(filter=filter_of(filter))
        return (await self._transport.call(rpcs.COUNT_EXECUTIONS, request)).count

    async def list(self, *, details: bool = True, **filter: Unpack[Filter]) -> AsyncIterator[Execution]:
        """The executions that match, newest first.

        `details=False` is quicker: it leaves output, error, steps and history empty.
        """
        request = pb.ListExecutionsRequest(filter=filter_of(filter), details=details)
        while True:
            page = await self._transport.call(rpcs.LIST_EXECUTIONS, request)
            for execution in page.executions:
                yield await self._read(execution)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def _read(self, message: pb.Execution) -> Execution:
        steps = {
            step.name: Step(
                step.name,
                wire.STEP_STATUSES.word.get(step.status),
                await self._output(message.id, step.output) if step.HasField("output") else None,
                [_task(task) for task in step.tasks],
            )
            for step in message.steps
        }
        return Execution(
            id=message.id,
            deployment=message.deployment,
            event_id=message.event_id,
            key=message.key,
            version=message.version or None,
            status=wire.STATUSES.word[message.status],
            reason=wire.REASONS.word.get(message.reason),
            workflow_status=wire.WORKFLOW_STATUSES.word[message.workflow_status],
            output=steps[message.output.step].output if message.HasField("output") else None,
            error=_failure(message),
            failed_step=message.failed_step or None,
            waiting_on=[_wait(wait) for wait in message.waiting_on],
            created_at=message.created_at.ToDatetime(UTC),
            ended_at=_time(message, "ended_at"),
            steps=steps,
            history=[
                StatusChange(
                    wire.STATUSES.word[entry.status], entry.at.ToDatetime(UTC), entry.cause, entry.actor
                )
                for entry in message.history
            ],
        )

    async def _output(self, execution_id: str, output: pb.Output) -> Any:
        data = output.data
        if not output.HasField("data"):
            request = pb.GetOutputRequest(execution_id=execution_id, task=output.task)
            data = (await self._transport.call(rpcs.GET_OUTPUT, request)).data
        return values.decode(data, f"the output of {output.step}")


class SyncExecutions(blocking.Blocking):
    get = blocking.method(Executions.get)
    wait = blocking.method(Executions.wait)
    count = blocking.method(Executions.count)
    list = blocking.iterator(Executions.list)


def deadline_of(timeout: Duration | None) -> float | None:
    return None if timeout is None else time.monotonic() + parse_duration(timeout, "timeout").total_seconds()


async def wait_for(
    transport: Transport, id: str, statuses: Sequence[Any], deadline: float | None
) -> pb.WaitExecutionResponse:
    request = pb.WaitExecutionRequest(id=id, statuses=statuses)
    while True:
        try:
            reached = await transport.call(
                rpcs.WAIT_EXECUTION, request, deadline=deadline, held=wire.WAIT_SECONDS
            )
        except DeadlineExceeded as error:
            raise DeadlineExceeded(f"the time to wait for execution {id} ran out; it carries on") from error
        if reached.status in _ENDED or reached.status in statuses:
            return reached


def _task(task: pb.TaskRecord) -> Task:
    return Task(
        task.number,
        task.attempt,
        wire.TASK_STATUSES.word[task.status],
        _failure(task),
        task.worker or None,
        task.build or None,
        task.scheduled_at.ToDatetime(UTC),
        _time(task, "started_at"),
        _time(task, "ended_at"),
    )


def _wait(wait: pb.Wait) -> Wait:
    kind = wire.WAIT_KINDS.word[wait.kind]
    return Wait(kind, wait.step or None, wait.since.ToDatetime(UTC), _time(wait, "until"), wait.description)


def _failure(message: pb.Execution | pb.TaskRecord) -> Failure | None:
    error = message.error
    return Failure(error.type, error.message, error.traceback) if message.HasField("error") else None


def _time(message: Any, field: str) -> datetime | None:
    return getattr(message, field).ToDatetime(UTC) if message.HasField(field) else None
