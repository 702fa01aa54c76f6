"""Commands that record what a step did. A report with a stale token changes nothing."""

from msgspec import Struct
from msgspec.structs import replace

from headrace.statuses import Reason, TaskStatus
from headrace_lifecycle import positions, scopes, walk
from headrace_lifecycle.claims import Taker, give
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.effects import Detached, Payload
from headrace_lifecycle.failures import fail_attempt
from headrace_lifecycle.state import Failure, Task


def reported(decision: Decision, token: str, verb: str) -> Task | None:
    if (task := decision.state.named_by(token)) is None:
        return None
    decision.cause = f"{scopes.label_of(decision.workflow, task)} {verb}"
    decision.actor = task.worker or "a caller"
    if (claim := task.claim) is None:
        # It was named by its address, and waits no longer for whatever it did.
        if task.suspension is not None:
            task = replace(task, total_timeout_at=decision.deadline(task.suspension.total_left))
        return replace(
            task, queued_at=None, queue_timeout_at=None, due_at=None, blocked=False, suspension=None
        )
    if claim.token != token:
        decision.revoke(task)
    return task if task.started_at is not None else replace(task, started_at=claim.since)


class Complete(Struct, frozen=True, gc=False):
    """A step returned. With a taker, the next task goes to the same worker in the same commit."""

    token: str
    output: bytes
    delay: int = 0
    taker: Taker | None = None

    def apply(self, decision: Decision) -> None:
        if task := reported(decision, self.token, "returned"):
            step = walk.record(decision, task, TaskStatus.COMPLETED, self.output)
            if self.delay:
                decision.cause = f"{task.step} asked for a delay"
                walk.halt(decision, step, task.at, self.delay)
                return
            following = walk.leave(decision, step, task.at)
            if self.taker is not None:
                give(decision, following, self.taker)
                decision.follows = (
                    decision.claimed is not None
                    and decision.state.cleanup is None
                    and task.delegation is None
                )
                if decision.claimed is None:
                    tasks = decision.state.tasks.values()
                    give(
                        decision,
                        (t for t in tasks if t.queued_at is not None and not t.runs_apart),
                        self.taker,
                    )


class Fail(Struct, frozen=True, gc=False):
    """A step raised."""

    token: str
    error: Failure
    terminal: bool = False
    output: bytes | None = None

    def apply(self, decision: Decision) -> None:
        if task := reported(decision, self.token, "failed"):
            status = TaskStatus.FAILED_WITH_TERMINAL_ERROR if self.terminal else TaskStatus.FAILED
            fail_attempt(decision, task, status, self.error, self.output)


class Rerun(Struct, frozen=True, gc=False):
    """A step asked to run again. It is the same task, so no attempt is used."""

    token: str
    delay: int
    state: bytes | None = None

    def apply(self, decision: Decision) -> None:
        if not (task := reported(decision, self.token, "asked to run again")):
            return
        most = task.options(decision.workflow).max_reruns
        if task.reruns >= most:
            decision.cause += " too often"
            error = Failure(
                "TooManyReruns", f"step {task.step} asked to run again more than max_reruns={most:,} times"
            )
            fail_attempt(decision, task, TaskStatus.FAILED_WITH_TERMINAL_ERROR, error)
            return
        if self.state is not None:
            if task.rerun_state is not None:
                decision.effects.append(Detached(task.rerun_state))
            task = replace(task, rerun_state=decision.attach(Payload(self.state)))
        decision.schedule(replace(task, reruns=task.reruns + 1, repeat=True), self.delay)


class Exit(Struct, frozen=True, gc=False):
    """A step ended the execution as a success. The steps that had yet to start are skipped."""

    token: str
    output: bytes

    def apply(self, decision: Decision) -> None:
        if task := reported(decision, self.token, "exited"):
            state = decision.state
            later = positions.ahead(decision.workflow, state)
            # A restart from a step of another branch lets this one go on.
            walk.halt(decision, walk.record(decision, task, TaskStatus.COMPLETED, self.output), task.at, 0)
            state.output_task = task.number
            for step in later:
                if not any(skip.step == step.name for skip in state.skips):
                    decision.close(decision.new_task(step), TaskStatus.SKIPPED)
            decision.end(Reason.EXITED)


class CancelByStep(Struct, frozen=True, gc=False):
    token: str
    note: str

    def apply(self, decision: Decision) -> None:
        if task := reported(decision, self.token, "cancelled the execution"):
            decision.close(task, TaskStatus.COMPLETED)
            # A retry runs it again, afresh: what it knew is what made it cancel.
            decision.state.unfinished = (replace(task, resumed=None, expired=False, rerun_state=None),)
            decision.end(Reason.CANCELLED_BY_STEP, note=self.note)
