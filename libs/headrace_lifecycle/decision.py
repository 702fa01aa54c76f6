"""The entrance to the state machine, and the moves that every command is made of."""

from typing import Protocol

from msgspec.structs import replace

from headrace.statuses import ExecutionStatus, Reason, TaskStatus
from headrace_lifecycle.effects import Attached, ClosedTask, Effect, Payload, StatusChange
from headrace_lifecycle.standing import ready_to_start, status_of
from headrace_lifecycle.state import Failure, State, Task
from headrace_lifecycle.tree import Step, Workflow


class Decision:
    """What one command did. Commands build it up; the scheduler stores it in one commit."""

    __slots__ = (
        "actor", "cause", "claimed", "closed", "effects", "history", "input_expired", "now", "revoked", "state",
        "switched_on", "workflow",
    )  # fmt: skip

    def __init__(
        self, workflow: Workflow, state: State, now: int, switched_on: bool, input_expired: bool
    ) -> None:
        self.workflow = workflow
        self.now = now
        self.switched_on, self.input_expired = switched_on, input_expired
        self.state = replace(state, tasks=state.tasks.copy())
        self.closed: list[ClosedTask] = []
        self.history: list[StatusChange] = []
        self.effects: list[Effect] = []
        self.claimed: Task | None = None
        """The task to send to the worker that asked for one."""
        self.revoked: list[str] = []
        """Tokens whose workers must be told to stop."""
        self.cause = ""
        self.actor = "scheduler"

    @property
    def clock(self) -> int:
        """The time that timeouts and expiries count by. It stands still during an operator's pause."""
        return self.now if self.state.pause is None else self.state.pause.since

    def deadline(self, length: int | None) -> int | None:
        return None if length is None else self.clock + length

    def new_task(self, step: Step) -> Task:
        """A step's first attempt, not yet put anywhere."""
        self.state.task_count += 1
        total_timeout_at = self.deadline(step.total_timeout)
        return Task(
            self.state.task_count, step.name, 1, self.now, self.new_hook(), total_timeout_at=total_timeout_at
        )

    def new_hook(self) -> int:
        self.state.hook_count += 1
        return self.state.hook_count

    def put(self, task: Task) -> Task:
        self.state.tasks[task.number] = task
        return task

    def schedule(self, task: Task, wait: int = 0) -> Task:
        """Queue a task, or set its timer."""
        if wait:
            task = replace(task, due_at=self.now + wait, waits_since=self.now)
            return self.put(replace(task, claim=None, queued_at=None, queue_timeout_at=None))
        timeout_at = self.deadline(self.workflow.steps[task.step].queue_timeout)
        return self.put(
            replace(task, claim=None, queued_at=self.now, due_at=None, queue_timeout_at=timeout_at)
        )

    def close(
        self, task: Task, status: TaskStatus, output: bytes | None = None, error: Failure | None = None
    ) -> None:
        self.state.tasks.pop(task.number, None)
        self.closed.append(ClosedTask(task, status, self.now, output, error))

    def attach(self, payload: Payload) -> int:
        self.state.attachment_count += 1
        self.effects.append(Attached(self.state.attachment_count, payload))
        return self.state.attachment_count

    def revoke(self, task: Task) -> None:
        if task.claim is not None:
            self.revoked.append(task.claim.token)

    def end(self, reason: Reason, error: Failure | None = None, note: str = "") -> None:
        """Every ending cancels the open tasks and stops their workers."""
        state = self.state
        state.reason, state.error, state.note = reason, error, note or None
        state.pause, state.held = None, False
        if note:
            self.cause += f": {note}"
        for task in list(state.tasks.values()):
            self.revoke(task)
            self.close(task, TaskStatus.CANCELED)
            state.unfinished += (task,)


class Command(Protocol):
    def apply(self, decision: Decision, /) -> None: ...


def decide(
    workflow: Workflow,
    state: State,
    command: Command,
    now: int,
    switched_on: bool = True,
    input_expired: bool = False,
) -> Decision:
    """Apply a command, and leave `state` as it was. `switched_on` is the deployment's switch.

    A worker's or a timer's command that no longer applies changes nothing. An operator's raises.
    """
    decision = Decision(workflow, state, now, switched_on, input_expired)
    command.apply(decision)
    new = decision.state
    status = status_of(new)
    if not switched_on and new.version is None and status is ExecutionStatus.WAITING:
        new.held, status = True, ExecutionStatus.HELD
        decision.cause = ", but ".join(filter(None, [decision.cause, "the deployment is off"]))
    if status is not state.status:
        # The deployment's timeout stands still during any pause.
        if state.status is ExecutionStatus.PAUSED and new.deadline is not None:
            new.deadline += now - state.since
        new.status, new.since = status, now
        new.history_count += 1
        decision.history.append(StatusChange(new.history_count, status, now, decision.cause, decision.actor))
    waits = workflow.start_timeout is not None and ready_to_start(new)
    new.start_timeout_at = new.since + (workflow.start_timeout or 0) if waits else None
    return decision
