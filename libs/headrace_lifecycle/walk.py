"""Moving through the tree: what opens when a node is entered, and what follows when one is done."""

from collections import defaultdict
from collections.abc import Iterable

from headrace.statuses import Reason, TaskStatus
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.state import Failure, State, Task
from headrace_lifecycle.tree import Block, Node, Parallel, Step, lineage


def enter(decision: Decision, node: Node) -> list[Task]:
    """Open the first tasks of a node."""
    return _walk(decision, node, entering=True)


def leave(decision: Decision, node: Node) -> list[Task]:
    """Go on from a finished node, and return the new tasks that follow from it alone.

    Tasks beyond a join or a skipped step are opened but not returned: they need other outputs too.
    """
    return _walk(decision, node, entering=False)


def record(
    decision: Decision, task: Task, status: TaskStatus, output: bytes, error: Failure | None = None
) -> Step:
    """Close the task that finishes its step, and return the step."""
    decision.close(task, status, output, error)
    if task.step == decision.workflow.last_step:
        decision.state.output_task = task.number
    return decision.workflow.steps[task.step]


def positions(state: State) -> list[str]:
    """The steps at which the execution stands, or stood when it ended."""
    return [*(task.step for task in (*state.tasks.values(), *state.unfinished)), *state.delays]


def stand_at(decision: Decision, steps: Iterable[str]) -> None:
    """Count the open branches of each parallel block anew, for an execution that stands at these steps."""
    branches = defaultdict(set)
    for name in steps:
        for node in lineage(decision.workflow.steps[name]):
            if isinstance(node.parent, Parallel):
                branches[node.parent.number].add(node.place)
    decision.state.joins = {block: len(places) for block, places in branches.items()}


def _walk(decision: Decision, node: Node, entering: bool) -> list[Task]:
    state, direct = decision.state, True
    while True:
        if entering:
            if isinstance(node, Step):
                if node.name not in state.skipped:
                    task = decision.schedule(decision.new_task(node))
                    return [task] if direct else []
                _pass_over(decision, node)
                entering = direct = False
            elif isinstance(node, Parallel):
                _set_branches(state, node, len(node.nodes))
                tasks = [task for branch in node.nodes for task in enter(decision, branch)]
                return tasks if direct else []
            else:
                assert isinstance(node, Block)
                node = node.nodes[0]
        elif (block := node.parent) is None:
            decision.end(Reason.FINISHED)
            return []
        elif isinstance(block, Parallel):
            if _set_branches(state, block, state.joins[block.number] - 1):
                return []
            node, direct = block, False
        elif node.place + 1 < len(block.nodes):
            node, entering = block.nodes[node.place + 1], True
        else:
            node = block


def _pass_over(decision: Decision, step: Step) -> None:
    skipped = decision.state.skipped = dict(decision.state.skipped)
    task = skipped.pop(step.name)
    if step.name == decision.workflow.last_step:
        decision.state.output_task = task


def _set_branches(state: State, block: Parallel, count: int) -> int:
    state.joins = {**state.joins, block.number: count}
    if not count:
        del state.joins[block.number]
    return count
