"""An execution's task rows, in the order and with the statuses that Conductor gives them.

A fork, the first task of each branch and the join are one moment to Conductor, and separate steps here.
A loop is one row that stays open, and here it is a step that is over at once.
"""

import math
from collections import defaultdict

from headrace.v1.executions_pb2 import Execution, TaskRecord
from headrace.v1.statuses_pb2 import TASK_STATUS_SKIPPED
from headrace_conductor import calls, rows
from headrace_conductor.calls import Call
from headrace_conductor.definitions import TaskSpec
from headrace_conductor.naming import OPEN_JOIN
from headrace_conductor.plans import Plan
from headrace_conductor.rows import Row

_Place = tuple[float, ...]


def arranged(plan: Plan, execution: Execution, records: list[TaskRecord]) -> list[Row]:
    """`records` are all of them, oldest first."""
    arrangement = _Arrangement(plan, execution)
    for record in records:
        arrangement.add(record)
    return arrangement.finish()


class _Arrangement:
    def __init__(self, plan: Plan, execution: Execution) -> None:
        self._plan, self._execution = plan, execution
        self._if_open = "CANCELED" if execution.HasField("ended_at") else "IN_PROGRESS"
        self._placed: dict[_Place, Row] = {}
        self._latest: dict[str, _Place] = {}
        """By reference name. A join has its place from when its fork is done."""
        self._attempts: dict[str, Row] = {}
        self._children: dict[str, _Place] = {}
        self._turns: dict[_Place, TaskRecord] = {}
        self._bodies: dict[_Place, list[Row]] = defaultdict(list)

    def add(self, record: TaskRecord) -> None:
        kind, task = self._plan.roles.get(record.step, ("nothing", None))
        if task is None:
            return
        if kind in ("turn", "test") and task.ref in self._latest:
            self._note_turn(kind, self._latest[task.ref], record)
        elif record.input:
            self._add_row(Row.of(self._execution.id, record), task, kind == "item")
        elif kind == "task" and record.status == TASK_STATUS_SKIPPED and record.output:
            self._placed[0, record.number] = self._row_without_call(record, task)
        elif (
            kind == "task"
            and record.step == self._execution.failed_step
            and record.error == self._execution.error
        ):
            # It could not even be scheduled, as when its input is too large.
            self._placed[(record.number,)] = self._row_without_call(record, task)

    def finish(self) -> list[Row]:
        dropped = set()
        for place in sorted(self._placed, reverse=True):
            if (loop := self._placed[place]).call.task.type == "DO_WHILE" and place in self._turns:
                body = self._bodies[place]
                loop.output = rows.loop_output(loop, body, calls.decode(self._turns[place].output))
                dropped |= {row.id for row in body if not rows.is_kept(loop, row, loop.output["iteration"])}
        return [row for _, row in sorted(self._placed.items()) if row.id not in dropped]

    def _add_row(self, row: Row, task: TaskSpec, is_item: bool) -> None:
        record, plan = row.record, self._plan
        if record.child_id in self._children:
            self._reopen(self._placed[self._children[record.child_id]], row)
            return
        if row.retry_count and (before := self._attempts.get(row.call.ref)):
            before.retried, row.retried_task_id = True, before.id
        self._attempts[row.call.ref] = row
        opener, branch = (task.ref, record.item[-1]) if is_item else plan.openers.get(task.ref, ("", 0))
        if task.type == "JOIN" and plan.fork_of(task) and task.ref in self._latest:
            place = self._latest[task.ref]
            row.id, row.retried_task_id = self._placed[place].id, None
        elif opener in self._latest and not row.retry_count:
            place = (*self._latest[opener], branch)
        else:
            place = (record.number,)
        self._placed[place] = row
        if record.child_id:
            self._children[record.child_id] = place
        if (loop := plan.loops.get(task.ref)) and loop.ref in self._latest:
            self._bodies[self._latest[loop.ref]].append(row)
        if is_item:
            return
        self._latest[task.ref] = place
        if row.status == "COMPLETED" and task.type == "DO_WHILE":
            row.output = {"iteration": 0}
            row.status = self._if_open if calls.decode(record.output) else row.status
        elif row.status == "COMPLETED" and (join := plan.joins.get(task.ref)):
            self._latest[join.ref] = (*place, math.inf)
            self._placed[self._latest[join.ref]] = self._open_join(row, join)

    def _reopen(self, row: Row, later: Row) -> None:
        """A task that waits for the same child again is the same row."""
        later.record.attempt = row.record.attempt
        row.record, row.status, row.output = later.record, later.status, later.output

    def _note_turn(self, kind: str, place: _Place, record: TaskRecord) -> None:
        loop = self._placed[place]
        if record.HasField("error") and record.step == self._execution.failed_step:
            loop.status = calls.TERMINAL
            loop.record.error.CopyFrom(record.error)
        elif kind == "turn" and record.output and not record.HasField("error"):
            self._turns[place] = record
        elif kind == "test" and record.output == b"true":
            loop.status = "COMPLETED_WITH_ERRORS" if record.HasField("error") else "COMPLETED"
            loop.record.ended_at.CopyFrom(record.ended_at)

    def _open_join(self, fork: Row, join: TaskSpec) -> Row:
        items = calls.decode(fork.record.output) if fork.call.task.type == "FORK_JOIN_DYNAMIC" else None
        refs = join.join_on if items is None else [item["task"]["taskReferenceName"] for item in items]
        call = Call(
            join.alone(),
            {"joinOn": refs},
            fork.call.workflow,
            "",
            fork.call.correlation_id,
            iteration=fork.call.iteration,
            outer=fork.call.outer,
        )
        call.id = fork.id + OPEN_JOIN
        record = TaskRecord(
            step=self._plan.step_of(join.ref), attempt=1, scheduled_at=fork.record.scheduled_at
        )
        return Row(fork.execution_id, record, call, self._if_open, {}, call.id)

    def _row_without_call(self, record: TaskRecord, task: TaskSpec) -> Row:
        id = self._execution.id
        return Row.of(id, record, Call(task.alone(), {}, self._plan.definition.name, f"{id}-{record.number}"))
