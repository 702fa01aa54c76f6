"""Commands that give tasks to workers, keep them there, and take them back unstarted."""

from collections.abc import Container, Iterable

from msgspec import Struct
from msgspec.structs import replace

from headrace.statuses import ExecutionStatus
from headrace_lifecycle import walk
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.state import Claim, Task


class Taker(Struct, frozen=True, gc=False):
    """A worker with a free slot, and the token that its claim would get."""

    token: str
    worker: str
    build: str
    steps: Container[str]


def give(decision: Decision, queued: Iterable[Task], taker: Taker) -> None:
    """Give the taker the first of these tasks whose step it offers."""
    for task in queued:
        if task.step in taker.steps:
            now = decision.now
            lease = decision.workflow.steps[task.step].heartbeat_timeout
            claim = Claim(taker.token, taker.worker, taker.build, now, now + lease)
            # A first attempt counts as begun at once, which saves a commit. A repeat waits to hear so.
            started_at = None if task.repeat else now
            decision.claimed = decision.put(replace(task, queued_at=None, claim=claim, started_at=started_at))
            decision.state.build = taker.build
            return


class Start(Struct, frozen=True, gc=False):
    """First dispatch: pin the version, open the first tasks, and give the taker one."""

    taker: Taker

    def apply(self, decision: Decision) -> None:
        state = decision.state
        if state.version is None and state.status is ExecutionStatus.WAITING:
            state.version = decision.workflow.version
            decision.cause, decision.actor = "started", self.taker.worker
            give(decision, walk.enter(decision, decision.workflow.root), self.taker)


class Take(Struct, frozen=True, gc=False):
    """A worker takes a queued task."""

    task: int
    taker: Taker

    def apply(self, decision: Decision) -> None:
        task = decision.state.tasks.get(self.task)
        if task is not None and task.queued_at is not None:
            decision.cause, decision.actor = f"{task.step} was taken", self.taker.worker
            give(decision, [task], self.taker)


class Heartbeat(Struct, frozen=True, gc=False):
    """A worker has begun a task and still holds it. If it does not hold it, it is told to stop."""

    token: str

    def apply(self, decision: Decision) -> None:
        task = decision.state.claimed(self.token)
        if task is None or task.claim is None:
            decision.revoked.append(self.token)
            return
        lease_until = decision.now + decision.workflow.steps[task.step].heartbeat_timeout
        claim = replace(task.claim, lease_until=lease_until)
        decision.put(replace(task, claim=claim, started_at=task.started_at or decision.now))


class HandBack(Struct, frozen=True, gc=False):
    """A claimed task was never started. It is queued again and uses no attempt."""

    token: str

    def apply(self, decision: Decision) -> None:
        if task := decision.state.claimed(self.token):
            requeue(decision, task)


def requeue(decision: Decision, task: Task) -> None:
    decision.cause = f"{task.step} was handed back"
    decision.put(replace(task, queued_at=task.scheduled_at, claim=None, started_at=None))
