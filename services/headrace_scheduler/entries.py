"""What one commit does to one execution, and the rows that say so."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from headrace.statuses import ExecutionStatus
from headrace_lifecycle import Command, Decision, decide, standing
from headrace_lifecycle.state import ClosedTask, StatusChange, Task
from headrace_scheduler.orders import Order
from headrace_scheduler.records import Record, encode
from headrace_scheduler.streams import WorkerStream
from headrace_store.queues import queue_of
from headrace_store.transitions import Changes


class Handout(Struct, gc=False):
    """A claim that goes to its worker after the commit, with an event or the token that it follows."""

    stream: WorkerStream
    token: str
    task: Task
    event: Sequence[Any] | None
    follows: str | None


class Entry:
    __slots__ = (
        "closed",
        "fired",
        "fresh",
        "handouts",
        "history",
        "orders",
        "queues",
        "record",
        "revoked",
        "state",
        "taken",
    )

    def __init__(self, record: Record, fresh: bool) -> None:
        self.record = record
        self.fresh = fresh
        """Read for this commit, and not from the cache."""
        self.state = record.state
        self.orders: list[Order] = []
        self.closed: list[ClosedTask] = []
        self.history: list[StatusChange] = []
        self.revoked: list[str] = []
        self.handouts: list[Handout] = []
        self.taken: list[tuple[str, int, int]] = []
        """Its job rows that were claimed."""
        self.fired: list[str] = []
        """Its timer rows that were claimed."""
        self.queues: Sequence[str] = ()
        """Where it has jobs once it is written."""

    def apply(self, command: Command, now: int) -> Decision:
        assert self.record.workflow is not None
        decision = decide(self.record.workflow, self.state, command, now)
        self.state = decision.state
        self.closed += decision.closed
        self.history += decision.history
        self.revoked += decision.revoked
        return decision

    @property
    def changed(self) -> bool:
        return bool(self.taken or self.fired) or self.state != self.record.state

    @property
    def result(self) -> bytes | None:
        """The execution's output, if this commit holds it."""
        for closed in self.closed:
            if (
                closed.task.number == self.state.result_task
                and self.state.status is ExecutionStatus.SUCCEEDED
            ):
                return closed.output
        return None

    def add_rows(self, changes: Changes) -> None:
        id, state = self.record.id, self.state
        ended_at = None if state.reason is None else state.since
        changes.executions.append(
            (id, self.record.revision, state.status, state.reason, state.version, state.build,
             state.failed_step, state.result_task, ended_at, encode(state))
        )  # fmt: skip
        for closed in self.closed:
            task, claim = closed.task, closed.task.claim
            changes.tasks.append(
                (id, task.number, task.step, task.attempt, closed.status, claim and claim.worker,
                 claim and claim.build, task.scheduled_at, task.started_at, closed.at,
                 closed.error and encode(closed.error), closed.output)
            )  # fmt: skip
        for change in self.history:
            changes.history.append((id, change.number, change.status, change.at, change.cause, change.actor))
        self._add_jobs(changes)
        self._add_timers(changes)

    def _add_jobs(self, changes: Changes) -> None:
        had, has = standing.jobs(self.record.state), standing.jobs(self.state)
        if had or has or self.taken:
            id, deployment = self.record.id, self.record.deployment
            self.queues = [queue_of(deployment, step) for step, _, _ in has]
            before, after = {*had, *self.taken}, set(has)
            changes.dropped_jobs += [
                (id, queue_of(deployment, step), at, task) for step, at, task in before - after
            ]
            changes.added_jobs += [
                (id, queue_of(deployment, step), at, task) for step, at, task in after - before
            ]

    def _add_timers(self, changes: Changes) -> None:
        id, had, has = self.record.id, standing.timers(self.record.state), standing.timers(self.state)
        for worker, due_at in has.items():
            # A row that is merely early is left until it fires.
            if worker not in had or due_at < had[worker] or worker in self.fired:
                changes.set_timers.append((id, worker, due_at))
        for worker in {*had, *self.fired}:
            if worker not in has:
                changes.dropped_timers.append((id, worker))
