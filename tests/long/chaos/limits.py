"""How full each limit was.

An attempt that was given up may run on beside its successor, and a frozen process may use its turn late. So
each span here is only the time in which both the step's journal and the database say that it had its slot.
"""

from collections import defaultdict

from tests.long.chaos.workflows import ITEMS, PERIOD_SECONDS, SLOTS, STARTS


def most_at_once(spans):
    most = open = 0
    for _, change in sorted(edge for start, end in spans if start < end for edge in ((start, 1), (end, -1))):
        most = max(most, open := open + change)
    return most


def _with_tasks(evidence, execution):
    tasks = {(task.step, task.index, task.attempt): task for task in execution.tasks}
    for run in evidence.runs_of[execution.id]:
        if task := tasks.get((run.step, run.index, run.attempt)):
            yield run, task


def peaks(evidence):
    """For each limit, its size and the most that it let through at once under any key."""
    step, flow, items, rate = (defaultdict(list) for _ in range(4))
    for delivery, execution in evidence.of("narrow_step"):
        for run, task in _with_tasks(evidence, execution):
            step[delivery.order.group].append((run.began_at, task.ended_at))
    for delivery, execution in evidence.of("narrow_flow"):
        if execution.ended_at and (runs := evidence.runs_of[execution.id]):
            flow[delivery.order.group].append((runs[0].began_at, execution.ended_at))
    for _, execution in evidence.of("fan"):
        for run, task in _with_tasks(evidence, execution):
            if run.step == "item":
                items[execution.id].append((run.began_at, task.ended_at))
    for _, execution in evidence.of("metered"):
        for run, task in _with_tasks(evidence, execution):
            # A retry's `started_at` is when its worker spoke, and it was handed out some time after it was due.
            handed_out = task.started_at if task.attempt == 1 else task.scheduled_at
            rate[None].append((run.began_at, handed_out + PERIOD_SECONDS * 1_000_000))
    return {
        name: (size, max(map(most_at_once, spans.values()), default=0))
        for name, size, spans in (
            ("a step's concurrency", SLOTS, step),
            ("a workflow's concurrency", SLOTS, flow),
            ("a loop's concurrency", ITEMS - 1, items),
            ("a step's rate", STARTS, rate),
        )
    }
