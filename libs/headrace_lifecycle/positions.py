"""Where an execution stands in its tree, or stood when it ended."""

from headrace_lifecycle import scopes
from headrace_lifecycle.state import State
from headrace_lifecycle.tree import ForEach, Node, Step, Workflow, loops_around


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
    if state.version is None:
        return True
    loops = loops_around(step)
    turns = [at for at in state.scopes if loops and at[:1] == (loops[0].number,)]
    if not turns:
        return step in ahead(workflow, state)
    if item is None or not isinstance(loops[0], ForEach):
        return True
    items = state.scopes[()].items[loops[0].number]
    if item[0] >= items.opened:
        return item[0] < items.total
    own = [at for at in turns if at[1] == item[0]]
    return bool(own) and not any(
        at[-2] == loops[-1].number
        and isinstance(loops[-1], ForEach)
        and scopes.item_of(workflow, at) == item
        and step.span.start in dict(scopes.outputs_in(workflow, state, at))
        for at in own
    )
