"""What must hold of the order in which things were done, judged from the record alone."""

from headrace import Reason, TaskStatus
from headrace_lifecycle import tree


def _comes_before(node):
    """Each (earlier, later, loops around both), by plain recursion. Returns them with the node's steps."""
    if isinstance(node, tree.Step):
        return [], [node.name]
    pairs, steps = [], []
    for inner in node.nodes:
        inner_pairs, inner_steps = _comes_before(inner)
        pairs += inner_pairs
        if isinstance(node, tree.Sequence):
            pairs += [(earlier, later, 0) for earlier in steps for later in inner_steps]
        steps += inner_steps
    return [(earlier, later, loops + isinstance(node, tree.Loop)) for earlier, later, loops in pairs], steps


def _all_passed(node, passed):
    if isinstance(node, tree.Step):
        return node.name in passed
    inner = [_all_passed(inner, passed) for inner in node.nodes]
    return any(inner) if isinstance(node, tree.Switch) else all(inner)


def check_order(world):
    """Of an execution that has succeeded, as far as an exit did not cut it short."""
    state, ran = world.state, {}
    if any(closed.output == b'"exit"' for closed in world.closed):
        return
    counting = [closed for closed in world.closed if state.counts(closed.task.step, closed.task.number)]
    for closed in counting:
        if closed.task.started_at is not None:
            ran.setdefault(closed.task.step, []).append(closed.task)
    for earlier, later, loops in _comes_before(world.workflow.root)[0]:
        for first in ran.get(earlier, ()):
            for second in ran.get(later, ()):
                assert first.at[: 2 * loops] != second.at[: 2 * loops] or first.number < second.number
    passed = {closed.task.step for closed in counting if closed.output is not None}
    passed |= {step for number, step in world.gathered.items() if state.counts(step, number)}
    assert state.reason is Reason.FINISHED and _all_passed(world.workflow.root, passed)


def check_undoing(world):
    """Once every execution that cleans up has succeeded."""
    finished = [
        closed.task
        for closed in world.closed
        if closed.status is TaskStatus.COMPLETED
        and closed.output
        and world.workflow.steps[closed.task.step].undo
    ]
    assert [task.number for task in finished] == [undoable.task for undoable in world.undoables.values()]
    undone = []
    for cleanup, due in zip(world.cleanups, world.due_for_undoing, strict=True):
        done = [closed.task for closed in cleanup.closed if closed.output is not None]
        numbers = [world.undoables[task.at[1]].task for task in done if task.at]
        assert all(task.step == world.undoables[task.at[1]].undo for task in done if task.at)
        assert numbers == [number for number in reversed(due) if number in numbers]
        if cleanup.state.reason is Reason.FINISHED and TaskStatus.SKIPPED not in {
            c.status for c in cleanup.closed
        }:
            assert numbers == due[::-1]
            assert [task.step for task in done[len(due) :]] == ["on_failure"] * bool(
                world.workflow.on_failure
            )
        undone += numbers
    assert len(undone) == len(set(undone))
