"""Where an execution stands in its tree, or stood when it ended."""

from headrace_lifecycle import scopes
from headrace_lifecycle.progress import At
from headrace_lifecycle.state import State
from headrace_lifecycle.tree import ForEach, Loop, Node, Sequence, Step, Workflow


def nodes_of(workflow: Workflow, state: State) -> list[Node]:
    tasks = (*state.tasks.values(), *state.unfinished)
    return [
        *(workflow.steps[task.step] for task in tasks),
        *(workflow.nodes[halt.node] for halt in state.halts),
    ]


def ahead(workflow: Workflow, state: State) -> list[Step]:
    """The steps that some branch has yet to reach, further turns of loops aside."""
    unentered = [workflow.nodes[halt.node] for halt in state.halts if halt.due_at is None]
    return workflow.within([*unentered, *workflow.after(nodes_of(workflow, state))])


def may_reach(workflow: Workflow, state: State, step: Step, item: tuple[int, ...] | None) -> bool:
    """Whether a step that has no task now can still get one, in any item or in this one."""
    ordinal = step.span.start

    def may_hold_item(at: At) -> bool:
        return all(
            own == wanted for own, wanted in zip(scopes.item_of(workflow, at), item or (), strict=False)
        )

    def has_turn_left(loop: Loop, at: At) -> bool:
        if not isinstance(loop, ForEach):
            return True
        items = state.scopes[at].items[loop.number]
        index = items.opened if item is None else item[len(scopes.item_of(workflow, at))]
        return items.opened <= index < items.total

    def leads_there(node: Node, at: At, unentered: bool) -> bool:
        if unentered and ordinal in node.span and may_hold_item(at):
            return True
        while (block := node.parent) is not None:
            if (
                isinstance(block, Sequence)
                and node.span.stop <= ordinal < block.span.stop
                and may_hold_item(at)
            ):
                return True
            if isinstance(block, Loop):
                at = at[:-2]
                if ordinal in block.span and may_hold_item(at) and has_turn_left(block, at):
                    return True
            node = block
        return False

    tasks = (*state.tasks.values(), *state.unfinished)
    return (
        state.version is None
        or any(leads_there(workflow.steps[task.step], task.at, False) for task in tasks)
        or any(leads_there(workflow.nodes[halt.node], halt.at, halt.due_at is None) for halt in state.halts)
    )
