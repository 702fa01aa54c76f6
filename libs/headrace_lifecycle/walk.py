"""Moving through the tree: what opens when a node is entered, and what follows when one is done."""

from headrace.statuses import Reason
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.state import Task
from headrace_lifecycle.tree import Block, Node, Parallel, Step


def enter(decision: Decision, node: Node) -> list[Task]:
    """Open the first tasks of a node."""
    if isinstance(node, Step):
        return [decision.open(node.name)]
    assert isinstance(node, Block)
    if isinstance(node, Parallel):
        _set_branches(decision, node, len(node.nodes))
        return [task for branch in node.nodes for task in enter(decision, branch)]
    return enter(decision, node.nodes[0])


def leave(decision: Decision, node: Node) -> list[Task]:
    """Go on from a finished node, and return the new tasks that follow from it alone.

    Tasks beyond a join are opened but not returned: they need the other branches' outputs too.
    """
    block = node.parent
    if block is None:
        decision.end(Reason.FINISHED)
    elif isinstance(block, Parallel):
        remaining = decision.state.joins[block.number] - 1
        _set_branches(decision, block, remaining)
        if not remaining:
            leave(decision, block)
    elif node.place + 1 < len(block.nodes):
        return enter(decision, block.nodes[node.place + 1])
    else:
        return leave(decision, block)
    return []


def _set_branches(decision: Decision, block: Parallel, count: int) -> None:
    joins = decision.state.joins = {**decision.state.joins, block.number: count}
    if not count:
        del joins[block.number]
