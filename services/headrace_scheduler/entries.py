"""What one commit does to one execution, and the rows that say so."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from headrace.names import new_id
from headrace.statuses import ExecutionStatus
from headrace_lifecycle import Command, Decision, decide, effects
from headrace_lifecycle.effects import ClosedTask, Effect, StatusChange
from headrace_lifecycle.scopes import Inputs
from headrace_lifecycle.state import State, Task, Ticket
from headrace_lifecycle.tickets import full_name
from headrace_scheduler.orders import Order
from headrace_scheduler.records import Record, detail_of, encode
from headrace_scheduler.standing_rows import Standing, standing_of
from headrace_scheduler.streams import WorkerStream
from headrace_store import gates
from headrace_store.database import Row
from headrace_store.transitions import Changes


class Handout(Struct, gc=False):
    """A claim that goes to its worker after the commit."""

    stream: WorkerStream
    token: str
    task: Task
    follows: str | None
    """The token of the task whose event and outputs it takes over."""
    inputs: Inputs | None
    """None if it needs no more than those."""


class Entry(Struct, eq=False, gc=False):
    record: Record
    state: State
    fresh: bool
    """Read for this commit, and not from the cache."""
    # Tuples, since most stay empty and a commit holds many entries.
    orders: tuple[Order, ...] = ()
    closed: tuple[ClosedTask, ...] = ()
    history: tuple[StatusChange, ...] = ()
    effects: tuple[Effect, ...] = ()
    revoked: tuple[str, ...] = ()
    handouts: tuple[Handout, ...] = ()
    answers: tuple[Row, ...] = ()
    taken: tuple[Row, ...] = ()
    """Its job rows that were claimed."""
    fired: tuple[str, ...] = ()
    """Its timer rows that were claimed."""
    heard: tuple[Row, ...] = ()
    """Its signal rows that were applied."""
    event: Sequence[Any] | None = None
    """Its event's row, if that came with a job."""
    standing: Standing | None = None
    """That of its new state, once its rows are made."""

    def stored(self) -> None:
        """Bring the record up to what was written."""
        record = self.record
        record.state, record.revision, record.standing = self.state, record.revision + 1, self.standing

    def apply(self, command: Command, now: int) -> Decision:
        record = self.record
        # A commit reads the clock before its rows, and history must not run backwards.
        if now < self.state.since:
            now = self.state.since
        decision = decide(record.workflow, self.state, command, now, record.switched_on, record.input_expired)
        self.state = decision.state
        if decision.closed:
            self.closed += tuple(decision.closed)
        if decision.history:
            self.history += tuple(decision.history)
        if decision.effects:
            self.effects += tuple(decision.effects)
        if decision.revoked:
            self.revoked += tuple(decision.revoked)
        return decision

    @property
    def changed(self) -> bool:
        return (
            bool(self.closed or self.taken or self.fired or self.heard or self.answers)
            or self.state != self.record.state
        )

    @property
    def job_rows(self) -> Sequence[Row]:
        return (self.standing or standing_of(self.record.id, self.record.deployment, self.state)).jobs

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
            detail = (
                encode(detail_of(self.record.workflow, task))
                if task.at or task.child or task.delegation or task.reruns
                else None
            )
            changes.tasks.append(
                (id, task.number, task.step, task.attempt, closed.status, task.worker, task.build,
                 task.scheduled_at, task.started_at, closed.at, detail,
                 closed.error and encode(closed.error), closed.output)
            )  # fmt: skip
        for change in self.history:
            changes.history.append((id, change.number, change.status, change.at, change.cause, change.actor))
        if self.answers or self.heard:
            changes.answers += self.answers
            changes.heard_signals += self.heard
        if self.effects:
            self._add_effects(changes)
        deployment = self.record.deployment
        self.standing = standing_of(id, deployment, state)
        self._add_standing(
            changes, self.record.standing or standing_of(id, deployment, self.record.state), self.standing
        )

    def _add_effects(self, changes: Changes) -> None:
        id = self.record.id
        for effect in self.effects:
            match effect:
                case effects.Attached(number, payload):
                    changes.added_attachments.append((id, number, payload.about, payload.data))
                case effects.Detached(number):
                    changes.dropped_attachments.append((id, number))
                case effects.Logged(number, task, at, level, text):
                    changes.log_lines.append(
                        (id, number, task.step, task.number, task.attempt, at, level, text.encode())
                    )
                case effects.Part(loop, step, item, number):
                    changes.parts.append((id, loop, step, item, number))
                case effects.MayUndo(number, undoable):
                    changes.undoables.append((id, number, encode(undoable)))
                case effects.Sent(to, signal):
                    changes.signals.append((id, to or id, new_id(), encode(signal)))
                case effects.Joined(ticket, size, at):
                    gate, ticket_id = self._names_of(ticket)
                    changes.line.append((id, ticket_id))
                    changes.stirs.append(gates.stir(gate, at, size=size, owner=id))
                case effects.Left(ticket, at):
                    gate, ticket_id = self._names_of(ticket)
                    changes.stirs.append(gates.stir(gate, at, leaving=ticket_id, owner=id))

    def _names_of(self, ticket: Ticket) -> tuple[str, str]:
        gate = full_name(self.record.deployment, ticket.gate)
        return gate, gates.ticket_id(gate, ticket.rank, self.record.id, ticket.serial)

    def _add_standing(self, changes: Changes, had: Standing, has: Standing) -> None:
        id = self.record.id
        if had.jobs or has.jobs or self.taken:
            before, after = {*had.jobs, *self.taken}, set(has.jobs)
            changes.dropped_jobs += before - after
            changes.added_jobs += after - before
        if had.listeners or has.listeners:
            before, after = set(had.listeners), set(has.listeners)
            changes.dropped_listeners += before - after
            changes.added_listeners += after - before
        for worker, due_at in has.timers.items():
            # A row that is merely early is left until it fires.
            if worker not in had.timers or due_at < had.timers[worker] or worker in self.fired:
                changes.set_timers.append((id, worker, due_at))
        for worker in {*had.timers, *self.fired} if self.fired else had.timers:
            if worker not in has.timers:
                changes.dropped_timers.append((id, worker))
