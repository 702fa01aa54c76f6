"""Stored executions as the API shows them."""

from collections import defaultdict
from collections.abc import Sequence

from headrace import wire
from headrace.statuses import ExecutionStatus, TaskStatus
from headrace.v1 import errors_pb2
from headrace.v1 import executions_pb2 as pb
from headrace_lifecycle import standing
from headrace_lifecycle.state import State, Task
from headrace_lifecycle.waits import waiting_on
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.records import Record, decode_failure
from headrace_store import lookups
from headrace_store.database import Connection, Row
from headrace_store.events import timestamp
from headrace_store.transitions import STATE_WIDTH


class Viewer:
    """Builds the executions of one response, which share a budget for inline outputs."""

    def __init__(self, db: Connection, catalog: Catalog) -> None:
        self._db, self._catalog = db, catalog
        self._room = wire.MESSAGE_BYTES

    async def executions(self, rows: list[Row], *, details: bool) -> list[pb.Execution]:
        """From rows like `lookups.SUMMARY`'s."""
        records = [Record(row) for row in rows]
        views = [_summary(record, row) for record, row in zip(records, rows, strict=True)]
        if details and rows:
            ids = [record.id for record in records]
            tasks = _by_execution(await self._db.fetch(lookups.TASKS, ids=ids))
            history = _by_execution(await self._db.fetch(lookups.HISTORY, ids=ids))
            for view, record, row in zip(views, records, rows, strict=True):
                self._add_steps(view, record.state, await self._step_names(record), tasks[record.id])
                _add_history(view, row[STATE_WIDTH + 2], history[record.id])
        return views

    async def _step_names(self, record: Record) -> Sequence[str]:
        """One that has not started shows the steps that it would take now."""
        version = record.state.version or self._catalog.current.get(record.deployment)
        return list((await self._catalog.tree(self._db, record.deployment, version)).steps) if version else []

    def _add_steps(self, view: pb.Execution, state: State, names: Sequence[str], closed: list[Row]) -> None:
        steps = {name: view.steps.add(name=name) for name in names}
        for (
            _,
            number,
            name,
            attempt,
            status,
            worker,
            build,
            scheduled,
            started,
            ended,
            error,
            size,
            data,
        ) in closed:
            step = steps[name]
            step.status = wire.STEP_STATUSES.number[standing.step_status(TaskStatus(status))]
            task = step.tasks.add(
                number=number,
                attempt=attempt,
                status=wire.TASK_STATUSES.number[status],
                error=error and _failure(error),
                worker=worker,
                build=build,
                scheduled_at=timestamp(scheduled),
                started_at=timestamp(started),
                ended_at=timestamp(ended),
            )
            if size is not None:
                inline = data is not None and size <= self._room
                self._room -= size if inline else 0
                step.output.CopyFrom(
                    pb.Output(step=name, task=number, size=size, data=data if inline else None)
                )
            if number == state.result_task and state.status is ExecutionStatus.SUCCEEDED:
                view.output.CopyFrom(step.output)
            elif number == state.result_task and error:
                view.error.CopyFrom(task.error)
        for open_task in state.tasks.values():
            step = steps[open_task.step]
            step.status = wire.STEP_STATUSES.number[standing.step_status(open_task)]
            step.tasks.append(_open_task(open_task))


def _summary(record: Record, row: Row) -> pb.Execution:
    state = record.state
    event_id, key, _, ended_at = row[STATE_WIDTH:]
    return pb.Execution(
        id=record.id,
        deployment=record.deployment,
        event_id=event_id,
        key=key and key.decode(),
        version=state.version,
        status=wire.STATUSES.number[state.status],
        reason=wire.REASONS.number[state.reason],
        workflow_status=wire.WORKFLOW_STATUSES.number[standing.workflow_status(state.status, state.reason)],
        failed_step=state.failed_step,
        waiting_on=[
            pb.Wait(
                kind=wire.WAIT_KINDS.number[wait.kind],
                step=wait.step,
                since=timestamp(wait.since),
                until=timestamp(wait.until),
                description=wait.description,
            )
            for wait in waiting_on(state)
        ],
        created_at=timestamp(row[4]),
        ended_at=timestamp(ended_at),
    )


def _open_task(task: Task) -> pb.TaskRecord:
    return pb.TaskRecord(
        number=task.number,
        attempt=task.attempt,
        status=wire.TASK_STATUSES.number[task.status],
        worker=task.claim.worker if task.claim else None,
        build=task.claim.build if task.claim else None,
        scheduled_at=timestamp(task.scheduled_at),
        started_at=timestamp(task.started_at),
    )


def _add_history(view: pb.Execution, first_status: str, changes: list[Row]) -> None:
    view.history.add(
        status=wire.STATUSES.number[first_status], at=view.created_at, cause="delivered", actor="intake"
    )
    for _, _, status, at, cause, actor in changes:
        view.history.add(status=wire.STATUSES.number[status], at=timestamp(at), cause=cause, actor=actor)


def _failure(stored: bytes) -> errors_pb2.Failure:
    error = decode_failure(stored)
    return errors_pb2.Failure(type=error.type, message=error.message, traceback=error.traceback)


def _by_execution(rows: list[Row]) -> defaultdict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row[0]].append(row)
    return grouped
