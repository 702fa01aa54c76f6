"""What an operator can do to an execution, and from which statuses."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from headrace.errors import InvalidArgument, InvalidState
from headrace.statuses import TERMINAL, Action, ExecutionStatus, Reason, TaskStatus
from headrace_lifecycle import positions, revivals, scopes, walk
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.effects import Payload
from headrace_lifecycle.pauses import wake
from headrace_lifecycle.progress import At, Result, Skip
from headrace_lifecycle.state import Failure, Task
from headrace_lifecycle.tree import ForEach, loops_around

_HELD = frozenset({ExecutionStatus.HELD})
_LIVE = frozenset(ExecutionStatus) - TERMINAL - {ExecutionStatus.STALLED}
_ACTIVE = _LIVE - _HELD

ALLOWED_FROM: dict[Action, frozenset[ExecutionStatus]] = {
    Action.CANCEL: _LIVE,
    Action.FAIL: _ACTIVE,
    Action.PAUSE: _ACTIVE,
    Action.UNPAUSE: frozenset({ExecutionStatus.PAUSED}),
    # One branch can be paused while another is at work.
    Action.RESUME: _ACTIVE - {ExecutionStatus.SCHEDULED, ExecutionStatus.DRAFT},
    Action.SKIP: _ACTIVE | {ExecutionStatus.FAILED},
    Action.RETRY: frozenset({ExecutionStatus.FAILED, ExecutionStatus.CANCELLED}),
    Action.RESTART: TERMINAL,
    Action.RELEASE: _HELD,
    Action.DISCARD: _HELD,
}


class Act(Struct, frozen=True, gc=False):
    action: Action
    actor: str
    note: str = ""
    step: str | None = None
    payload: Payload = Payload(b"null")
    expires_in: int | None = None
    item: tuple[int, ...] | None = None
    paused: bool = False
    keep_children: bool = False

    def apply(self, decision: Decision) -> None:
        status, allowed = decision.state.status, ALLOWED_FROM[self.action]
        cause, effect = _EFFECTS[self.action]
        decision.cause, decision.actor = cause, self.actor
        try:
            if status not in allowed:
                raise InvalidState(f"it must be {_in_words(allowed)}")
            effect(decision, self)
        except InvalidState as why:
            raise InvalidState(f"cannot {self.action.lower()} an execution that is {status}: {why}") from None


def _in_words(statuses: frozenset[ExecutionStatus]) -> str:
    return " or ".join(", ".join(status for status in ExecutionStatus if status in statuses).rsplit(", ", 1))


def _cancel(decision: Decision, act: Act) -> None:
    if decision.state.held:
        decision.cause = "discarded"
    decision.end(Reason.DISCARDED if decision.state.held else Reason.CANCELLED_BY_OPERATOR, note=act.note)


def _fail(decision: Decision, act: Act) -> None:
    decision.end(Reason.FORCED, Failure("Forced", act.note or f"{act.actor} forced it to fail"), act.note)


def _pause(decision: Decision, act: Act) -> None:
    decision.cause += f": {act.note}" if act.note else ""
    decision.pause(act.actor, act.expires_in)


def _unpause(decision: Decision, act: Act) -> None:
    state = decision.state
    if state.pause is None:
        raise InvalidState("a step paused it, and not an operator; use resume")
    held_back = {task.number for task in state.tasks.values() if state.holds_back(task)}
    stood, state.pause = decision.now - state.pause.since, None

    def later(time: int | None) -> int | None:
        return None if time is None else time + stood

    # What would fail or cancel it gets the time back. Delays and retries go by the wall clock.
    for task in list(state.tasks.values()):
        suspension = task.suspension and replace(
            task.suspension, expires_at=task.suspension.expires_at + stood
        )
        decision.put(
            replace(
                task,
                queued_at=task.queued_at and (decision.now if task.number in held_back else task.queued_at),
                queue_timeout_at=later(task.queue_timeout_at),
                total_timeout_at=later(task.total_timeout_at),
                timeout_at=later(task.timeout_at),
                suspension=suspension,
                child=task.child and replace(task.child, timeout_at=later(task.child.timeout_at)),
            )
        )
    revivals.drop_past_start(decision)


def _resume(decision: Decision, act: Act) -> None:
    name = act.step and decision.workflow.step(act.step).name
    suspended = [task for task in _named(decision, act) if task.suspension]
    if not suspended:
        advice = "; use unpause to lift an operator's pause" if decision.state.pause else ""
        what = f"step {name} is not paused" if name else "none of its steps is paused"
        raise InvalidState(what + " in that item" * (act.item is not None) + advice)
    task = _only(decision, suspended, "several steps are paused")
    decision.cause = f"{scopes.label_of(decision.workflow, task)} was resumed"
    wake(decision, task, decision.attach(act.payload))


def _skip(decision: Decision, act: Act) -> None:
    workflow, state, data, item = decision.workflow, decision.state, act.payload.data, act.item
    step = workflow.step(act.step or "")
    depth = sum(isinstance(loop, ForEach) for loop in loops_around(step))
    if item is not None and len(item) != depth:
        raise InvalidArgument(
            f"step {step.name} is in {depth} for_each blocks; give one index for each, or no item"
        )
    decision.cause = f"{step.name} was skipped"
    at: At = ()
    if here := _named(decision, act):
        # After a failure, the item that failed is the one meant.
        blamed = [task for task in here if task.number == state.error_task]
        task = _only(decision, blamed or here, f"several items are at step {step.name}")
        at = task.at
        if task.number in state.tasks:
            if task.claim or task.child:
                who = f"child {task.child.id}" if task.child else f"worker {task.worker}"
                raise InvalidState(f"{who} has step {step.name}; wait for it, or cancel")
            walk.leave(decision, walk.record(decision, task, TaskStatus.SKIPPED, data), task.at)
            return
        item = scopes.item_of(workflow, task.at) or None
    skipped = any((skip.step, skip.item) == (step.name, item) for skip in state.skips)
    if skipped or not (here or positions.may_reach(workflow, state, step, item)):
        where = "" if item is None else ", or there is no such item"
        raise InvalidState(
            f"step {step.name} has already finished or been skipped, or is in a case not taken{where}"
        )
    task = decision.new_task(step, at)
    decision.close(task, TaskStatus.SKIPPED, data)
    state.skips += (Skip(step.name, item, Result(task.number, len(data), scopes.gist_of(data))),)


def _named(decision: Decision, act: Act) -> list[Task]:
    """The open or unfinished tasks at the action's step and item."""
    return [
        task
        for task in (*decision.state.tasks.values(), *decision.state.unfinished)
        if act.step in (None, task.step) and act.item in (None, scopes.item_of(decision.workflow, task.at))
    ]


