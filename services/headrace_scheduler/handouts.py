"""The message that gives a task to a worker."""

from headrace.v1.workers_pb2 import Task
from headrace_scheduler.entries import Handout
from headrace_scheduler.records import Record
from headrace_store import events
from headrace_store.database import Row

_OUTPUT_BUDGET = 256 * 1024


def message_of(record: Record, handout: Handout, outputs: list[Row] | None) -> Task:
    assert record.workflow is not None
    task = handout.task
    step = record.workflow.steps[task.step]
    message = Task(
        token=handout.token,
        execution_id=record.id,
        deployment=record.deployment,
        step=task.step,
        attempt=task.attempt,
        idempotency_key=f"{record.id}-{step.number}",
        lease_ms=step.heartbeat_timeout // 1000,
        repeat=task.repeat,
        follows=handout.follows,
        event=None if handout.event is None else events.message_of(handout.event),
    )
    if outputs and handout.follows is None:
        room = _OUTPUT_BUDGET
        for _, number, name, size, data in outputs:
            inline = data is not None and size <= room
            room -= size if inline else 0
            message.outputs.add(step=name, task=number, size=size, data=data if inline else None)
    return message
