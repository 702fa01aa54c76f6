"""A workflow's tree as the API shows it, and where one execution stands in it."""

from collections import defaultdict
from collections.abc import Iterator

from headrace.statuses import StepStatus, TaskStatus
from headrace.v1 import executions_pb2 as pb
from headrace_lifecycle import positions, scopes, standing
from headrace_lifecycle.state import State, Task
from headrace_lifecycle.tree import (
    ForEach,
    Node,
    Parallel,
    Repeat,
    Sequence,
    Step,
    Switch,
    Undoing,
    Workflow,
    lineage,
    loops_around,
)
from headrace_scheduler.tallies import Tally

_KINDS = {
    Step: pb.NODE_KIND_STEP,
    Sequence: pb.NODE_KIND_SEQUENCE,
    Parallel: pb.NODE_KIND_PARALLEL,
    Switch: pb.NODE_KIND_SWITCH,
    ForEach: pb.NODE_KIND_FOR_EACH,
    Repeat: pb.NODE_KIND_REPEAT,
    Undoing: pb.NODE_KIND_UNDO,
}


def arranged(workflow: Workflow) -> Iterator[pb.ArrangedNode]:
    for node in workflow.nodes:
        message = pb.ArrangedNode(kind=_KINDS[type(node)], parent=node.parent.number if node.parent else 0)
        if isinstance(node, Step):
            message.step, message.child = node.name, node.child or ""
        elif isinstance(node, Switch | ForEach | Repeat):
            message.step = node.step
        elif isinstance(node.parent, Switch):
            message.kind = pb.NODE_KIND_CASE
            message.values.extend(
                value for value, place in node.parent.cases.items() if value and place == node.place
            )
        yield message


def progress(workflow: Workflow, state: State) -> Iterator[pb.Progress]:
    for at, scope in state.scopes.items():
        for number, items in scope.items.items():
            item = scopes.item_of(workflow, at)
            yield pb.Progress(node=number, item=item, total=items.total, done=items.done, failed=items.failed)


def taken_cases(workflow: Workflow, state: State, tally: Tally) -> list[int]:
    if not (cases := [node for node in workflow.nodes if isinstance(node.parent, Switch)]):
        return []
    # A step can be skipped ahead of time in a case that is never taken.
    reached = positions.nodes_of(workflow, state) + [
        workflow.steps[name]
        for name, closed in _closed(state, tally).items()
        if closed.keys() - {TaskStatus.SKIPPED} and name in workflow.steps
    ]
    entered = {outer for node in reached for outer in lineage(node)}
    given = _with_output(workflow, state)
    # A for_each gives a list for each of its steps, whether or not an item took its case.
    return [
        case.number
        for case in cases
        if case in entered or not (given.isdisjoint(case.span) or _for_eaches_around(case))
    ]


def step_statuses(workflow: Workflow, state: State, tally: Tally) -> dict[str, StepStatus | None]:
    closed, still_open = _closed(state, tally), defaultdict(list)
    for task in state.tasks.values():
        still_open[task.step].append(task)
    # For each for_each that is open: whether it has items yet to open.
    has_more: dict[int, bool] = defaultdict(bool)
    for scope in state.scopes.values():
        for number, items in scope.items.items():
            has_more[number] |= items.opened < items.total
    statuses = {}
    for name, step in workflow.steps.items():
        if loops := _for_eaches_around(step):
            more = any(has_more.get(loop.number) for loop in loops)
            statuses[name] = _over_items(state, name, still_open[name], closed[name], more)
        elif still_open[name]:
            statuses[name] = standing.step_status(still_open[name][0])
        elif closed[name]:
            statuses[name] = standing.step_status(max(closed[name], key=closed[name].__getitem__))
    return statuses


def _over_items(
    state: State, name: str, still_open: list[Task], closed: dict[TaskStatus, int], more: bool
) -> StepStatus | None:
    """An item's failure is the step's only if the execution failed by it."""
    at_work = {standing.step_status(task) for task in still_open}
    for status in (StepStatus.RUNNING, StepStatus.WAITING_RERUN):
        if status in at_work:
            return status
    if state.error_task and state.failed_step == name:
        return StepStatus.FAILED
    if not any(map(standing.step_status, closed)):
        return None
    if still_open or more or any(task.step == name for task in state.unfinished):
        # Part of the way through its items. An ending cut it short, as it would a single task.
        return None if state.reason else StepStatus.RUNNING
    return StepStatus.SUCCEEDED


def _closed(state: State, tally: Tally) -> defaultdict[str, dict[TaskStatus, int]]:
    """For each step, its latest task of each status, unless a restart left that behind."""
    found: defaultdict[str, dict[TaskStatus, int]] = defaultdict(dict)
    for (name, status), number in tally.latest.items():
        if state.counts(name, number):
            found[name][status] = number
    return found


def _with_output(workflow: Workflow, state: State) -> set[int]:
    return {ordinal for ordinal, _ in scopes.outputs_in(workflow, state, ())} if state.scopes else set()


def _for_eaches_around(node: Node) -> list[ForEach]:
    return [loop for loop in loops_around(node) if isinstance(loop, ForEach)]