def _only(decision: Decision, tasks: list[Task], problem: str) -> Task:
    if len(tasks) > 1:
        labels = ", ".join(scopes.label_of(decision.workflow, task) for task in tasks[:10])
        raise InvalidState(f"{problem}; name one of {labels}" + ", ..." * (len(tasks) > 10))
    return tasks[0]


def _retry(decision: Decision, act: Act) -> None:
    if act.paused:
        decision.pause(act.actor)
    revivals.retry(decision, act.keep_children)


def _restart(decision: Decision, act: Act) -> None:
    if act.paused:
        decision.pause(act.actor)
    decision.state.restart_data = None if act.payload.data == b"null" else decision.attach(act.payload)
    revivals.restart(decision, act.step)


def _release(decision: Decision, act: Act) -> None:
    if not decision.switched_on:
        raise InvalidState("its deployment is off; switch it on first")
    decision.state.held, decision.state.released = False, True
    revivals.drop_past_start(decision)


_EFFECTS: dict[Action, tuple[str, Callable[[Decision, Act], None]]] = {
    Action.CANCEL: ("cancelled", _cancel),
    Action.FAIL: ("forced to fail", _fail),
    Action.PAUSE: ("paused", _pause),
    Action.UNPAUSE: ("unpaused", _unpause),
    Action.RESUME: ("resumed", _resume),
    Action.SKIP: ("skipped", _skip),
    Action.RETRY: ("retried", _retry),
    Action.RESTART: ("restarted", _restart),
    Action.RELEASE: ("released", _release),
    Action.DISCARD: ("discarded", _cancel),
}
