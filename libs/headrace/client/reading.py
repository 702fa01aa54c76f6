"""An execution's message as an `Execution`, with the outputs that were left out of it fetched."""

from datetime import UTC
from typing import Any

from headrace import values, wire
from headrace.client import rpcs
from headrace.client.transport import Transport
from headrace.records import Execution, StatusChange, Step, Task, Wait
from headrace.v1 import executions_pb2 as pb


async def get_message(transport: Transport, id: str) -> pb.Execution:
    return (
        await transport.call(rpcs.GET_EXECUTION, pb.GetExecutionRequest(id=values.encodable(id)))
    ).execution


async def get_execution(transport: Transport, id: str) -> Execution:
    return await execution_of(transport, await get_message(transport, id))


async def execution_of(transport: Transport, message: pb.Execution) -> Execution:
    steps = {
        step.name: Step(
            step.name,
            wire.STEP_STATUSES.word.get(step.status),
            await _output(transport, message.id, step.output) if step.HasField("output") else None,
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
        error=wire.failure_of(message),
        failed_step=message.failed_step or None,
        waiting_on=[_wait(wait) for wait in message.waiting_on],
        created_at=message.created_at.ToDatetime(UTC),
        ended_at=wire.time_of(message, "ended_at"),
        is_test=message.is_test,
        note=message.note or None,
        restarts=message.restarts,
        input_expired=message.input_expired,
        steps=steps,
        history=[
            StatusChange(wire.STATUSES.word[entry.status], entry.at.ToDatetime(UTC), entry.cause, entry.actor)
            for entry in message.history
        ],
    )


async def _output(transport: Transport, execution_id: str, output: pb.Output) -> Any:
    data = output.data
    if not output.HasField("data"):
        request = pb.GetOutputRequest(execution_id=execution_id, task=output.task)
        data = (await transport.call(rpcs.GET_OUTPUT, request)).data
    return values.decode(data, f"the output of {output.step}")


def _task(task: pb.TaskRecord) -> Task:
    return Task(
        task.number,
        task.attempt,
        wire.TASK_STATUSES.word[task.status],
        wire.failure_of(task),
        task.worker or None,
        task.build or None,
        task.scheduled_at.ToDatetime(UTC),
        wire.time_of(task, "started_at"),
        wire.time_of(task, "ended_at"),
    )


def _wait(wait: pb.Wait) -> Wait:
    kind = wire.WAIT_KINDS.word[wait.kind]
    return Wait(
        kind, wait.step or None, wait.since.ToDatetime(UTC), wire.time_of(wait, "until"), wait.description
    )
