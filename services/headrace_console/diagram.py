"""A workflow's arrangement as a tree of boxes, with where an execution stands in it."""

from dataclasses import dataclass, field

from headrace.v1 import executions_pb2 as pb
from headrace_console import words

MOST_NODES = 400
_TITLES = {
    "parallel": "In parallel",
    "switch": "Switch on {}",
    "for_each": "For each of {}",
    "repeat": "Repeat until {}",
    "undo": "Undo",
}
_WAITS = {
    "HOOK": "paused for an answer",
    "EVENT": "paused for an event",
    "LIMIT": "at a limit",
    "TIMER": "on a timer",
}


@dataclass(slots=True)
class Box:
    kind: str
    title: str
    status: str = ""
    notes: list[str] = field(default_factory=list)
    inside: list["Box"] = field(default_factory=list)


def of(arrangement: pb.Arrangement, execution: pb.Execution | None = None) -> list[Box]:
    """The outermost boxes."""
    boxes: list[Box] = []
    steps = {step.name: step for step in execution.steps} if execution else {}
    for place, node in enumerate(arrangement.nodes[:MOST_NODES]):
        kind = pb.NodeKind.Name(node.kind).removeprefix("NODE_KIND_").lower()
        box = Box(kind, _title(kind, node), notes=[f"runs {node.child}"] if node.child else [])
        if execution and kind == "step" and node.step in steps:
            _mark_step(box, steps[node.step], execution)
        elif execution:
            _mark_block(box, place, execution)
        if boxes:
            boxes[node.parent].inside.append(box)
        boxes.append(box)
    return boxes[0].inside if boxes else []


def _title(kind: str, node: pb.ArrangedNode) -> str:
    if kind == "case":
        return f"Case {', '.join(node.values)}" if node.values else "Otherwise"
    return node.step if kind == "step" else _TITLES.get(kind, words.label(kind)).format(node.step)


def _mark_step(box: Box, step: pb.StepRecord, execution: pb.Execution) -> None:
    counts = {words.of("task", entry.status): entry.count for entry in step.task_counts}
    without = {"SCHEDULED": "QUEUED", "SKIPPED": "SKIPPED", "CANCELED": "CANCELED"}
    box.status = words.of("step", step.status) or next(
        (word for status, word in without.items() if status in counts), "NOT_RUN"
    )
    if (total := sum(counts.values())) > 1:
        looped = any(task.item or task.HasField("iteration") for task in step.tasks)
        box.notes.append(words.counted(total, "task" if looped else "attempt"))
    if step.tasks and step.tasks[-1].pool and not step.tasks[-1].HasField("ended_at"):
        box.notes.append(f"in pool {step.tasks[-1].pool}")
    waits = {words.of("wait", wait.kind) for wait in execution.waiting_on if wait.step == step.name}
    box.notes += [note for kind, note in _WAITS.items() if kind in waits]


def _mark_block(box: Box, place: int, execution: pb.Execution) -> None:
    if place in execution.taken_cases:
        box.notes.append("taken")
    if runs := [run for run in execution.progress if run.node == place]:
        box.notes.append(f"{sum(run.done for run in runs):,} of {sum(run.total for run in runs):,} done")
        if failed := sum(run.failed for run in runs):
            box.notes.append(f"{failed:,} failed")
