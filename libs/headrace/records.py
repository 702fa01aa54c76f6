"""What the clients return, and what a step sees of its event."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from headrace import bodies
from headrace.statuses import (
    Action,
    ExecutionStatus,
    OperationStatus,
    Reason,
    StepStatus,
    TaskStatus,
    WaitKind,
    WorkflowStatus,
)


@dataclass(slots=True)
class Receipt:
    """Proof that a delivery is stored. A repeated key gets the first receipt, marked `duplicate`."""

    event_id: str
    execution_ids: list[str]
    duplicate: bool
    note: str | None = None
    """Why nothing ran, if no deployment took the event."""


@dataclass(slots=True)
class Event:
    """An accepted delivery. Header names are in lower case."""

    id: str
    source: str
    key: str
    headers: Mapping[str, str]
    body: bytes = field(repr=False)
    received_at: datetime
    execution_ids: list[str]
    type: str | None = None
    note: str | None = None
    """Why nothing ran, if no deployment took it."""

    def json(self) -> Any:
        """The body, unpacked and parsed. A form gives its fields. Raises `InvalidArgument` if it cannot be read."""
        return bodies.parse(self.body, self.headers)

    def data(self) -> Any:
        """As `json`, but a CloudEvent gives its data, whichever mode it came in: a value, text or bytes."""
        return bodies.data(self.body, self.headers)


@dataclass(slots=True)
class Refusals:
    """How many deliveries were refused for one cause."""

    count: int
    last_at: datetime


@dataclass(slots=True)
class StoredSource:
    """A source as it stands. Its secrets cannot be read; `secret_count` says how many intake has."""

    name: str
    provider: str | None
    secret_env: str | None
    secret_count: int
    retention: timedelta | None
    public: bool
    correlate: str | None
    deployments: list[str]
    refusals: dict[str, Refusals]
    created_at: datetime
    url: str
    """Where senders post its webhooks."""


@dataclass(slots=True)
class Failure:
    """What went wrong in a task or an execution."""

    type: str
    message: str
    traceback: str = field(repr=False)

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


@dataclass(slots=True)
class Ending:
    """How an execution ended, for the steps that clean up after it."""

    execution_id: str
    status: ExecutionStatus
    reason: Reason
    failed_step: str | None
    error: Failure | None
    note: str | None
    """The reason given by the step or the operator that ended it."""


@dataclass(slots=True)
class Task:
    """One attempt at one step."""

    number: int
    step: str
    item: tuple[int, ...]
    """Its index in each for_each around it, outermost first."""
    iteration: int | None
    """That of the innermost repeat around it, from 0."""
    child_id: str | None
    attempt: int
    status: TaskStatus
    error: Failure | None
    worker: str | None
    build: str | None
    scheduled_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    pool: str | None = None
    """The pool that it was delegated to."""


@dataclass(slots=True)
class Step:
    """What one step has done in one execution. `status` is None until it first runs."""

    name: str
    status: StepStatus | None
    output: Any
    output_task: int | None
    """The number of the task that gave the output. A for_each's list has a number that is no task's."""
    tasks: list[Task]
    """Only some, if the execution has more than 1,000. `executions.tasks` gives them all."""
    task_counts: dict[TaskStatus, int]
    """Of all its tasks."""

    @property
    def tasks_left_out(self) -> int:
        return sum(self.task_counts.values()) - len(self.tasks)


@dataclass(slots=True)
class Progress:
    """How far a for_each has got. `done` includes `failed`."""

    item: tuple[int, ...]
    """Its index in each for_each around this one."""
    total: int
    done: int
    failed: int


NodeKind = Literal["step", "sequence", "parallel", "switch", "case", "for_each", "repeat", "undo"]


@dataclass(slots=True)
class Node:
    """A step or a block in an execution's arrangement."""

    kind: NodeKind
    step: str | None
    """A step's name, or the step whose output a block goes by."""
    child: str | None
    """The deployment that a step runs as a child."""
    values: list[Any]
    """Those of a case. The default has none."""
    taken: bool
    """The execution has entered this case."""
    progress: list[Progress]
    """For a for_each: an entry for each run of it that is open, or was when the execution ended."""
    nodes: list["Node"]


@dataclass(slots=True)
class StatusChange:
    number: int
    status: ExecutionStatus
    at: datetime
    cause: str
    actor: str


@dataclass(slots=True)
class Wait:
    """Something that a live execution waits for."""

    kind: WaitKind
    step: str | None
    item: tuple[int, ...]
    since: datetime
    until: datetime | None
    description: str

    def __str__(self) -> str:
        return self.description


@dataclass(slots=True)
class Execution:
    """One run of a deployment for one event."""

    id: str
    deployment: str
    event_id: str
    key: str
    version: str | None
    status: ExecutionStatus
    reason: Reason | None
    workflow_status: WorkflowStatus
    output: Any
    error: Failure | None
    failed_step: str | None
    waiting_on: list[Wait]
    created_at: datetime
    ended_at: datetime | None
    is_test: bool
    note: str | None
    """The reason given by the step or the operator that ended it."""
    restarts: int
    input_expired: bool
    """Its event has been collected."""
    priority: int
    parent_id: str | None
    cleans_up: str | None
    """The execution whose undo and on_failure steps it runs."""
    cleanup_id: str | None
    """The latest execution that cleans up after this one."""
    actions: list[Action] = field(repr=False)
    """Those that it allows as it stands."""
    arrangement: list[Node] = field(repr=False)
    steps: dict[str, Step] = field(repr=False)
    history: list[StatusChange] = field(repr=False)
    history_left_out: int = field(repr=False)
    """Of more than 1,000 changes, `history` has the first 10 and the last 100."""


@dataclass(slots=True)
class Deployment:
    """A workflow bound to a source. `version` and `steps` are what new executions take."""

    name: str
    source: str
    version: str
    steps: list[str]
    workers: int
    created_at: datetime
    switched_on: bool
    switched_by: str | None
    switched_at: datetime | None
    events: list[str] | None
    """The types of event that it runs for; None for all."""
    cron: str | None
    timezone: str | None
    next_tick_at: datetime | None


@dataclass(slots=True)
class LogLine:
    step: str
    task: int
    attempt: int
    at: datetime
    level: str
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(slots=True)
class Operation:
    """An action applied to every execution that matches a filter, or a replay of every event that does."""

    id: str
    action: Action | Literal["REPLAY"]
    filter: dict[str, Any]
    step: str | None
    item: tuple[int, ...]
    test: bool
    deployment: str | None
    """These two are a replay's: it starts test runs, and on this deployment only."""
    note: str | None
    rate: float | None
    dry_run: bool
    actor: str
    status: OperationStatus
    total: int
    """How many executions matched when it began."""
    applied: int
    refused: int
    message: str | None
    """Why it was stopped, or else the latest refusal."""
    created_at: datetime
    ended_at: datetime | None
