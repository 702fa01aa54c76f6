"""Which of an execution's tasks are shown with it, and pages of them all."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple

from headrace import wire
from headrace.statuses import TaskStatus
from headrace.v1 import executions_pb2 as pb
from headrace_lifecycle import scopes
from headrace_lifecycle.state import Task
from headrace_lifecycle.tree import loops_around
from headrace_scheduler import task_data
from headrace_scheduler.records import (
    Detail,
    Record,
    decode_detail,
    decode_failure,
    detail_of,
    failure_message,
)
from headrace_scheduler.tallies import Tallies, Tally
from headrace_store import inputs, lookups
from headrace_store.database import Connection, Row
from headrace_store.events import timestamp

_WHOLE, _LATEST = 1000, 100


class Shown(NamedTuple):
    tasks: list[pb.TaskRecord]
    tally: Tally


async def shown(db: Connection, tallies: Tallies, records: list[Record]) -> dict[str, Shown]:
    """By execution."""
    small = [record.id for record in records if record.state.task_count <= _WHOLE]
    first = defaultdict(list)
    for row in await db.fetch(lookups.FIRST_TASKS, ids=small, last=_WHOLE) if small else ():
        first[row[0]].append(row)
    found = {}
    for record in records:
        if record.state.task_count <= _WHOLE:
            rows, tally = _closed_by_then(record, first[record.id]), Tally()
            for _, number, step, _, status, *_ in rows:
                tally.add(step, status, 1, number)
        else:
            tally = await tallies.of(db, record)
            rows = await _chosen(db, record, tally)
        found[record.id] = Shown(_merged(record, rows, record.state.tasks.values()), tally)
    return found


async def page(
    db: Connection,
    record: Record,
    step: str | None,
    statuses: list[TaskStatus],
    after: int,
    size: int,
    details: bool,
) -> tuple[list[pb.TaskRecord], bool]:
    """The tasks past a number, and whether more follow. With no statuses, any will do."""
    statuses = statuses or [*TaskStatus]
    rows = await db.fetch(
        lookups.NEXT_TASKS, id=record.id, after=after, step=step, statuses=statuses, limit=size + 1
    )
    if step is not None and not (rows or after):
        # Only now is an unknown step refused: an earlier version may have had it.
        record.workflow.step(step)
    still_open = [
        task
        for task in record.state.tasks.values()
        if task.number > after and step in (None, task.step) and task.status in statuses
    ]
    matches = _merged(record, rows, still_open)
    taken = wire.take_message(deque(matches[:size]))
    if details:
        attached = {row[1]: (_detail_in(row).input, 0) for row in rows}
        attached |= {
            task.number: (detail_of(record.workflow, task).input, task.rerun_state or 0)
            for task in still_open
        }
        taken = await task_data.fill(db, record.id, taken, attached)
    return taken, len(taken) < len(matches)


def step_holders(record: Record) -> dict[str, int]:
    """The task that holds each step's output, or will when a step that was skipped ahead is reached."""
    workflow, state = record.workflow, record.state
    found = {skip.step: skip.output.task for skip in state.skips if not _is_in_loop(record, skip.step)}
    for ordinal, output in scopes.outputs_in(workflow, state, ()) if state.scopes else ():
        found[workflow.names[ordinal]] = scopes.task_of(output)
    return found


def holders(record: Record) -> set[int]:
    """The tasks that hold the steps' outputs and the execution's."""
    return {*step_holders(record).values(), record.state.output_task or 0} - {0}


def _is_in_loop(record: Record, name: str) -> bool:
    return name in record.workflow.steps and bool(loops_around(record.workflow.steps[name]))


async def _chosen(db: Connection, record: Record, tally: Tally) -> list[Row]:
    id, state = record.id, record.state
    # Gathered lists take numbers too, so there may be few tasks after all.
    limit = _WHOLE if tally.with_open(state).total() <= _WHOLE else _LATEST
    latest = await db.fetch(lookups.LATEST_TASKS, id=id, last=state.task_count, limit=limit)
    numbers = {*holders(record), *tally.latest.values(), *tally.failures, state.error_task or 0}
    numbers -= {0, *(row[1] for row in latest)}
    others = await inputs.named(db, lookups.NAMED_TASKS, [(id, number) for number in numbers])
    return _closed_by_then(record, [*latest, *((*name, *rest) for name, rest in others.items())])


def _closed_by_then(record: Record, rows: list[Row]) -> list[Row]:
    return [row for row in rows if row[1] <= record.state.task_count and row[1] not in record.state.tasks]


def _merged(record: Record, closed: list[Row], still_open: Iterable[Task]) -> list[pb.TaskRecord]:
    tasks = [*map(_closed_task, closed), *(_open_task(record, task) for task in still_open)]
    if record.state.restarts:
        for task in tasks:
            task.void = not record.state.counts(task.step, task.number)
    return sorted(tasks, key=lambda task: task.number)


def _detail_in(row: Row) -> Detail:
    return decode_detail(row[-2]) if row[-2] else Detail()


def _closed_task(row: Row) -> pb.TaskRecord:
    _, number, step, attempt, status, worker, build, scheduled_at, started_at, ended_at, _, error = row
    detail = _detail_in(row)
    return pb.TaskRecord(
        number=number,
        step=step,
        item=detail.item,
        iteration=detail.iteration,
        child_id=detail.child,
        pool=detail.pool,
        reruns=detail.reruns,
        attempt=attempt,
        status=wire.TASK_STATUSES.number[status],
        error=error and failure_message(decode_failure(error)),
        worker=worker,
        build=build,
        scheduled_at=timestamp(scheduled_at),
        started_at=timestamp(started_at),
        ended_at=timestamp(ended_at),
    )


def _open_task(record: Record, task: Task) -> pb.TaskRecord:
    detail = detail_of(record.workflow, task)
    return pb.TaskRecord(
        number=task.number,
        step=task.step,
        item=detail.item,
        iteration=detail.iteration,
        child_id=detail.child,
        pool=detail.pool,
        reruns=detail.reruns,
        attempt=task.attempt,
        status=wire.TASK_STATUSES.number[task.status],
        worker=task.worker,
        build=task.build,
        scheduled_at=timestamp(task.scheduled_at),
        started_at=timestamp(task.started_at),
        due_at=timestamp(task.due_at),
    )
