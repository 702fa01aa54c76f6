"""Moving through the tree: what opens when a node is entered, and what follows when one is done."""

from msgspec.structs import replace

from headrace.statuses import Reason, TaskStatus
from headrace_lifecycle import cleanups, loops, scopes
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.moves import Move, Stuck, in_words
from headrace_lifecycle.progress import At, Halt, Output, Result
from headrace_lifecycle.state import Failure, Task
from headrace_lifecycle.tree import Block, ForEach, Loop, Node, Parallel, Repeat, Step, Switch, Undoing

# Turns that have no task, such as items with nothing to do, could make one walk as long as they liked.
_TURNS_PER_WALK = 2000
ERROR_SIZE = 600
"""What an item's error counts for among the outputs of a for_each."""


def enter(decision: Decision, node: Node, at: At = ()) -> list[Task]:
    """Open the first tasks of a node."""
    return walk(decision, [Move(node, at, True, True)])


def leave(decision: Decision, node: Node, at: At) -> list[Task]:
    """Go on from a finished node, and return the new tasks that follow from it alone.

    Others, such as those beyond a join, are opened but not returned: they see other outputs too.
    """
    return walk(decision, [Move(node, at, False, True)])


def record(
    decision: Decision, task: Task, status: TaskStatus, output: bytes, error: Failure | None = None
) -> Step:
    """Close the task that finishes its step, and return the step."""
    step = decision.workflow.steps[task.step]
    decision.close(task, status, output, error)
    kept: Output = task.number
    if step.is_read or task.at:
        size = len(output) + (ERROR_SIZE if error else 0)
        kept = Result(task.number, size, scopes.gist_of(output) if step.is_read else "")
    scopes.set_output(decision.workflow, decision.state, task.at, step.span.start, kept)
    if step.undo is not None and status is TaskStatus.COMPLETED:
        cleanups.remember(decision, step, task)
    return step


def halt(decision: Decision, node: Node, at: At, wait: int) -> None:
    """Leave a finished node only after a while."""
    decision.state.halts += (Halt(node.number, at, decision.now, decision.now + wait),)


def walk(decision: Decision, moves: list[Move]) -> list[Task]:
    """Make these moves, last first, and all that they lead to."""
    state, following, stuck, turns = decision.state, list[Task](), None, 0
    while moves:
        move = moves.pop()
        node, at, entering, direct = move.node, move.at, move.entering, move.direct
        try:
            if not entering:
                turns += isinstance(node.parent, Loop)
                if turns > _TURNS_PER_WALK:
                    halt(decision, node, at, 0)
                else:
                    moves += _leave(decision, node, at, direct)
            elif not isinstance(node, Step):
                moves += _enter(decision, node, at, direct)[::-1]
            elif state.skips and pass_over(decision, node, at):
                moves.append(Move(node, at, False, False))
            else:
                task = decision.schedule(decision.new_task(node, at))
                if direct:
                    following.append(task)
        except Stuck as block:
            # The other branches are opened all the same, so that a retry finds each of them.
            stuck = stuck or block
            if (place := Halt(block.node.number, block.at, decision.now)) not in state.halts:
                state.halts += (place,)
    if stuck is None:
        return following
    decision.cause, state.failed_step = stuck.error.message, stuck.step
    decision.end(Reason.STEP_FAILED, stuck.error)
    return []


def _enter(decision: Decision, block: Node, at: At, direct: bool) -> list[Move]:
    match block:
        case Parallel():
            _set_branches(decision, block, at, len(block.nodes))
            return [Move(branch, at, True, direct) for branch in block.nodes]
        case Switch():
            return [Move(_chosen(decision, block, at), at, True, direct)]
        case ForEach():
            return loops.open_items(decision, block, at, direct)
        case Repeat():
            return [loops.open_turn(decision, block, at, 0, direct)]
        case Undoing():
            return cleanups.ask_for_next(decision, block)
    assert isinstance(block, Block)
    return [Move(block.nodes[0], at, True, direct)]


def _leave(decision: Decision, node: Node, at: At, direct: bool) -> list[Move]:
    state, block = decision.state, node.parent
    if block is None:
        state.output_task = scopes.last_output(state.scopes[()].outputs, node) or None
        decision.end(Reason.FINISHED)
        return []
    if isinstance(block, Parallel):
        others = _set_branches(decision, block, at, state.scopes[at].joins[block.number] - 1)
        return [] if others else [Move(block, at, False, False)]
    if isinstance(block, Undoing):
        loops.carry_out(decision, at)
        return [Move(block, (), True, False)]
    if node.place + 1 < len(block.nodes) and not isinstance(block, Switch):
        return [Move(block.nodes[node.place + 1], at, True, direct)]
    if isinstance(block, ForEach):
        loops.close_item(decision, block, at)
        return loops.open_items(decision, block, at[:-2], False)[::-1]
    if isinstance(block, Repeat):
        return [loops.close_iteration(decision, block, at, direct)]
    return [Move(block, at, False, direct)]


def _chosen(decision: Decision, switch: Switch, at: At) -> Node:
    found = scopes.read_by(decision.workflow, decision.state, switch, at)
    place = switch.cases.get(found.gist if found and isinstance(found.gist, str) else None)
    if place is None and (place := switch.cases.get(None)) is None:
        gave = "did not run" if found is None else f"gave {in_words(found.gist)}"
        cases = ", ".join(filter(None, switch.cases))
        message = f"step {switch.step} {gave}, and switch({switch.step!r}) has no default; its cases are {cases:.500}"
        raise Stuck(switch, at, switch.step, "NoMatchingCase", message)
    return switch.nodes[place]


def pass_over(decision: Decision, step: Step, at: At) -> bool:
    """If an operator has skipped the step ahead of time, give it the output that they did."""
    workflow, state = decision.workflow, decision.state
    item = scopes.item_of(workflow, at)
    matches = [skip for skip in state.skips if skip.step == step.name and skip.item in (None, item)]
    if not matches:
        return False
    chosen = min(matches, key=lambda skip: skip.item is None)
    state.skips = tuple(skip for skip in state.skips if skip is not chosen)
    scopes.set_output(workflow, state, at, step.span.start, chosen.output)
    return True


def _set_branches(decision: Decision, block: Parallel, at: At, count: int) -> int:
    scope = decision.state.scopes[at]
    joins = {**scope.joins, block.number: count}
    if not count:
        del joins[block.number]
    decision.state.scopes[at] = replace(scope, joins=joins)
    return count
