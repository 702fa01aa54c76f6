"""Stored executions as the API shows them."""

from collections import defaultdict

from headrace import wire
from headrace.statuses import Action, ExecutionStatus, WaitKind
from headrace.v1 import executions_pb2 as pb
from headrace_lifecycle import standing
from headrace_lifecycle.actions import ALLOWED_FROM
from headrace_lifecycle.state import State
from headrace_lifecycle.waits import Wait, waiting_on
from headrace_scheduler import task_views, tree_views
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.records import Reader, Record, failure_message
from headrace_scheduler.tallies import Tallies
from headrace_store import inputs, lookups
from headrace_store.database import Connection, Row
from headrace_store.events import timestamp
from headrace_store.transitions import STATE_WIDTH

_WHOLE_HISTORY, _FIRST_CHANGES, _LAST_CHANGES = 1000, 10, 100


class Viewer:
    """Builds the executions of one response, which share their arrangements and a budget for inline outputs.

    Tasks and history are only ever appended, so an earlier state shows the execution as it was then.
    """

    def __init__(self, db: Connection, catalog: Catalog, reader: Reader, tallies: Tallies) -> None:
        self._db, self._catalog, self._reader, self._tallies = db, catalog, reader, tallies
        self._room = wire.MESSAGE_BYTES
        self._arrangements: set[str] = set()

    async def executions(self, rows: list[Row], *, details: bool) -> list[pb.Execution]:
        """From rows like `lookups.SUMMARY`'s."""
        records = [await self._reader.record(self._db, row) for row in rows]
        views = [await self._summary(record, row) for record, row in zip(records, rows, strict=True)]
        if details and rows:
            shown = await task_views.shown(self._db, self._tallies, records)
            names = [(record.id, number) for record in records for number in task_views.holders(record)]
            outputs = await inputs.named(self._db, lookups.NAMED_OUTPUTS, names)
            history = await self._history(records)
            for view, record, row in zip(views, records, rows, strict=True):
                self._add_tree(view, record, shown[record.id])
                self._add_outputs(view, record, outputs)
                _add_history(view, record, row[3], history[record.id])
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
            parent_id=None if state.cleanup else state.parent,
            cleans_up=state.parent if state.cleanup else None,
            cleanup_id=state.cleanup_id,
            priority=state.priority,
            restart_data=state.restart_data,
            revived_at=timestamp(state.revived_at),
            actions=[wire.ACTIONS.number[action] for action in _allowed(state, key is None)],
        )

    async def _wait(self, record: Record, wait: Wait) -> pb.Wait:
        description = wait.description
        if wait.kind is WaitKind.WORKER and not (
            self._catalog.in_pools[wait.pool]
            if wait.pool
            else await self._catalog.is_offered(self._db, record.deployment, wait.step)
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

    def _add_tree(self, view: pb.Execution, record: Record, shown: task_views.Shown) -> None:
        workflow, state = record.workflow, record.state
        statuses = tree_views.step_statuses(workflow, state, shown.tally)
        # A step that is not the workflow's ran before a restart, in a version that had it.
        steps = {
            name: view.steps.add(name=name, status=wire.STEP_STATUSES.number[statuses.get(name)])
            for name in dict.fromkeys([*workflow.steps, *(task.step for task in shown.tasks)])
        }
        for task in shown.tasks:
            steps[task.step].tasks.append(task)
            if task.number == state.error_task:
                view.error.CopyFrom(task.error)
        for (name, status), count in sorted(shown.tally.with_open(state).items()):
            steps[name].task_counts.add(status=wire.TASK_STATUSES.number[status], count=count)
        view.taken_cases.extend(tree_views.taken_cases(workflow, state, shown.tally))
        view.progress.extend(tree_views.progress(workflow, state))
        view.arrangement.id = workflow.version + " cleanup" * (state.cleanup is not None)
        if view.arrangement.id not in self._arrangements:
            self._arrangements.add(view.arrangement.id)
            view.arrangement.nodes.extend(tree_views.arranged(workflow))

    def _add_outputs(self, view: pb.Execution, record: Record, outputs: dict[inputs.Name, Row]) -> None:
        def fill(output: pb.Output, number: int) -> None:
            output.step, output.size, data = outputs[record.id, number]
            output.task = number
            if data is not None and len(data) <= self._room:
                output.data, self._room = data, self._room - len(data)

        holders = task_views.step_holders(record)
        for step in view.steps:
            if step.name in holders:
                fill(step.output, holders[step.name])
        if record.state.output_task and record.state.status is ExecutionStatus.SUCCEEDED:
            fill(view.output, record.state.output_task)

    async def _history(self, records: list[Record]) -> dict[str, list[Row]]:
        short, reads = [], []
        for record in records:
            if (count := record.state.history_count) < _WHOLE_HISTORY:
                short.append(record.id)
            else:
                reads += [
                    ([record.id], 1, _FIRST_CHANGES - 1),
                    ([record.id], count - _LAST_CHANGES + 1, count),
                ]
        found = defaultdict(list)
        for ids, first, last in [*reads, (short, 1, _WHOLE_HISTORY)]:
            for row in await self._db.fetch(lookups.HISTORY, ids=ids, first=first, last=last):
                found[row[0]].append(row)
        return found


def _allowed(state: State, input_expired: bool) -> list[Action]:
    """Those of its status, less the ones that would be refused or change nothing."""
    pointless = {
        Action.CANCEL: state.held,
        Action.PAUSE: state.pause is not None,
        Action.UNPAUSE: state.pause is None,
        Action.RESUME: not any(task.suspension for task in state.tasks.values()),
        Action.RETRY: input_expired or state.undone,
        Action.RESTART: input_expired or state.cleanup is not None,
    }
    return [
        action
        for action, statuses in ALLOWED_FROM.items()
        if state.status in statuses and not pointless.get(action)
    ]


def _add_history(view: pb.Execution, record: Record, first_status: str, changes: list[Row]) -> None:
    cause, actor = "delivered", "intake"
    if view.parent_id:
        cause, actor = f"created as a child of {view.parent_id}", "parent"
    elif view.cleans_up:
        cause, actor = f"created to clean up after {view.cleans_up}", "scheduler"
    view.history.add(status=wire.STATUSES.number[first_status], at=view.created_at, cause=cause, actor=actor)
    for _, number, status, at, cause, actor in changes:
        if number <= record.state.history_count:
            view.history.add(
                number=number, status=wire.STATUSES.number[status], at=timestamp(at), cause=cause, actor=actor
            )
    view.history_left_out = record.state.history_count + 1 - len(view.history)
