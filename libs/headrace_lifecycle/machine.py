"""The entrance to the state machine, and what follows every command."""

from typing import Protocol

from msgspec.structs import replace

from headrace.statuses import ExecutionStatus
from headrace_lifecycle import children, cleanups, tickets
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.effects import StatusChange
from headrace_lifecycle.standing import start_timeout_at, status_of
from headrace_lifecycle.state import State
from headrace_lifecycle.tree import Workflow


class Command(Protocol):
    def apply(self, decision: Decision, /) -> None: ...


def decide(
    workflow: Workflow,
    state: State,
    command: Command,
    now: int,
    switched_on: bool = True,
    input_expired: bool = False,
) -> Decision:
    """Apply a command, and leave `state` as it was. `switched_on` is the deployment's switch.

    A worker's or a timer's command that no longer applies changes nothing. An operator's raises.
    """
    new = replace(state, tasks=state.tasks.copy(), scopes=state.scopes.copy())
    decision = Decision(workflow, new, now, switched_on or state.parent is not None, input_expired)
    command.apply(decision)
    if not decision.switched_on and new.version is None and status_of(new) is ExecutionStatus.WAITING:
        new.held = True
        decision.cause = ", but ".join(filter(None, [decision.cause, "the deployment is off"]))
    if workflow.is_gated or new.tickets or new.is_gated:
        tickets.settle(decision, state)
        if children.launch(decision):
            tickets.settle(decision, state)
    # What is revived can end again at once, and that is an ending like any other.
    if (status := status_of(new)) is not state.status or decision.revived:
        # The deployment's timeout stands still during any pause.
        if state.status is ExecutionStatus.PAUSED and state.deadline and new.deadline:
            new.deadline += now - state.since
        new.status, new.since = status, now
        new.history_count += 1
        decision.history.append(StatusChange(new.history_count, status, now, decision.cause, decision.actor))
        if new.reason is not None:
            children.tell_parent(decision)
            cleanups.begin(decision)
    if workflow.start_timeout or new.start_timeout_at:
        new.start_timeout_at = start_timeout_at(workflow, new)
    return decision
