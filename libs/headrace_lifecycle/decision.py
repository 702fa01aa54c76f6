"""The entrance to the state machine, and the moves that every command is made of."""

from typing import Protocol

from msgspec.structs import replace

from headrace.statuses import ExecutionStatus, Reason, TaskStatus
from headrace_lifecycle.standing import live_status
from headrace_lifecycle.state import ClosedTask, Failure, State, StatusChange, Task
from headrace_lifecycle.tree import Workflow

_STATUS_OF_ENDING = dict.fromkeys(Reason, ExecutionStatus.CANCELLED) | {
    Reason.FINISHED: ExecutionStatus.SUCCEEDED,
    Reason.EXITED: ExecutionStatus.SUCCEEDED,
    Reason.STEP_FAILED: ExecutionStatus.FAILED,
    Reason.STEP_TIMED_OUT: ExecutionStatus.FAILED,
    Reason.TIMED_OUT: ExecutionStatus.FAILED,
    Reason.FORCED: ExecutionStatus.FAILED,
    Reason.LOST: ExecutionStatus.FAILED,
}


class Decision:
    """What one command did. Commands build it up; the scheduler stores it in one commit."""

    __slots__ = ("actor", "cause", "claimed", "closed", "history", "now", "revoked", "state", "workflow")

    def __init__(self, workflow: Workflow, state: State, now: int) -> None:
        self.workflow = workflow
        self.now = now
        self.state = replace(state, tasks=state.tasks.copy())
        self.closed: list[ClosedTask] = []
        self.history: list[StatusChange] = []
        self.claimed: Task | None = None
        """The task to send to the worker that asked for one."""
        self.revoked: list[str] = []
        """Tokens whose workers must be told to stop."""
        self.cause = ""
        self.actor = "scheduler"

    def open(self, step: str, attempt: int = 1, wait: int = 0) -> Task:
        state, now = self.state, self.now
        state.task_count += 1
        queued_at, due_at = (None, now + wait) if wait else (now, None)
        return self.put(Task(state.task_count, step, attempt, now, queued_at, due_at))

    def put(self, task: Task) -> Task:
        self.state.tasks[task.number] = task
        return task

    def close(
        self, task: Task, status: TaskStatus, output: bytes | None = None, error: Failure | None = None
    ) -> None:
        del self.state.tasks[task.number]
        self.closed.append(ClosedTask(task, status, self.now, output, error))

    def revoke(self, task: Task) -> None:
        if task.claim is not None:
            self.revoked.append(task.claim.token)

    def end(self, reason: Reason) -> None:
        """Every ending cancels the open tasks and stops their workers."""
        self.state.reason = reason
        for task in list(self.state.tasks.values()):
            self.revoke(task)
            self.close(task, TaskStatus.CANCELED)


class Command(Protocol):
    def apply(self, decision: Decision, /) -> None: ...


def decide(workflow: Workflow, state: State, command: Command, now: int) -> Decision:
    """Apply a command. `state` is left as it was; a command that no longer applies changes nothing."""
    decision = Decision(workflow, state, now)
    command.apply(decision)
    new = decision.state
    status = live_status(new) if new.reason is None else _STATUS_OF_ENDING[new.reason]
    if status is not state.status:
        new.status, new.since = status, now
        new.history_count += 1
        decision.history.append(StatusChange(new.history_count, status, now, decision.cause, decision.actor))
    return decision
