"""An execution's attempts, delays and pauses, as bars on one axis of time."""

import time
from itertools import zip_longest
from typing import NamedTuple

from headrace.v1 import executions_pb2 as pb
from headrace_console import words

_FIRST, _LAST = 10, 40
_RESTS = {
    "HELD": "Held",
    "SCHEDULED": "Until its start",
    "DELAYED": "Delay",
    "WAITING_RERUN": "Until the next try",
    "PAUSED": "Pause",
}
# So that the briefest attempt can be seen, in percent of the axis.
_THINNEST = 0.6


class Row(NamedTuple):
    title: str
    status: str
    queued: float
    began: float
    ended: float
    task: pb.TaskRecord | None = None


class Timeline:
    def __init__(self, execution: pb.Execution) -> None:
        self._start = words.seconds_of(execution.created_at)
        end = words.seconds_of(execution.ended_at) if execution.HasField("ended_at") else time.time()
        self.length = max(end - self._start, 1e-6)
        tasks = [task for step in execution.steps for task in step.tasks]
        rows = sorted([*(_attempt(task, end) for task in tasks), *_rests(execution, end)], key=_order)
        self.rows = rows if len(rows) <= _FIRST + _LAST else rows[:_FIRST] + rows[-_LAST:]
        self.task_count = sum(entry.count for step in execution.steps for entry in step.task_counts)
        self.is_whole = len(self.rows) == len(rows) and len(tasks) == self.task_count

    def bar(self, began: float, ended: float) -> dict[str, str]:
        """The attributes of a rectangle."""
        width = min(max((ended - began) / self.length * 100, _THINNEST), 100)
        left = max(min((began - self._start) / self.length * 100, 100 - width), 0)
        return {"x": f"{left:.2f}%", "width": f"{width:.2f}%"}


def _order(row: Row) -> tuple[float, float]:
    return row.began, row.queued


def _attempt(task: pb.TaskRecord, end: float) -> Row:
    ended = words.seconds_of(task.ended_at) if task.HasField("ended_at") else end
    status, queued = words.of("task", task.status), words.seconds_of(task.scheduled_at)
    if task.HasField("started_at"):
        began = words.seconds_of(task.started_at)
    else:
        # A task in a pool can be paused with no worker having taken it.
        began = queued if status == "IN_PROGRESS" else ended
    return Row(words.place(task.step, task.item), status, queued, began, ended, task)


def _rests(execution: pb.Execution, end: float) -> list[Row]:
    rows = []
    for change, following in zip_longest(execution.history, execution.history[1:]):
        status = words.of("status", change.status)
        # Where the history has a gap, the end is not known.
        if status in _RESTS and (following is None or following.number == change.number + 1):
            began = words.seconds_of(change.at)
            ended = words.seconds_of(following.at) if following else end
            rows.append(Row(_RESTS[status], status, began, began, ended))
    return rows
