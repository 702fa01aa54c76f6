"""Executions as Conductor's workflows."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from headrace import wire
from headrace.client import rpcs
from headrace.errors import DeadlineExceeded, InvalidArgument, NotFound
from headrace.statuses import TERMINAL, ExecutionStatus
from headrace.v1 import executions_pb2 as pb
from headrace.v1 import statuses_pb2
from headrace_conductor import calls, ordering, rows
from headrace_conductor.core import Core
from headrace_conductor.naming import POOL
from headrace_conductor.plans import Plan
from headrace_conductor.registry import Registry
from headrace_conductor.rows import Row
from headrace_conductor.scenes import Scene, outputs_in
from headrace_conductor.shapes import Json

# How long a read waits for the gateway's own steps, in seconds. A loop of scripts may never rest.
SETTLING = 2.0
_AT_ONCE = 8
_T = TypeVar("_T")
_OPEN = (statuses_pb2.TASK_STATUS_SCHEDULED, statuses_pb2.TASK_STATUS_IN_PROGRESS)
_ENDINGS = {"TIMED_OUT": "TIMED_OUT", "CANCELED": "TERMINATED"}


@dataclass
class Run:
    execution: pb.Execution
    plan: Plan
    scene: Scene
    rerun: calls.Rerun
    rows: list[Row]
    created: int
    """In milliseconds since 1970. A restart moves it."""
    result: bytes
    """Its output, if it completed."""
    failure_workflow: str | None = None

    @property
    def id(self) -> str:
        return self.execution.id

    @property
    def ended(self) -> bool:
        return self.execution.HasField("ended_at")

    @property
    def status(self) -> str:
        return status_of(self.execution)

    @property
    def reason(self) -> str:
        return self.execution.error.message or self.execution.note

    @property
    def open_children(self) -> list[str]:
        return [row.record.child_id for row in self.rows if row.record.child_id and row.status in rows.OPEN]

    async def output(self) -> Json:
        if not self.ended:
            return {}
        if self.status == "COMPLETED":
            output: Json = stored if isinstance(stored := calls.decode(self.result), dict) else {}
            return {key: value for key, value in output.items() if (key, value) != ("subWorkflowId", self.id)}
        given = [
            row.output for row in self.rows if row.call.task.type == "TERMINATE" and row.status == "COMPLETED"
        ]
        if given and given[-1]:
            output = given[-1]
        elif self.plan.definition.output_parameters:
            output = await self.scene.workflow_output()
        else:
            output = self.rows[-1].output if self.rows else {}
        return (
            output | {"conductor.failure_workflow": self.failure_workflow}
            if self.failure_workflow
            else output
        )

    def shown_tasks(self) -> list[Json]:
        skipped = sum(row.status == "SKIPPED" and not row.record.input for row in self.rows)
        return [row.shown(max(seq - skipped, 0)) for seq, row in enumerate(self.rows, 1)]

    async def shown(self, with_tasks: bool) -> Json:
        execution, start, definition = self.execution, self.scene.start, self.plan.definition
        failed = [
            row.call
            for row in self.rows
            if row.status in (calls.FAILED, calls.TERMINAL, "TIMED_OUT") and not row.retried
        ]
        resumes = [change.at for change in execution.history if change.cause == "unpaused"]
        revived = max(at.ToMilliseconds() for at in (execution.revived_at, *resumes))
        shown = {
            "workflowId": self.id,
            "workflowName": definition.name,
            "workflowVersion": definition.version,
            "workflowDefinition": self.plan.given,
            "status": self.status,
            "reasonForIncompletion": self.reason or None,
            "input": start.input,
            "output": await self.output(),
            "variables": await self.scene.variables(),
            "tasks": self.shown_tasks() if with_tasks else [],
            "correlationId": start.correlation_id,
            "taskToDomain": start.task_to_domain,
            "priority": start.priority,
            "parentWorkflowId": start.parent_workflow_id,
            "parentWorkflowTaskId": start.parent_workflow_task_id,
            "failedReferenceTaskNames": [call.ref for call in failed],
            "failedTaskNames": list(dict.fromkeys(call.task.name for call in failed)),
            "createTime": self.created,
            "startTime": self.created,
            "updateTime": execution.history[-1].at.ToMilliseconds(),
            "endTime": execution.ended_at.ToMilliseconds(),
            "lastRetriedTime": revived if revived > self.created else 0,
        }
        return {key: value for key, value in shown.items() if value is not None}


class Runs:
    def __init__(self, core: Core, registry: Registry) -> None:
        self._core, self._registry = core, registry

    async def read(self, id: str, settled: bool = True) -> Run:
        """Conductor schedules a task in the call that makes it due. So a read waits until the gateway has."""
        give_up = time.monotonic() + SETTLING * settled
        execution = await self._core.execution(id)
        while True:
            plan = await self.plan_of(execution)
            if not _is_moving(execution) or not await self.changes(execution, give_up):
                records, revision = await self._core.records_and_revision(id)
                # The rows must be those of the status that is shown.
                latest = execution if revision == execution.revision else await self._core.execution(id)
                if latest.revision == execution.revision or time.monotonic() > give_up:
                    return await self._run(latest, plan, records, give_up)
                execution = latest
            else:
                execution = await self._core.execution(id)

    async def plan_by_id(self, id: str) -> Plan:
        return await self.plan_of(await self._core.execution(id))

    async def plan_of(self, execution: pb.Execution) -> Plan:
        plan = (
            None
            if execution.cleans_up
            else await self._registry.plan(execution.deployment, execution.version)
        )
        if plan is None:
            raise NotFound(f"execution {execution.id} is not of a Conductor workflow; use Headrace's own API")
        return plan

    async def changes(self, execution: pb.Execution, deadline: float) -> bool:
        """Wait until it does, or until a time on the monotonic clock."""
        request = pb.WaitExecutionRequest(id=execution.id, after_revision=execution.revision)
        return await self._wait(request, deadline) is not None

    async def ends(self, id: str, deadline: float) -> pb.WaitExecutionResponse | None:
        """As `changes`, for its ending. None if the time ran out."""
        while answer := await self._wait(pb.WaitExecutionRequest(id=id), deadline):
            if wire.STATUSES.words([answer.status])[0] in TERMINAL:
                break
        return answer

    async def _wait(
        self, request: pb.WaitExecutionRequest, deadline: float
    ) -> pb.WaitExecutionResponse | None:
        if time.monotonic() < deadline:
            with suppress(DeadlineExceeded):
                return await self._core.call(
                    rpcs.WAIT_EXECUTION, request, deadline=deadline, held=wire.WAIT_SECONDS
                )
        return None

    async def _run(
        self, execution: pb.Execution, plan: Plan, records: list[pb.TaskRecord], give_up: float
    ) -> Run:
        core, id = self._core, execution.id
        event = await core.event(execution.event_id)
        rerun, start = calls.Rerun(), calls.Start({})
        # What cannot be read has failed the execution, whose reason says so.
        with suppress(InvalidArgument):
            if execution.restart_data:
                rerun = calls.rerun_in(await core.input(id, attachment=execution.restart_data))
            start = calls.start_in(event.body if event else b"", plan.definition, rerun)
        start = start.under(execution.parent_id)
        scene = Scene(core, plan, id, start, outputs_in(records))
        began = execution.created_at
        if execution.restarts and not (records and records[0].number == 1):
            began = records[0].scheduled_at if records else execution.revived_at
        result = next((record.output for record in records if record.number == execution.output.task), b"")
        arranged = ordering.arranged(plan, execution, records)
        run = Run(execution, plan, scene, rerun, arranged, began.ToMilliseconds(), result)
        scene.status, scene.reason = run.status, run.reason
        if execution.cleanup_id and run.ended and run.status != "COMPLETED":
            with suppress(DeadlineExceeded, NotFound):
                request = pb.WaitExecutionRequest(id=execution.cleanup_id)
                if give_up <= time.monotonic():
                    request.statuses.extend(wire.STATUSES.number[status] for status in ExecutionStatus)
                answer = await core.call(rpcs.WAIT_EXECUTION, request, deadline=time.monotonic() + SETTLING)
                run.failure_workflow = calls.decode(answer.output)
        return run


async def for_each(ids: Sequence[str], work: Callable[[str], Awaitable[_T]]) -> list[_T]:
    """A few at a time, so that one request cannot crowd out the others."""
    results: list[_T] = []
    for at in range(0, len(ids), _AT_ONCE):
        results += await asyncio.gather(*map(work, ids[at : at + _AT_ONCE]))
    return results


def status_of(execution: pb.Execution) -> str:
    [status] = wire.WORKFLOW_STATUSES.words([execution.workflow_status])
    if status == "PAUSED":
        # A WAIT or a HUMAN task pauses the execution, and to Conductor the workflow runs on.
        return (
            status if any(wait.kind == pb.WAIT_KIND_OPERATOR for wait in execution.waiting_on) else "RUNNING"
        )
    if status == "FAILED" and execution.error.type == "ChildFailed":
        return _ENDINGS.get(rows.status_after(execution.error.type, execution.error.message), status)
    return status


def _is_moving(execution: pb.Execution) -> bool:
    """Whether the gateway has a step of it to do, or in hand."""
    if status_of(execution) != "RUNNING":
        return False
    if not execution.version:
        return any(wait.kind == pb.WAIT_KIND_WORKER for wait in execution.waiting_on)
    return any(
        task.status in _OPEN and task.pool in ("", POOL) and not (task.child_id or task.HasField("due_at"))
        for step in execution.steps
        for task in step.tasks
    )
