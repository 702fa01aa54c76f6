"""Commands that give tasks to workers, keep them there, and take them back unstarted."""

from collections.abc import Container, Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from headrace_lifecycle import tickets, walk
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.progress import Scope
from headrace_lifecycle.standing import ready_since, ready_to_start
from headrace_lifecycle.state import Task
from headrace_lifecycle.task_parts import Claim


class Taker(Struct, frozen=True, gc=False):
    """A worker with a free slot, and the token that its claim would get."""

    token: str
    worker: str
    build: str
    steps: Container[str]
    pools: Container[str] = ()


def give(decision: Decision, queued: Iterable[Task], taker: Taker) -> None:
    """Give the taker the first of these tasks whose step it offers."""
    state = decision.state
    if state.blocked:
        return
    for task in queued:
        pool = task.pool
        if (pool in taker.pools if pool else task.step in taker.steps) and not task.blocked:
            if state.pause is not None and state.holds_back(task):
                continue
            now, step = decision.now, task.options(decision.workflow)
            # A first run counts as begun at once, which saves a commit. A repeat waits to hear so.
            begun = bool(pool) or not task.repeat
            left = step.timeout if task.timeout_at is None else task.timeout_at - decision.clock
            timeout_at = None if left is None else now + left
            claim = Claim(taker.token, now, now + step.heartbeat_timeout, begun, timeout_at)
            decision.claimed = decision.put(
                replace(
                    task,
                    queued_at=None,
                    queue_timeout_at=None,
                    timeout_at=None,
                    claim=claim,
                    worker=taker.worker,
                    build=taker.build,
                    started_at=task.started_at or (now if begun else None),
                )
            )
            decision.state.build = taker.build
            decision.note_run()
            return


def may_begin(decision: Decision) -> bool:
    state = decision.state
    return ready_to_start(state) and (decision.switched_on or state.test_ttl is not None)


def begin(decision: Decision, secret: bytes) -> None:
    """Pin the version and open the first tasks. `secret` is random bytes."""
    state = decision.state
    state.version, state.secret, state.released = decision.workflow.version, secret, False
    state.scopes = {(): Scope()}
    # Its first tasks have been waiting for a worker for as long as it has.
    now, decision.now = decision.now, ready_since(state)
    walk.enter(decision, decision.workflow.root)
    decision.now = now


class Start(Struct, frozen=True, gc=False):
    """First dispatch: begin, and give the taker a task. Under a limit, it first only lines up."""

    taker: Taker
    secret: bytes

    def apply(self, decision: Decision) -> None:
        if may_begin(decision) and (not decision.workflow.limits or tickets.may_start(decision)):
            decision.cause, decision.actor = "started", self.taker.worker
            begin(decision, self.secret)
            # Its first task goes out with all that a skip has put in the record, so any may be given.
            give(decision, list(decision.state.tasks.values()), self.taker)


class LearnKeys(Struct, frozen=True, gc=False):
    """Comes before whatever may begin an execution whose limits have keys."""

    keys: Mapping[str, str]

    def apply(self, decision: Decision) -> None:
        decision.state.keys = dict(self.keys)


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
        if (task := decision.state.named_by(self.token)) is None:
            decision.revoked.append(self.token)
        if task is None or task.claim is None:
            return
        lease_until = decision.now + task.options(decision.workflow).heartbeat_timeout
        claim = replace(task.claim, lease_until=lease_until, begun=True)
        decision.put(replace(task, claim=claim, started_at=task.started_at or decision.now))


class HandBack(Struct, frozen=True, gc=False):
    """A claimed task was never started. It is queued again and uses no attempt."""

    token: str

    def apply(self, decision: Decision) -> None:
        if task := decision.state.claimed(self.token):
            requeue(decision, task)


def requeue(decision: Decision, task: Task) -> None:
    decision.cause = f"{task.step} was handed back"
    ran_before = task.claim is not None and task.started_at is not None and task.started_at < task.claim.since
    unbegun = replace(task, worker=None, build=None, started_at=None, claim=None)
    decision.schedule(task if ran_before else unbegun)
