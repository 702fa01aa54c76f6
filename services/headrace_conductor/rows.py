"""Stored tasks as Conductor's task rows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from msgspec import to_builtins

from headrace import wire
from headrace.v1.executions_pb2 import TaskRecord
from headrace_conductor import calls
from headrace_conductor.calls import FAILED, Call
from headrace_conductor.definitions import FORKS, TaskSpec
from headrace_conductor.naming import task_id_of
from headrace_conductor.shapes import Json

OPEN = ("SCHEDULED", "IN_PROGRESS")
SUCCESSFUL = ("COMPLETED", "COMPLETED_WITH_ERRORS", "SKIPPED")
# How the scheduler tells a parent of a child's ending. A child that failed by its own child repeats it.
_CHILD_ENDING = re.compile(
    r"(?:child \w+: it ended FAILED \(STEP_FAILED\): ChildFailed: )*child \w+: it ended (\w+) \((\w+)\)"
)


@dataclass(slots=True)
class Row:
    execution_id: str
    record: TaskRecord
    call: Call
    status: str
    output: Json
    id: str
    retried: bool = False
    retried_task_id: str | None = None

    @classmethod
    def of(cls, execution_id: str, record: TaskRecord, call: Call | None = None) -> "Row":
        call = call or calls.call_in(record.input)
        id = task_id_of(execution_id, record.number)
        return cls(execution_id, record, call, _status(record, call), _output(record, call, id), id)

    @property
    def retry_count(self) -> int:
        return self.call.retries + self.record.attempt - 1

    def shown(self, seq: int = 0) -> Json:
        record, call, task, definition = self.record, self.call, self.call.task, self.call.definition
        scheduled, started, ended = (
            _ms(record, field) for field in ("scheduled_at", "started_at", "ended_at")
        )
        ended = 0 if self.status in OPEN else ended
        delay = (
            definition.wait_before(record.attempt - 2)
            if definition and record.attempt > 1
            else task.start_delay
        )
        callback = _callback(record, self.id).get("callbackAfterSeconds", delay)
        shown = {
            "taskType": task.name if call.is_polled else "FORK" if task.type in FORKS else task.type,
            "status": self.status,
            "inputData": call.input_of(self.id),
            "outputData": self.output,
            "referenceTaskName": call.ref,
            "taskDefName": task.name,
            "taskId": self.id,
            "workflowInstanceId": self.execution_id,
            "workflowType": call.workflow,
            "correlationId": call.correlation_id,
            "workflowPriority": call.priority,
            "seq": seq,
            "retryCount": self.retry_count,
            "retried": self.retried,
            "retriedTaskId": self.retried_task_id,
            "executed": self.status in SUCCESSFUL,
            "pollCount": self._poll_count(),
            "scheduledTime": scheduled,
            "startTime": started or (0 if call.is_polled else scheduled),
            "endTime": ended,
            "updateTime": max(scheduled, started, ended),
            "queueWaitTime": max(started - scheduled, 0),
            "startDelayInSeconds": delay,
            "callbackAfterSeconds": callback if self.status == "SCHEDULED" else 0,
            "callbackFromWorker": True,
            "responseTimeoutSeconds": definition.response_timeout_seconds if definition else 0,
            "reasonForIncompletion": None if self.status == "COMPLETED" else record.error.message or None,
            "workerId": record.worker or None if call.is_polled else None,
            "domain": call.domain,
            "iteration": self.output.get("iteration", 0) if task.type == "DO_WHILE" else call.iteration,
            "loopOverTask": call.iteration > 0,
            "subWorkflowId": record.child_id or None,
            "workflowTask": to_builtins(task) | {"type": task.type},
            "taskDefinition": definition.in_full() if definition else None,
        }
        return {key: value for key, value in shown.items() if value is not None}

    def _poll_count(self) -> int:
        if not (self.call.is_polled and self.record.HasField("started_at")):
            return 0
        return self.record.reruns + (self.status != "SCHEDULED")


def rows_of(execution_id: str, records: Iterable[TaskRecord]) -> list[Row]:
    """A task with no input is a step of the gateway's own, or one that it has yet to schedule."""
    return [Row.of(execution_id, record) for record in records if record.input]


def output_of(task: TaskSpec, stored: Any) -> Json:
    """Switches, forks and loops store what their block goes by, and not what Conductor shows."""
    if isinstance(stored, str) and task.type == "SWITCH":
        return {"evaluationResult": [stored], "selectedCase": stored}
    if isinstance(stored, str) and task.type == "DECISION":
        return {"caseOutput": [stored]}
    return stored if isinstance(stored, dict) else {}


def loop_output(loop: Row, body: Iterable[Row], turn: Json) -> Json:
    """With an entry for each iteration that is kept. `turn` is the output of the latest one's first step."""
    output: Json = {"iteration": 0} | turn
    for row in body:
        if row.status not in OPEN and is_kept(loop, row, output["iteration"]):
            output.setdefault(str(row.call.iteration), {})[row.call.task.ref] = row.output
    return output


def is_kept(loop: Row, row: Row, iterations: int) -> bool:
    most = loop.call.input.get("keepLastN")
    return type(most) is not int or most <= 0 or row.call.iteration > iterations - most


def status_after(error_type: str, message: str) -> str:
    """That of a task that failed with this error."""
    if error_type == "ChildFailed" and (ending := _CHILD_ENDING.match(message)):
        return "CANCELED" if ending[1] == "CANCELLED" else "TIMED_OUT" if "TIMED_OUT" in ending[2] else FAILED
    if error_type in ("Timeout", "WorkerLost"):
        return "TIMED_OUT"
    return calls.TERMINAL if error_type in (calls.TERMINAL, "LimitExceeded") else FAILED


def callback_state(task_id: str, output: Json, seconds: int = 0) -> bytes:
    """What a task that goes on keeps meanwhile. It names the task, since a retry starts with no output."""
    return calls.encode({"taskId": task_id, "output": output, "callbackAfterSeconds": seconds})


def _callback(record: TaskRecord, id: str) -> Json:
    state = calls.decode(record.state)
    return state if state and state["taskId"] == id else {}


def _status(record: TaskRecord, call: Call) -> str:
    [status] = wire.TASK_STATUSES.words([record.status])
    task = call.task
    if status == "SCHEDULED":
        before_its_turn = record.HasField("due_at") and not record.reruns
        return status if call.is_polled or before_its_turn else "IN_PROGRESS"
    if (
        task.type == "TERMINATE"
        and call.outcome
        and call.outcome.status == "COMPLETED"
        and status != "CANCELED"
    ):
        return "COMPLETED"
    if record.HasField("error") and (
        (task.permissive and not task.optional) or status != "COMPLETED_WITH_ERRORS"
    ):
        return status_after(record.error.type, record.error.message)
    return call.outcome.status if call.outcome and status == "COMPLETED" else status


def _output(record: TaskRecord, call: Call, id: str) -> Json:
    if call.task.type == "TERMINATE":
        return given_output(call.input)
    output = output_of(call.task, calls.decode(record.output)) or _callback(record, id).get("output", {})
    return output | {"subWorkflowId": record.child_id} if record.child_id else output


def given_output(terminate_input: Json) -> Json:
    given = terminate_input.get("workflowOutput")
    return given if isinstance(given, dict) else {} if given is None else {"output": given}


def _ms(record: Any, field: str) -> int:
    return int(getattr(record, field).ToMilliseconds()) if record.HasField(field) else 0
