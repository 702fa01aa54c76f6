"""Stored executions as the API shows them."""

from collections import defaultdict

from headrace import wire
from headrace.statuses import ExecutionStatus, TaskStatus, WaitKind
from headrace.v1 import executions_pb2 as pb
from headrace_lifecycle import standing
from headrace_lifecycle.state import Task
from headrace_lifecycle.waits import Wait, waiting_on
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.records import Reader, Record, decode_failure, failure_message
from headrace_store import lookups
from headrace_store.database import Connection, Row
from headrace_store.events import timestamp
from headrace_store.transitions import STATE_WIDTH


class Viewer:
    """Builds the executions of one response, which share a budget for inline outputs.

    Tasks and history are only ever appended, so an earlier state shows the execution as it was then.
    """

    def __init__(self, db: Connection, catalog: Catalog, reader: Reader) -> None:
        self._db, self._catalog, self._reader = db, catalog, reader
        self._room = wire.MESSAGE_BYTES

    async def executions(self, rows: list[Row], *, details: bool) -> list[pb.Execution]:
        """From rows like `lookups.SUMMARY`'s."""
        records = [await self._reader.record(self._db, row) for row in rows]
        views = [await self._summary(record, row) for record, row in zip(records, rows, strict=True)]
        if details and rows:
            ids = [record.id for record in records]
            tasks = _by_execution(await self._db.fetch(lookups.TASKS, ids=ids))
            history = _by_execution(await self._db.fetch(lookups.HISTORY, ids=ids))
            for view, record, row in zip(views, records, rows, strict=True):
                self._add_steps(view, record, tasks[record.id])
                _add_history(view, row[3], history[record.id][: record.state.history_count])
        return views

    async def _summary(self, record: Record, row: Row) -> pb.Execution:
        state = record.state
        event_id, key = row[STATE_WIDTH:]
        return pb.Execution(
            id=record.id,
            deployment=record.deployment,
            event_id=event_id,
            key=key and key.decode(),
            version=state.version,
            status=wire.STATUSES.number[state.status],
            reason=wire.REASONS.number[state.reason],
            workflow_status=wire.WORKFLOW_STATUSES.number[
                standing.workflow_status(state.status, state.reason)
            ],
            error=failure_message(state.error) if state.error else None,
            failed_step=state.failed_step,
            waiting_on=[await self._wait(record, wait) for wait in waiting_on(record.workflow, state)],
            created_at=timestamp(row[4]),
            ended_at=timestamp(state.since if state.reason else None),
            is_test=state.test_ttl is not None,
            note=state.note,
            restarts=state.restarts,
            input_expired=key is None,
            revision=record.revision,
        )

    async def _wait(self, record: Record, wait: Wait) -> pb.Wait:
        description = wait.description
        if wait.kind is WaitKind.WORKER and not await self._catalog.is_offered(
            self._db, record.deployment, wait.step
        ):
            description += " (none is connected)"
        return pb.Wait(
            kind=wire.WAIT_KINDS.number[wait.kind],
            step=wait.step,
            item=wait.item,
            since=timestamp(wait.since),
            until=timestamp(wait.until),
            description=description,
        )

    def _add_steps(self, view: pb.Execution, record: Record, closed: list[Row]) -> None:
        state = record.state
        steps = {name: view.steps.add(name=name) for name in record.workflow.steps}
        for row in closed:
            number, name, status, size, data = row[1], row[2], row[4], row[-2], row[-1]
            if number > state.task_count or number in state.tasks:
                continue
            if name not in steps:
                # It ran before a restart, in a version that had this step.
                steps[name] = view.steps.add(name=name)
            step = steps[name]
            if row[3]:
                step.tasks.append(task := _closed_task(row))
            if not state.counts(name, number):
                continue
            step.status = wire.STEP_STATUSES.number[standing.step_status(TaskStatus(status))]
            if size is not None:
                inline = data is not None and size <= self._room
                self._room -= size if inline else 0
                step.output.CopyFrom(
                    pb.Output(step=name, task=number, size=size, data=data if inline else None)
                )
            if number == state.output_task and state.status is ExecutionStatus.SUCCEEDED:
                view.output.CopyFrom(step.output)
            elif number == state.error_task:
                view.error.CopyFrom(task.error)
        for open_task in state.tasks.values():
            step = steps[open_task.step]
            step.status = wire.STEP_STATUSES.number[standing.step_status(open_task)]
            step.tasks.append(_open_task(open_task))


def _closed_task(row: Row) -> pb.TaskRecord:
    _, number, _, attempt, status, worker, build, scheduled_at, started_at, ended_at, _, error = row[:-2]
    return pb.TaskRecord(
        number=number,
        attempt=attempt,
        status=wire.TASK_STATUSES.number[status],
        error=error and failure_message(decode_failure(error)),
        worker=worker,
        build=build,
        scheduled_at=timestamp(scheduled_at),
        started_at=timestamp(started_at),
        ended_at=timestamp(ended_at),
    )


def _open_task(task: Task) -> pb.TaskRecord:
    return pb.TaskRecord(
        number=task.number,
        attempt=task.attempt,
        status=wire.TASK_STATUSES.number[task.status],
        worker=task.worker,
        build=task.build,
        scheduled_at=timestamp(task.scheduled_at),
        started_at=timestamp(task.started_at),
    )


def _add_history(view: pb.Execution, first_status: str, changes: list[Row]) -> None:
    view.history.add(
        status=wire.STATUSES.number[first_status], at=view.created_at, cause="delivered", actor="intake"
    )
    for _, _, status, at, cause, actor in changes:
        view.history.add(status=wire.STATUSES.number[status], at=timestamp(at), cause=cause, actor=actor)


def _by_execution(rows: list[Row]) -> defaultdict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row[0]].append(row)
    return grouped
