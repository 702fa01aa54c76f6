"""What one commit does to one execution, and the rows that say so."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from headrace.statuses import ExecutionStatus
from headrace_lifecycle import Command, Decision, decide, standing
from headrace_lifecycle.effects import Attached, ClosedTask, Detached, Effect, Logged, StatusChange
from headrace_lifecycle.state import State, Task
from headrace_scheduler.orders import Order
from headrace_scheduler.records import Record, encode
from headrace_scheduler.streams import WorkerStream
from headrace_store import queues
from headrace_store.database import Row
from headrace_store.transitions import Changes


class Handout(Struct, gc=False):
    """A claim that goes to its worker after the commit, with an event or the token that it follows."""

    stream: WorkerStream
    token: str
    task: Task
    event: Sequence[Any] | None
    follows: str | None


class Entry(Struct, eq=False):
    record: Record
    state: State
    fresh: bool
    """Read for this commit, and not from the cache."""
    orders: list[Order] = []
    closed: list[ClosedTask] = []
    history: list[StatusChange] = []
    effects: list[Effect] = []
    revoked: list[str] = []
    handouts: list[Handout] = []
    answers: list[Row] = []
    taken: list[Row] = []
    """Its job rows that were claimed."""
    fired: list[str] = []
    """Its timer rows that were claimed."""
    jobs: Sequence[Row] | None = None
    timers: dict[str, int] | None = None
    """Its job rows and its timers once it is written."""

    def stored(self) -> None:
        """Bring the record up to what was written."""
        record = self.record
        record.state, record.revision, record.timers = self.state, record.revision + 1, self.timers

    def apply(self, command: Command, now: int) -> Decision:
        record = self.record
        # A commit reads the clock before its rows, and history must not run backwards.
        now = max(now, self.state.since)
        decision = decide(record.workflow, self.state, command, now, record.switched_on, record.input_expired)
        self.state = decision.state
        self.closed += decision.closed
        self.history += decision.history
        self.effects += decision.effects
        self.revoked += decision.revoked
        return decision

    @property
    def changed(self) -> bool:
        return bool(self.taken or self.fired or self.answers) or self.state != self.record.state

    @property
    def queues(self) -> list[str]:
        """The queues in which it has jobs."""
        return [queue for _, queue, _, _ in (self._job_rows(self.state) if self.jobs is None else self.jobs)]

    @property
    def result(self) -> bytes | None:
        """The execution's output, if this commit holds it."""
        if self.state.status is ExecutionStatus.SUCCEEDED:
            for closed in self.closed:
                if closed.task.number == self.state.output_task:
                    return closed.output
        return None

    def add_rows(self, changes: Changes) -> None:
        id, state = self.record.id, self.state
        ended_at = None if state.reason is None else state.since
        changes.executions.append(
            (id, self.record.revision, state.status, state.reason, state.version, state.build,
             state.failed_step, state.output_task, ended_at, encode(state))
        )  # fmt: skip
        for closed in self.closed:
            task = closed.task
            changes.tasks.append(
                (id, task.number, task.step, task.attempt, closed.status, task.worker, task.build,
                 task.scheduled_at, task.started_at, closed.at, closed.error and encode(closed.error), closed.output)
            )  # fmt: skip
        for change in self.history:
            changes.history.append((id, change.number, change.status, change.at, change.cause, change.actor))
        changes.answers += self.answers
        if self.effects:
            self._add_effects(changes)
        self._add_jobs(changes)
        self._add_timers(changes)

    def _add_effects(self, changes: Changes) -> None:
        id = self.record.id
        for effect in self.effects:
            match effect:
                case Attached(number, payload):
                    changes.added_attachments.append((id, number, payload.about, payload.data))
                case Detached(number):
                    changes.dropped_attachments.append((id, number))
                case Logged(number, task, at, level, text):
                    changes.log_lines.append(
                        (id, number, task.step, task.number, task.attempt, at, level, text.encode())
                    )

    def _add_jobs(self, changes: Changes) -> None:
        had = self._job_rows(self.record.state)
        self.jobs = has = self._job_rows(self.state)
        if had or has or self.taken:
            before, after = {*had, *self.taken}, set(has)
            changes.dropped_jobs += before - after
            changes.added_jobs += after - before

    def _job_rows(self, state: State) -> Sequence[Row]:
        if not (jobs := standing.jobs(state)):
            return ()
        id, deployment = self.record.id, self.record.deployment
        return [
            (id, queues.queue_of(deployment, step, _lane(state, task)), at, task) for step, at, task in jobs
        ]

    def _add_timers(self, changes: Changes) -> None:
        id, had = self.record.id, self.record.timers or standing.timers(self.record.state)
        self.timers = has = standing.timers(self.state)
        for worker, due_at in has.items():
            # A row that is merely early is left until it fires.
            if worker not in had or due_at < had[worker] or worker in self.fired:
                changes.set_timers.append((id, worker, due_at))
        for worker in {*had, *self.fired}:
            if worker not in has:
                changes.dropped_timers.append((id, worker))


def _lane(state: State, task: int) -> str:
    if state.test_ttl is not None:
        return queues.TEST
    if state.released:
        return queues.RELEASED
    return queues.APART if task and state.tasks[task].runs_apart else ""
