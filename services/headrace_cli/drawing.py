"""An execution's tree as the rows of a table. Depth is shown by spaces alone, which any terminal has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from headrace.records import Execution, Node, Step, Task
from headrace.statuses import TaskStatus
from headrace_cli import items
from headrace_cli.terminal import brief, counted, shortened, span

Row = tuple[object, ...]
HEADING = ("STEP", "STATUS", "ATTEMPT", "TASK", "STARTED", "TOOK", "RESULT")

# Of a step's attempts and of the history, which both can run to thousands.
_FIRST, _LAST = 5, 15
_MOST_LISTED = 40
"""A loop with more tasks than this is summed up."""
_FAILURES_PER_STEP = 3
_LOOPS = ("for_each", "repeat", "undo")


class Drawing:
    def __init__(self, execution: Execution, now: datetime) -> None:
        self._execution, self._steps, self._now = execution, execution.steps, now
        self.rows: list[Row] = []
        self.is_cut = False
        """Some of the tasks that the execution came with have no row."""
        self._outside_loops(execution.arrangement, 0)
        arranged = {node.step for node in _within(execution.arrangement)}
        for step in self._steps.values():
            if step.name not in arranged:
                self._step(step, step.status, step.tasks, 0, step.tasks_left_out)

    def _outside_loops(self, nodes: list[Node], depth: int) -> None:
        for node in nodes:
            if node.kind == "step":
                step = self._steps[node.step or ""]
                self._step(step, step.status, step.tasks, depth, step.tasks_left_out)
            elif node.kind in _LOOPS:
                steps = self._steps_in(node)
                tasks = [task for step in steps for task in step.tasks]
                if not 0 < len(tasks) <= _MOST_LISTED or any(step.tasks_left_out for step in steps):
                    self.is_cut |= bool(tasks)
                    self._summed_up(node, depth, ())
                else:
                    self._listed(node, depth, tasks, ())
            elif node.kind == "case" and not node.taken and any(case.taken for case in nodes):
                self._line(depth, _title(node), "not taken")
                # It may have been taken before a restart, or have a step that was skipped ahead of time.
                if any(step.tasks for step in self._steps_in(node)):
                    self._outside_loops(node.nodes, depth + 1)
            else:
                self._line(depth, _title(node), "taken" * node.taken)
                self._outside_loops(node.nodes, depth + 1)

    def _listed(self, node: Node, depth: int, among: list[Task], item: tuple[int, ...]) -> None:
        """With those of its tasks that belong to one turn of each loop around it."""
        names = {step.name for step in self._steps_in(node)}
        tasks = [task for task in among if task.step in names]
        if node.kind == "step":
            # A step has one status for all turns, so here its tasks speak for it.
            self._step(self._steps[node.step or ""], "" if tasks else None, tasks, depth, 0)
        elif node.kind == "case" and not tasks:
            self._line(depth, _title(node), "not taken" * bool(among))
        elif tasks and (node.kind == "for_each" or (node.kind == "repeat" and not _has(node, "repeat"))):
            self._line(depth, _title(node), _progress(node, item))
            self._turns(node, depth + 1, tasks, item)
        else:
            # A task knows the iteration of its innermost repeat only, so an outer one has no turns here.
            self._line(depth, _title(node), "taken" if node.kind == "case" else _progress(node, item))
            for inner in node.nodes:
                self._listed(inner, depth + 1, tasks, item)

    def _turns(self, loop: Node, depth: int, tasks: list[Task], item: tuple[int, ...]) -> None:
        turns = defaultdict(list)
        for task in tasks:
            index = task.item[len(item)] if len(task.item) > len(item) else None
            turns[task.iteration if loop.kind == "repeat" else index].append(task)
        # A step that is skipped ahead of time has a task that belongs to no turn.
        for task in turns.pop(None, []):
            self._step(self._steps[task.step], None, [task], depth, 0)
        for index, own in sorted((index or 0, own) for index, own in turns.items()):
            inside = item if loop.kind == "repeat" else (*item, index)
            self._line(
                depth, f"iteration {index}:" if loop.kind == "repeat" else f"item {items.spelled(inside)}:"
            )
            for inner in loop.nodes:
                self._listed(inner, depth + 1, own, inside)

    def _summed_up(self, node: Node, depth: int, around: tuple[str, ...]) -> None:
        if node.kind != "step":
            self._line(depth, _title(node), self._extent(node, around))
            for inner in node.nodes:
                self._summed_up(inner, depth + 1, (*around, node.kind))
            return
        step = self._steps[node.step or ""]
        self.rows.append(
            (_indented(depth, step.name), step.status or "-", None, None, None, None, counts(step))
        )
        # Those that a later attempt may have made good come last.
        failures = [task for task in {(t.item, t.iteration): t for t in step.tasks}.values() if task.error]
        failures.sort(key=lambda task: -task.attempt if _may_be_retried(task) else float("-inf"))
        for task in failures[:_FAILURES_PER_STEP]:
            self.rows.append((_indented(depth + 1, turn(task)), None, *self._cells(step, task)))

    def _extent(self, node: Node, around: tuple[str, ...]) -> str:
        if node.kind == "case":
            return "taken" * node.taken
        if "for_each" in around or "repeat" in around:
            still_open = len(node.progress)
            total, done = sum(one.total for one in node.progress), sum(one.done for one in node.progress)
            return (
                f"{still_open:,} open, with {done:,} of {counted(total, 'item')} done" if still_open else ""
            )
        steps = self._steps_in(node)
        if node.kind == "for_each" and not node.progress and isinstance(steps[0].output, list):
            return counted(len(steps[0].output), "item")
        if node.kind == "repeat" and not _has(node, "repeat"):
            begun = [task for step in steps for task in step.tasks if task.iteration is not None]
            if latest := max(begun, key=lambda task: task.number, default=None):
                return counted((latest.iteration or 0) + 1, "iteration")
        return _progress(node, ())

    def _step(self, step: Step, status: str | None, tasks: list[Task], depth: int, left_out: int) -> None:
        rows: list[Row] = [(None, None, *self._cells(step, task)) for task in tasks]
        if left_out:
            rows = rows[-_LAST:]
            rows.insert(
                0, (None, None, None, f"({left_out + len(tasks) - len(rows):,} more)", None, None, None)
            )
        kept = ends(rows) or [(None,) * len(HEADING)]
        self.is_cut |= len(kept) < len(rows)
        self.rows += [
            (_indented(depth, step.name), "-" if status is None else status, *kept[0][2:]),
            *kept[1:],
        ]

    def _cells(self, step: Step, task: Task) -> Row:
        started = task.started_at and f"+{span(task.started_at - self._execution.created_at)}"
        return task.attempt, task.status, started, took(task, self._now), result(task, step)

    def _line(self, depth: int, title: str, note: str = "") -> None:
        self.rows.append((_indented(depth, title), None, None, None, None, None, note))

    def _steps_in(self, node: Node) -> list[Step]:
        return [self._steps[inner.step or ""] for inner in _within([node]) if inner.kind == "step"]


def ends(rows: Sequence[Row], left_out: int = 0) -> Sequence[Row]:
    """The first and the last rows. Those `left_out` were missing from between them already."""
    if (between := len(rows) + left_out - _FIRST - _LAST) <= 1:
        return rows
    gap = (f"({between:,} more)", *[None] * (len(rows[0]) - 1))
    return [*rows[:_FIRST], gap, *rows[-_LAST:]]


def counts(step: Step) -> str:
    most_first = sorted(step.task_counts.items(), key=lambda pair: -pair[1])
    return ", ".join(f"{count:,} {status}" for status, count in most_first)


def turn(task: Task) -> str:
    item = f"item {items.spelled(task.item)}" if task.item else ""
    return ", ".join(filter(None, [item, "" if task.iteration is None else f"iteration {task.iteration}"]))


def took(task: Task, now: datetime) -> str:
    return span((task.ended_at or now) - task.started_at) if task.started_at else ""


def result(task: Task, step: Step | None = None) -> str:
    """Its error or, if the step's output has it, its output; and its child."""
    text = shortened(str(task.error), 100) if task.error else _output(task, step) if step else ""
    return f"{text} (child {task.child_id})".lstrip() if task.child_id and task.child_id not in text else text


