"""Commands from events: one that a step waits for, and one that cancels or pauses."""

from msgspec import Struct
from msgspec.structs import replace

from headrace.keys import digest
from headrace.statuses import Reason, TaskStatus
from headrace_lifecycle import failures
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.effects import Payload
from headrace_lifecycle.pauses import wake
from headrace_lifecycle.progress import At, Heard
from headrace_lifecycle.signals import EventCame
from headrace_lifecycle.state import Failure, State, Task
from headrace_lifecycle.tree import ForEach, Workflow

# Two intakes can commit events out of order, so a single high-water mark could pass one by.
_REMEMBERED = 8


def topic_of(task: Task) -> str | None:
    """The source and key that a task waits for."""
    pause = task.suspension
    return None if pause is None or pause.source is None else digest(pause.source, pause.key)


def heard_by(workflow: Workflow, state: State, task: Task) -> Heard:
    """The events that its step has had already, in this item."""
    heard, topic = state.scopes[_item_scope(workflow, task.at)].heard, topic_of(task) or ""
    earlier = heard.get(workflow.steps[task.step].number)
    return earlier if earlier is not None and earlier.topic == topic else Heard(topic, ())


class Hear(Struct, frozen=True, gc=False):
    """The event that a waiting task is to get."""

    task: int
    position: str
    payload: Payload

    def apply(self, decision: Decision) -> None:
        workflow, state = decision.workflow, decision.state
        task = state.tasks[self.task]
        assert task.suspension is not None
        heard, at = heard_by(workflow, state, task), _item_scope(workflow, task.at)
        positions = sorted((*heard.positions, self.position))
        heard = Heard(
            heard.topic, tuple(positions[-_REMEMBERED:]), max([heard.floor, *positions[:-_REMEMBERED]])
        )
        scope = state.scopes[at]
        state.scopes[at] = replace(scope, heard={**scope.heard, workflow.steps[task.step].number: heard})
        decision.cause, decision.actor = f"an event of {task.suspension.source} resumed {task.step}", "event"
        wake(decision, task, decision.attach(self.payload))


class HearNothing(Struct, frozen=True, gc=False):
    """No event can ever come for a waiting task."""

    task: int
    why: str

    def apply(self, decision: Decision) -> None:
        task = decision.state.tasks[self.task]
        assert task.suspension is not None
        decision.cause = f"{task.step} cannot wait for {task.suspension.source}"
        total_at = decision.deadline(task.suspension.total_left)
        task = replace(task, suspension=None, total_timeout_at=total_at, repeat=True)
        failures.fail_attempt(decision, task, TaskStatus.FAILED, Failure("InvalidArgument", self.why))


class Obey(Struct, frozen=True, gc=False):
    event: EventCame

    def apply(self, decision: Decision) -> None:
        state, event = decision.state, self.event
        if state.reason is not None or state.held or (event.is_test and state.test_ttl is None):
            return
        decision.actor = f"event {event.event_id}"
        decision.cause = f"{'cancelled' if event.cancels else 'paused'} by an event of {event.source}"
        if event.cancels:
            decision.end(Reason.CANCELLED_BY_EVENT)
        elif state.pause is None:
            decision.pause(decision.actor)


def _item_scope(workflow: Workflow, at: At) -> At:
    while at and not isinstance(workflow.nodes[at[-2]], ForEach):
        at = at[:-2]
    return at
