"""Retry and restart: the only two ways out of a terminal status."""

from collections import defaultdict

from msgspec.structs import replace

from headrace.errors import InvalidState
from headrace.statuses import Reason
from headrace_lifecycle import positions, scopes, walk
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.moves import Move
from headrace_lifecycle.progress import Scope
from headrace_lifecycle.state import Task
from headrace_lifecycle.tree import Node, Parallel, Step, Switch, lineage, loops_around


def retry(decision: Decision, keep_children: bool = False) -> None:
    """Go on from the unfinished steps."""
    if decision.state.undone:
        raise InvalidState(
            f"its finished steps are undone by execution {decision.state.cleanup_id}; restart it instead"
        )
    _go_on(decision, _revive(decision), [], keep_children)


def restart(decision: Decision, from_step: str | None) -> None:
    state = decision.state
    if state.cleanup is not None:
        raise InvalidState(
            f"it cleans up after execution {state.parent}, and nothing may be undone twice; use retry"
        )
    step = None if from_step is None else decision.workflow.step(from_step)
    state.restarts, state.undone = state.restarts + 1, False
    if step is not None and (state.version is not None or step.span.start):
        _restart_from(decision, step)
        return
    # Unstarted again, so it takes the current version, and is held if the switch is off.
    state.version, state.void_upto, state.ran = None, state.task_count, False
    state.scopes, state.halts, state.skips, state.void = {}, (), (), {}
    state.undo_floor, state.undo_steps = state.undo_count, ()
    _revive(decision)


def _restart_from(decision: Decision, step: Step) -> None:
    workflow, state = decision.workflow, decision.state
    node: Node = next(iter(loops_around(step)), step)
    if state.reason is Reason.EXITED:
        state.halts = tuple(
            halt
            for halt in state.halts
            if step not in workflow.within(workflow.after([workflow.nodes[halt.node]]))
        )
    if state.version is None or not _reached(decision, node):
        raise InvalidState(
            f"it never reached step {step.name}; restart from an earlier step, or skip and retry"
        )
    if node.span.start != step.span.start:
        first = workflow.names[node.span.start]
        raise InvalidState(
            f"step {step.name} is in a loop, which only runs again whole; restart from {first}"
        )
    decision.cause = f"restarted from {step.name}"
    steps = workflow.within([node, *workflow.after([node])])
    names, ordinals = {step.name for step in steps}, {step.span.start for step in steps}
    state.void = state.void | dict.fromkeys(names, state.task_count)
    state.undo_steps = tuple(name for name in state.undo_steps if name not in names)
    state.skips = tuple(skip for skip in state.skips if skip.step not in names)
    state.halts = tuple(halt for halt in state.halts if ordinals.isdisjoint(workflow.nodes[halt.node].span))
    state.unfinished = tuple(task for task in state.unfinished if task.step not in names)
    _stand_at(decision, node, ordinals)
    _go_on(decision, _revive(decision), [Move(node, (), True, False)])


def _reached(decision: Decision, node: Node) -> bool:
    workflow, state = decision.workflow, decision.state
    here = positions.nodes_of(workflow, state)
    inside = [other for other in here if node in lineage(other)]
    if not inside and workflow.within([node])[0] in positions.ahead(workflow, state):
        return False
    visited = {other.span.start for other in here} | dict(scopes.outputs_in(workflow, state, ())).keys()
    return all(not visited.isdisjoint(case.span) for case in lineage(node) if isinstance(case.parent, Switch))


def _stand_at(decision: Decision, node: Node, again: set[int]) -> None:
    """Keep only what belongs to the steps that do not run again, and count the open branches anew."""
    workflow, state = decision.workflow, decision.state
    others = [next(iter(loops_around(other)), other) for other in positions.nodes_of(workflow, state)]
    going_on, root = {other.number for other in others}, state.scopes[()]
    state.scopes = {at: scope for at, scope in state.scopes.items() if at and at[0] in going_on}
    branches = defaultdict(set)
    for branch in (outer for other in (node, *others) for outer in lineage(other)):
        if isinstance(branch.parent, Parallel):
            branches[branch.parent.number].add(branch.place)
    state.scopes[()] = Scope(
        tuple(0 if ordinal in again else output for ordinal, output in enumerate(root.outputs)),
        {number: len(places) for number, places in branches.items()},
        {number: items for number, items in root.items.items() if number in going_on},
        {
            number: heard
            for number, heard in root.heard.items()
            if workflow.nodes[number].span.start not in again
        },
    )


def drop_past_start(decision: Decision) -> None:
    if (decision.state.start_at or 0) <= decision.now:
        decision.state.start_at = None


def _revive(decision: Decision) -> tuple[Task, ...]:
    """Clear the ending, start a fresh timeout, and return the unfinished tasks."""
    if decision.input_expired:
        raise InvalidState("its event has expired, so it has no input; send a new delivery")
    state = decision.state
    unfinished, state.unfinished = state.unfinished, ()
    state.reason = state.output_task = state.error = state.error_task = state.failed_step = state.note = None
    decision.revived, state.revived_at = True, decision.now
    state.deadline = decision.deadline(decision.workflow.timeout) if state.ran else None
    drop_past_start(decision)
    return unfinished


def _go_on(
    decision: Decision, unfinished: tuple[Task, ...], moves: list[Move], keep_children: bool = False
) -> None:
    workflow, state = decision.workflow, decision.state
    unentered = [halt for halt in state.halts if halt.due_at is None]
    state.halts = tuple(halt for halt in state.halts if halt.due_at is not None)
    for old in unfinished:
        step = workflow.steps[old.step]
        if walk.pass_over(decision, step, old.at):
            moves.append(Move(step, old.at, False, False))
            continue
        # A new first attempt, with new hook URLs. An answer that the step was given still stands.
        task = replace(
            decision.new_task(step, old.at),
            repeat=old.repeat or bool(old.worker or old.child or old.delegation),
            rerun_state=old.memory.rerun_state,
            resumed=old.memory.resumed,
            early_resume=old.early_resume,
            expired=old.memory.expired,
        )
        if keep_children and old.child is not None:
            task = replace(task, former_child=old.child.id, former_deployment=old.options(workflow).child)
        elif keep_children:
            task = replace(task, former_child=old.former_child, former_deployment=old.former_deployment)
        decision.schedule(task)
    # These are made first. A skip could finish a for_each, and entering it then would run it again.
    moves += [Move(workflow.nodes[halt.node], halt.at, True, False) for halt in unentered]
    walk.walk(decision, moves)
