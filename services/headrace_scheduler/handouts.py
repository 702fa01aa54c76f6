"""The message that gives a task to a worker."""

from headrace.v1.events_pb2 import Event
from headrace.v1.workers_pb2 import Attachment, Task
from headrace_lifecycle.pauses import hook_keys
from headrace_scheduler.commit import Commit
from headrace_scheduler.entries import Handout
from headrace_scheduler.records import Record
from headrace_scheduler.views import stored_failure
from headrace_store import events
from headrace_store.database import Row

_OUTPUT_BUDGET = 256 * 1024


def message_of(record: Record, handout: Handout, commit: Commit, public_url: str) -> Task:
    id, state, task = record.id, record.state, handout.task
    step = record.workflow.steps[task.step]
    resume_key, cancel_key = hook_keys(state, task)
    message = Task(
        token=handout.token,
        execution_id=id,
        deployment=record.deployment,
        step=task.step,
        attempt=task.attempt,
        idempotency_key=f"{id}-{state.restarts}-{step.number}",
        lease_ms=step.heartbeat_timeout // 1000,
        resume_url=f"{public_url}/resume/{id}{resume_key}",
        cancel_url=f"{public_url}/cancel/{id}{cancel_key}",
        is_test=state.test_ttl is not None,
        follows=handout.follows,
        event=None if handout.event is None else events.message_of(handout.event),
    )
    if handout.follows is None:
        _add_outputs(message, record, commit.outputs.get(id, []))
    if task.repeat:
        message.repeat, message.reruns, message.expired = True, task.reruns, task.expired
        if task.rerun_state is not None:
            message.state.CopyFrom(_attachment(commit.attachments[id, task.rerun_state]))
        if task.resumed is not None:
            row = commit.attachments[id, task.resumed]
            message.resumed.CopyFrom(_attachment(row))
            message.resumed_by.CopyFrom(Event.FromString(row[4]))
    return message


def _add_outputs(message: Task, record: Record, rows: list[Row]) -> None:
    room, state = _OUTPUT_BUDGET, record.state
    for _, number, step, size, data, error in rows:
        # A step that was skipped ahead of time gives its output only once it is reached.
        if state.counts(step, number) and step not in state.skipped:
            inline = data is not None and size <= room
            room -= size if inline else 0
            message.outputs.add(
                step=step,
                task=number,
                size=size,
                data=data if inline else None,
                error=error and stored_failure(error),
            )


def _attachment(row: Row) -> Attachment:
    return Attachment(number=row[1], size=row[2], data=row[3])
