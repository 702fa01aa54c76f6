"""Undo and on_failure: remembering what can be undone, and the linked execution that does it."""

from hashlib import blake2b

from msgspec.structs import replace

from headrace.statuses import ExecutionStatus
from headrace_lifecycle import scopes
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.effects import Born, MayUndo, Sent
from headrace_lifecycle.moves import Move
from headrace_lifecycle.progress import Halt, Scope
from headrace_lifecycle.signals import NextUndo
from headrace_lifecycle.state import Cleanup, State, Task, Undoable
from headrace_lifecycle.tree import Step, Undoing


def remember(decision: Decision, step: Step, task: Task) -> None:
    """They are kept beside the state, which must not grow with the items of a loop."""
    assert step.undo is not None
    state = decision.state
    seen = scopes.inputs_of(decision.workflow, state, task) if task.at else scopes.Inputs({}, None, None)
    state.undo_count += 1
    if step.name not in state.undo_steps:
        state.undo_steps += (step.name,)
    undoable = Undoable(step.undo, step.name, task.number, seen.outputs, seen.item, seen.iteration)
    decision.effects.append(MayUndo(state.undo_count, undoable))


def begin(decision: Decision) -> None:
    """After an ending: create the execution that cleans up, if there is anything for it to do."""
    workflow, state = decision.workflow, decision.state
    if workflow.cleanup is None or not state.ran or state.status is ExecutionStatus.SUCCEEDED:
        return
    assert state.reason is not None
    state.undone, state.undo_steps = bool(state.undo_steps), ()
    if not (state.undone or workflow.on_failure):
        return
    outputs = {
        workflow.names[ordinal]: scopes.task_of(output)
        for ordinal, output in scopes.outputs_in(workflow, state, ())
    }
    cleanup = Cleanup(
        state.status, state.reason, state.failed_step, decision.failure, state.note, outputs, state.void,
        state.undo_floor, state.undo_count,
    )  # fmt: skip
    state.undo_floor, state.cleanup_id = state.undo_count, decision.new_id()
    first = State(
        ExecutionStatus.WAITING,
        decision.now,
        state.version,
        scopes={(): Scope()},
        secret=blake2b(state.cleanup_id.encode(), key=state.secret, digest_size=16).digest(),
        halts=(Halt(workflow.cleanup.root.number, (), decision.now),),
        priority=state.priority,
        test_ttl=state.test_ttl,
        keys=state.keys,
        depth=state.depth,
        cleanup=cleanup,
    )
    decision.effects += [Born(state.cleanup_id, first), Sent(state.cleanup_id, NextUndo(0))]


def ask_for_next(decision: Decision, block: Undoing) -> list[Move]:
    state = decision.state
    assert state.cleanup is not None
    if state.cleanup.left <= state.cleanup.floor:
        return [Move(block, (), False, False)]
    state.halts = (Halt(block.number, (), decision.now),)
    decision.effects.append(Sent(None, NextUndo(state.cleanup.left)))
    return []


def take_next(decision: Decision, number: int, undoable: Undoable | None) -> list[Move]:
    """The answer to `ask_for_next`, or with number 0 the very first move."""
    workflow, state = decision.workflow, decision.state
    if state.cleanup is None or state.reason is not None or not state.halts:
        return []
    node, cleanup = workflow.nodes[state.halts[0].node], state.cleanup
    if state.halts[0].due_at is not None or number != (0 if node is workflow.root else cleanup.left):
        return []
    state.halts = ()
    if number:
        state.cleanup = replace(cleanup, left=number - 1, current=undoable)
    # What a restart from a named step left behind no longer counts as finished.
    if undoable is None or undoable.task <= cleanup.void.get(undoable.step, 0):
        return [Move(node, (), True, False)]
    state.scopes[node.number, number] = Scope()
    return [Move(workflow.steps[undoable.undo], (node.number, number), True, False)]