def _output(task: Task, step: Step) -> str:
    if task.number == step.output_task:
        return "" if task.status == TaskStatus.SKIPPED and step.output is None else brief(step.output)
    # A gathered list has what each item's last task gave, if that came before the list.
    if not task.item or task.number > (step.output_task or 0):
        return ""
    if any(other.item == task.item and other.number > task.number for other in reversed(step.tasks)):
        return ""
    value: Any = step.output
    with suppress(LookupError, TypeError):
        for index in task.item:
            value = value[index]
        return "" if value is None else brief(value)
    return ""


def _may_be_retried(task: Task) -> bool:
    return task.status in (TaskStatus.FAILED, TaskStatus.TIMED_OUT)


def _progress(node: Node, item: tuple[int, ...]) -> str:
    for one in node.progress:
        if one.item == item:
            return f"{one.done:,} of {counted(one.total, 'item')} done" + f", {one.failed:,} failed" * bool(
                one.failed
            )
    return ""


def _title(node: Node) -> str:
    if node.kind == "case":
        return f"case {shortened(', '.join(map(brief, node.values)), 40)}:" if node.values else "default:"
    return f"{node.kind}{' until' * (node.kind == 'repeat')} {node.step}:" if node.step else f"{node.kind}:"


def _indented(depth: int, text: str) -> str:
    return "  " * depth + text


def _has(block: Node, kind: str) -> bool:
    return any(node.kind == kind for node in _within(block.nodes))


def _within(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        yield from _within(node.nodes)
