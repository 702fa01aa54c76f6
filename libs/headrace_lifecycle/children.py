"""Steps that run another execution: cancellation goes down, and results come up."""

from msgspec import Struct
from msgspec.structs import replace

from headrace import values
from headrace.errors import InvalidState
from headrace.statuses import ExecutionStatus, Reason, TaskStatus
from headrace_lifecycle import failures, revivals, scopes, tickets, walk
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.effects import Born, Sent
from headrace_lifecycle.signals import ChildEnded
from headrace_lifecycle.state import Failure, State, Task
from headrace_lifecycle.task_parts import Child, Delegation

# No ancestor tries again after this, or the attempts would multiply at each level.
_TOO_DEEP = "ChildrenTooDeep"
NO_SUCH_CHILD = "NotFound"
"""The type of the error for a child that could not be made, and so cannot be waited for again."""


def launch(decision: Decision) -> bool:
    """Create the children whose tasks may go ahead. Returns whether any task changed."""
    state, changed = decision.state, False
    if state.pause is not None or state.blocked:
        return False
    for number in dict.fromkeys(decision.touched):
        task = state.tasks.get(number)
        if task is None or task.queued_at is None or task.options(decision.workflow).child is None:
            continue
        if tickets.has_passed(state, number):
            _launch(decision, task)
            changed = True
    return changed


def _launch(decision: Decision, task: Task) -> None:
    workflow, state, now = decision.workflow, decision.state, decision.now
    step, deepest = task.options(workflow), workflow.bounds.child_depth
    if state.depth >= deepest:
        decision.cause = f"{task.step} would nest children too deep"
        message = (
            f"step {task.step} would start a child {state.depth + 1} deep, and the limit is {deepest}; "
            "check for a workflow that starts itself, or raise HEADRACE_CHILD_DEPTH"
        )
        failures.fail_execution(
            decision, task, TaskStatus.FAILED_WITH_TERMINAL_ERROR, Failure(_TOO_DEEP, message)
        )
        return
    # A step that runs again may choose another deployment.
    former = task.former_child if task.former_deployment == step.child else None
    child = Child(former or decision.new_id(), now, decision.deadline(step.timeout))
    task = replace(task, former_child=None, former_deployment=None)
    decision.put(
        replace(task, child=child, queued_at=None, queue_timeout_at=None, blocked=False, started_at=now)
    )
    decision.note_run()
    first = State(
        ExecutionStatus.WAITING if state.test_ttl is None else ExecutionStatus.DRAFT,
        now,
        priority=state.priority,
        test_ttl=state.test_ttl,
        parent_task=task.number,
        depth=state.depth + 1,
    )
    if former:
        decision.effects.append(Born(child.id, first, step.child, again=True))
        return
    if isinstance(step, Delegation):
        decision.effects.append(Born(child.id, first, step.child, attachment=step.body))
        return
    inputs = scopes.inputs_of(workflow, state, task)
    if step.input is None:
        source, index = inputs.item or (0, None)
    else:
        # A step in a case that did not run has no output. No task has this number, so the body is null.
        source, index = inputs.outputs.get(step.input, -1), None
    decision.effects.append(Born(child.id, first, step.child, source, index))


def tell_parent(decision: Decision) -> None:
    """After an ending."""
    state, error = decision.state, decision.failure
    if not state.parent_task or state.reason is Reason.CANCELLED_BY_PARENT:
        return
    if state.status is ExecutionStatus.SUCCEEDED:
        error = None
    elif error is None or error.type != _TOO_DEEP:
        why = f"{error.type}: {error.message}" if error else state.note
        message = f"it ended {state.status} ({state.reason})" + (f": {why}" if why else "")
        error = Failure("ChildFailed", values.clipped(message, 3000))
    decision.effects.append(Sent(state.parent, ChildEnded(state.parent_task, state.output_task, error)))


class HearChild(Struct, frozen=True, gc=False):
    """A task's child has ended, with an output or an error."""

    task: int
    output: bytes = b"null"
    error: Failure | None = None
    terminal: bool = False

    def apply(self, decision: Decision) -> None:
        task, error = decision.state.tasks.get(self.task), self.error
        if task is None or task.child is None:
            return
        label, child_id = scopes.label_of(decision.workflow, task), task.child.id
        decision.cause = f"the child of {label} {'failed' if error else 'succeeded'}"
        if error is not None and error.type == NO_SUCH_CHILD:
            task = replace(task, child=None)
        if error is None:
            walk.leave(decision, walk.record(decision, task, TaskStatus.COMPLETED, self.output), task.at)
        elif error.type == _TOO_DEEP:
            failures.fail_execution(decision, task, TaskStatus.FAILED_WITH_TERMINAL_ERROR, error)
        else:
            status = TaskStatus.FAILED_WITH_TERMINAL_ERROR if self.terminal else TaskStatus.FAILED
            failures.fail_attempt(
                decision, task, status, replace(error, message=f"child {child_id}: {error.message}")
            )


class CancelByParent(Struct, frozen=True, gc=False):
    cause: str
    task: int = 0

    def apply(self, decision: Decision) -> None:
        # Signals from different replicas can pass each other. The parent's later task has the last word.
        if 0 < self.task < decision.state.parent_task:
            return
        decision.state.parent_task = self.task or decision.state.parent_task
        if decision.state.reason is None:
            decision.cause, decision.actor = f"its parent no longer waits for it ({self.cause})", "parent"
            decision.end(Reason.CANCELLED_BY_PARENT)


class RejoinParent(Struct, frozen=True, gc=False):
    """Its parent was retried, and waits for it again under a new task."""

    task: int

    def apply(self, decision: Decision) -> None:
        state = decision.state
        if self.task <= state.parent_task:
            return
        state.parent_task = self.task
        if state.status is ExecutionStatus.SUCCEEDED:
            tell_parent(decision)
        elif state.reason is not None:
            decision.cause, decision.actor = "retried with its parent", "parent"
            try:
                revivals.retry(decision, keep_children=True)
            except InvalidState as why:
                error = Failure("ChildFailed", f"it cannot be retried: {why}")
                decision.effects.append(Sent(state.parent, ChildEnded(self.task, None, error)))
