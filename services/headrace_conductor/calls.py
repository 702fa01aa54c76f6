"""What the gateway stores with executions and tasks. It keeps nothing else.

An execution's event holds a `Start`, each task is delegated with a `Call`, and a task's output is Conductor's.
These are stored by name: a field may be added, with a default, and none may be renamed.
"""

import re
from typing import Any, Literal

import msgspec

from headrace import values
from headrace.errors import InvalidArgument
from headrace.v1 import errors_pb2
from headrace.v1 import workers_pb2 as pb
from headrace_conductor import shapes
from headrace_conductor.definitions import TaskSpec, WorkflowDef
from headrace_conductor.naming import name_for
from headrace_conductor.shapes import Json, Priority, Shape, TaskToDomain
from headrace_conductor.task_defs import TaskDef

TASK_ID = "CPEWF_TASK_ID"
FAILED, TERMINAL = "FAILED", "FAILED_WITH_TERMINAL_ERROR"
"""Also the types of the errors that the gateway reports."""


class Start(Shape, omit_defaults=True):
    input: Json
    correlation_id: str | None = None
    task_to_domain: TaskToDomain = {}
    priority: Priority = 0
    parent_workflow_id: str | None = None
    parent_workflow_task_id: str | None = None

    def under(self, parent_id: str) -> "Start":
        """Whoever delivers a body can name a parent in it, so only the real one is believed."""
        if parent_id and parent_id == self.parent_workflow_id:
            return self
        return msgspec.structs.replace(self, parent_workflow_id=None, parent_workflow_task_id=None)


class Rerun(Shape):
    """The data of a restart: what stands in for parts of the `Start`, and for the inputs of steps."""

    input: Json | None = None
    correlation_id: str | None = None
    task_inputs: dict[str, Json] = {}
    latest_task_defs: bool = False


class Outcome(Shape):
    output: Any = None
    status: Literal["COMPLETED", "COMPLETED_WITH_ERRORS", "FAILED", "FAILED_WITH_TERMINAL_ERROR"] = (
        "COMPLETED"
    )
    reason: str = ""


class Call(Shape):
    """One task of a workflow as it was scheduled. All its automatic retries share it."""

    task: TaskSpec
    input: Json
    workflow: str
    id: str
    """That of its first attempt."""
    correlation_id: str | None = None
    priority: int = 0
    iteration: int = 0
    retries: int = 0
    """How many attempts there were before an operator's retry."""
    domain: str | None = None
    definition: TaskDef | None = None
    outcome: Outcome | None = None
    """If it followed from other tasks, and so was known at once."""
    due: int | None = None
    """When a WAIT is over, in milliseconds since 1970."""
    timed: bool = False
    """A timeout must run while it waits."""
    outer: list[int] = []
    """The iterations of the loops around its innermost one, outermost first."""

    @property
    def ref(self) -> str:
        return self.task.ref + "".join(f"__{turn}" for turn in (*self.outer, self.iteration) if turn)

    @property
    def is_polled(self) -> bool:
        return self.task.type in ("SIMPLE", "DYNAMIC") and self.outcome is None

    @property
    def has_spare_attempts(self) -> bool:
        """It is never retried when it fails, but must outlive a gateway that dies with it in hand."""
        return (
            not self.is_polled
            and self.task.type != "SUB_WORKFLOW"
            and not (self.definition or self.task.retry_count)
        )

    def input_of(self, task_id: str) -> Json:
        """Each attempt has its own id where the definition asked for it."""
        if task_id == self.id:
            return self.input
        text = re.sub(rf"{self.id}(?!\d)", task_id, encode(self.input).decode())
        return dict(values.decode(text, "a task's input"))

    def report(self, token: str, outcome: Outcome) -> pb.Report:
        output = encode(outcome.output)
        if outcome.status in (FAILED, TERMINAL):
            return failure_report(token, outcome, outcome.status == TERMINAL or self.has_spare_attempts)
        if self.task.type != "TERMINATE":
            return pb.Report(token=token, output=output)
        match self.input["terminationStatus"]:
            case "COMPLETED":
                return pb.Report(token=token, exit=output)
            case "TERMINATED":
                return pb.Report(token=token, cancel=values.encodable(outcome.reason))
        return failure_report(token, Outcome(outcome.output, "FAILED", outcome.reason), terminal=True)


def failure_report(token: str, outcome: Outcome, terminal: bool) -> pb.Report:
    error = errors_pb2.Failure(type=outcome.status, message=values.encodable(outcome.reason))
    report = pb.Report(token=token, error_output=encode(outcome.output or {}))
    (report.terminal_error if terminal else report.error).CopyFrom(error)
    return report


def encode(value: object) -> bytes:
    return values.encode(value, "a task's data")


def decode(data: bytes) -> Any:
    return values.decode(data, "a task's data") if data else None


def call_in(data: bytes) -> Call:
    return msgspec.convert(decode(data), Call)


def rerun_in(data: bytes) -> Rerun:
    return shapes.read(Rerun, decode(data) or {}, "the restart's data")


def start_in(body: bytes, definition: WorkflowDef, rerun: Rerun) -> Start:
    """A body that is no `Start`, as from a webhook, is the input itself."""
    given = values.decode(body or b"{}", "the workflow's input")
    if not isinstance(given, dict):
        raise InvalidArgument(f"the workflow's input must be a JSON object, and is {given!r:.100}")
    is_start = isinstance(given.get("input"), dict) and given.keys() <= set(Start.__struct_encode_fields__)
    start = shapes.read(Start, given, "the start") if is_start else Start(given)
    start.input = with_template(
        start.input if rerun.input is None else rerun.input, definition.input_template
    )
    start.correlation_id = rerun.correlation_id or start.correlation_id
    return start


def with_template(inputs: Json, template: Json) -> Json:
    return inputs | {key: value for key, value in template.items() if inputs.get(key) is None}


def source_of(sink: str, workflow: str, ref: str) -> str | None:
    """The Headrace source that an EVENT task delivers to, if its sink names one."""
    kind, _, name = sink.partition(":")
    if kind == "conductor":
        return name_for(f"conductor.{workflow}.{name or ref}")
    return name if kind == "headrace" and name else None
