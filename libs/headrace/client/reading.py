"""An execution's message as an `Execution`, with the outputs that were left out of it fetched."""

import json
from collections.abc import AsyncIterator, Iterable
from datetime import UTC
from typing import Any, get_args

from headrace import values, wire
from headrace.client import rpcs
from headrace.client.transport import Transport
from headrace.records import Execution, Node, NodeKind, Progress, StatusChange, Step, Task, Wait
from headrace.v1 import executions_pb2 as pb

_KINDS = {pb.NodeKind.Value(f"NODE_KIND_{kind.upper()}"): kind for kind in get_args(NodeKind)}


async def get_message(transport: Transport, id: str) -> pb.Execution:
    return (
        await transport.call(rpcs.GET_EXECUTION, pb.GetExecutionRequest(id=values.encodable(id)))
    ).execution


async def get_execution(transport: Transport, id: str) -> Execution:
    return await execution_of(transport, await get_message(transport, id))


def rest_after(message: pb.Execution) -> float:
    """Seconds for a watcher to let pass. A busy for_each changes faster than it is worth reading."""
    tasks = sum(entry.count for step in message.steps for entry in step.task_counts)
    return 0 if tasks < 100 else min(tasks / 1000, 0.5)


async def executions_of(transport: Transport, page: Iterable[pb.Execution]) -> AsyncIterator[Execution]:
    """A page has each arrangement only once."""
    arrangements: dict[str, pb.Arrangement] = {}
    for message in page:
        arrangement = arrangements.setdefault(message.arrangement.id, message.arrangement)
        yield await execution_of(transport, message, arrangement=arrangement)


async def execution_of(
    transport: Transport,
    message: pb.Execution,
    *,
    arrangement: pb.Arrangement | None = None,
    earlier: Execution | None = None,
) -> Execution:
    """The outputs that an `earlier` sight of the same execution had are not fetched again."""
    outputs = {step.output_task: step.output for step in earlier.steps.values()} if earlier else {}
    for output in (*(step.output for step in message.steps), message.output):
        if output.task and output.task not in outputs:
            outputs[output.task] = await _output(transport, message.id, output)
    steps = {
        step.name: Step(
            step.name,
            wire.STEP_STATUSES.word.get(step.status),
            outputs.get(step.output.task),
            step.output.task or None,
            [task_of(task) for task in step.tasks],
            {wire.TASK_STATUSES.word[entry.status]: entry.count for entry in step.task_counts},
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
        output=outputs.get(message.output.task),
        error=wire.failure_of(message),
        failed_step=message.failed_step or None,
        waiting_on=[_wait(wait) for wait in message.waiting_on],
        created_at=message.created_at.ToDatetime(UTC),
        ended_at=wire.time_of(message, "ended_at"),
        is_test=message.is_test,
        note=message.note or None,
        restarts=message.restarts,
        input_expired=message.input_expired,
        priority=message.priority,
        parent_id=message.parent_id or None,
        cleans_up=message.cleans_up or None,
        cleanup_id=message.cleanup_id or None,
        actions=wire.ACTIONS.words(message.actions),
        arrangement=_nodes(message, arrangement or message.arrangement),
        steps=steps,
        history=[
            StatusChange(
                entry.number,
                wire.STATUSES.word[entry.status],
                entry.at.ToDatetime(UTC),
                entry.cause,
                entry.actor,
            )
            for entry in message.history
        ],
        history_left_out=message.history_left_out,
    )


def _nodes(message: pb.Execution, arrangement: pb.Arrangement) -> list[Node]:
    nodes: list[Node] = []
    for given in arrangement.nodes:
        matches = [json.loads(value) for value in given.values]
        node = Node(_KINDS[given.kind], given.step or None, given.child or None, matches, False, [], [])
        if nodes:
            nodes[given.parent].nodes.append(node)
        nodes.append(node)
    for place in message.taken_cases:
        nodes[place].taken = True
    for loop in message.progress:
        nodes[loop.node].progress.append(Progress(tuple(loop.item), loop.total, loop.done, loop.failed))
    return nodes[0].nodes if nodes else []


async def _output(transport: Transport, execution_id: str, output: pb.Output) -> Any:
    data = output.data
    if not output.HasField("data"):
        request = pb.GetOutputRequest(execution_id=execution_id, task=output.task)
        data = (await transport.call(rpcs.GET_OUTPUT, request)).data
    return values.decode(data, f"the output of {output.step}")


def task_of(task: pb.TaskRecord) -> Task:
    return Task(
        task.number,
        task.step,
        tuple(task.item),
        task.iteration if task.HasField("iteration") else None,
        task.child_id or None,
        task.attempt,
        wire.TASK_STATUSES.word[task.status],
        wire.failure_of(task),
        task.worker or None,
        task.build or None,
        task.scheduled_at.ToDatetime(UTC),
        wire.time_of(task, "started_at"),
        wire.time_of(task, "ended_at"),
        task.pool or None,
    )


def _wait(wait: pb.Wait) -> Wait:
    kind = wire.WAIT_KINDS.word[wait.kind]
    return Wait(
        kind,
        wait.step or None,
        tuple(wait.item),
        wait.since.ToDatetime(UTC),
        wire.time_of(wait, "until"),
        wait.description,
    )
