"""Commands that record how an attempt went. A report with a stale token changes nothing."""

from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from headrace.statuses import Reason, TaskStatus
from headrace_lifecycle import walk
from headrace_lifecycle.claims import Taker, give
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.state import Failure, Task


class Complete(Struct, frozen=True, gc=False):
    """A step returned. With a taker, the next task goes to the same worker in the same commit."""

    token: str
    output: bytes
    taker: Taker | None = None

    def apply(self, decision: Decision) -> None:
        if task := reported(decision, self.token, "returned"):
            decision.close(task, TaskStatus.COMPLETED, self.output)
            if task.step == decision.workflow.last_step:
                decision.state.result_task = task.number
            following = walk.leave(decision, decision.workflow.steps[task.step])
            if self.taker is not None:
                give(decision, following, self.taker)


class Fail(Struct, frozen=True, gc=False):
    """A step raised."""

    token: str
    error: Failure
    terminal: bool = False

    def apply(self, decision: Decision) -> None:
        if task := reported(decision, self.token, "failed"):
            status = TaskStatus.FAILED_WITH_TERMINAL_ERROR if self.terminal else TaskStatus.FAILED
            fail_attempt(decision, task, status, self.error)


def reported(decision: Decision, token: str, verb: str) -> Task | None:
    task = decision.state.claimed(token)
    if task is None or task.claim is None:
        return None
    decision.cause, decision.actor = f"{task.step} {verb}", task.claim.worker
    return task if task.started_at is not None else replace(task, started_at=task.claim.since)


def lose(decision: Decision, task: Task, how: str) -> None:
    """Take a task from a worker that is gone."""
    decision.cause = f"{task.step} lost its worker"
    decision.revoke(task)
    fail_attempt(decision, task, TaskStatus.TIMED_OUT, Failure("WorkerLost", how))


def fail_attempt(decision: Decision, task: Task, status: TaskStatus, error: Failure) -> None:
    """Close a failed task. Its step is retried if it may be; otherwise the execution fails."""
    decision.close(task, status, error=error)
    retry = decision.workflow.steps[task.step].retry
    if status is not TaskStatus.FAILED_WITH_TERMINAL_ERROR and task.attempt < retry.attempts:
        # Tokens are random, so they spread out retries and leave this function pure.
        chance = crc32(task.claim.token.encode()) / 2**32 if task.claim else 0
        decision.open(task.step, task.attempt + 1, retry.wait(task.attempt - 1, chance))
    else:
        decision.state.result_task, decision.state.failed_step = task.number, task.step
        decision.end(Reason.STEP_TIMED_OUT if status is TaskStatus.TIMED_OUT else Reason.STEP_FAILED)
