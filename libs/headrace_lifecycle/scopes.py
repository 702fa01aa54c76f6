"""Where outputs are kept, and which of them a step or a block sees.

A scope has a place for each step inside it, those of inner loops too. A repeat fills those after each
iteration, and a for_each at its end. What runs in another branch is not seen, so inputs do not
depend on timing.
"""

from collections.abc import Iterator

from msgspec import Struct

from headrace import values
from headrace.arrangement import case_text
from headrace.errors import InvalidArgument
from headrace_lifecycle.progress import At, Output, Result
from headrace_lifecycle.state import State, Task
from headrace_lifecycle.tree import Block, ForEach, Loop, Node, Parallel, Repeat, Switch, Workflow


class Inputs(Struct, frozen=True, gc=False):
    outputs: dict[str, int]
    """The task that holds each step's output."""
    item: tuple[int, int] | None
    """The task that holds the list, and the index."""
    iteration: int | None


def task_of(output: Output) -> int:
    return output if isinstance(output, int) else output.task


def gist_of(data: bytes) -> int | str:
    try:
        value = values.decode(data, "an output")
    except InvalidArgument:
        return "a value that is nested too deep"
    if isinstance(value, list):
        return len(value)
    return case_text(value) or ("an object" if isinstance(value, dict) else "a long text")


def first_ordinal(workflow: Workflow, at: At) -> int:
    return workflow.nodes[at[-2]].span.start if at else 0


def outputs_in(workflow: Workflow, state: State, at: At) -> Iterator[tuple[int, Output]]:
    """Each that is set, with its step's ordinal."""
    return (pair for pair in enumerate(state.scopes[at].outputs, first_ordinal(workflow, at)) if pair[1])


def set_output(workflow: Workflow, state: State, at: At, ordinal: int, output: Output) -> None:
    place = ordinal - first_ordinal(workflow, at)
    state.scopes[at] = state.scopes[at].with_output(place, output)


def seen_from(workflow: Workflow, state: State, node: Node, at: At) -> dict[int, Output]:
    """By ordinal."""
    seen: dict[int, Output] = {}
    beside: set[int] = set()
    while (block := node.parent) is not None:
        if isinstance(block, Parallel):
            beside.update(range(block.span.start, node.span.start), range(node.span.stop, block.span.stop))
        elif block.parent is None or isinstance(block, Loop):
            for ordinal, output in outputs_in(workflow, state, at):
                if ordinal not in beside:
                    seen.setdefault(ordinal, output)
            at, beside = at[:-2], set()
        node = block
    return seen


def read_by(workflow: Workflow, state: State, block: Switch | ForEach, at: At) -> Result | None:
    """The output that a block goes by. There is none if its step was in a case that did not run."""
    output = seen_from(workflow, state, block, at).get(workflow.steps[block.step].span.start)
    return output if isinstance(output, Result) else None


def inputs_of(workflow: Workflow, state: State, task: Task) -> Inputs:
    if (cleanup := state.cleanup) is not None:
        if cleanup.current is None or not task.at:
            return Inputs(cleanup.outputs, None, None)
        return Inputs(
            cleanup.outputs | cleanup.current.outputs, cleanup.current.item, cleanup.current.iteration
        )
    at, item = task.at, None
    if not (at or state.scopes[at].latest):
        return Inputs({}, None, None)
    for place in range(0, len(at), 2):
        if (items := state.scopes[at[:place]].items.get(at[place])) is not None:
            item = items.source, at[place + 1]
    seen = seen_from(workflow, state, workflow.steps[task.step], at)
    outputs = {workflow.names[ordinal]: task_of(seen[ordinal]) for ordinal in sorted(seen)}
    return Inputs(outputs, item, iteration_of(workflow, at))


def item_of(workflow: Workflow, at: At) -> tuple[int, ...]:
    """The index in each for_each, outermost first."""
    return tuple(turn for loop, turn in _turns(workflow, at) if isinstance(loop, ForEach))


def iteration_of(workflow: Workflow, at: At) -> int | None:
    """That of the innermost repeat."""
    return next((turn for loop, turn in _turns(workflow, at)[::-1] if isinstance(loop, Repeat)), None)


def label_of(workflow: Workflow, task: Task) -> str:
    """A task's step for people, with its item."""
    item = task.at and item_of(workflow, task.at)
    return f"{task.step} (item {'.'.join(map(str, item))})" if item else task.step


def last_output(outputs: tuple[Output, ...], node: Node) -> int:
    """The task that holds a finished node's output, from the outputs of the whole execution."""
    if not isinstance(node, Block):
        return task_of(outputs[node.span.start]) if node.span.start < len(outputs) else 0
    found = (last_output(outputs, inner) for inner in reversed(node.nodes))
    # In a repeat, several cases may have run. The latest counts.
    return max(found) if isinstance(node, Switch) else next(filter(None, found), 0)


def _turns(workflow: Workflow, at: At) -> list[tuple[Node, int]]:
    return [(workflow.nodes[number], turn) for number, turn in zip(at[::2], at[1::2], strict=True)]
