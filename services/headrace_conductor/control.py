"""Pausing, ending and reviving workflows, as Conductor means it."""

import time
from contextlib import suppress
from typing import Any

from headrace.client import rpcs
from headrace.errors import HeadraceError, InvalidArgument, InvalidState, NotFound
from headrace.names import new_id
from headrace.v1 import executions_pb2 as pb
from headrace.v1 import statuses_pb2, workers_pb2
from headrace.v1.actions_pb2 import ACTION_KIND_RETRY
from headrace.values import encodable
from headrace_conductor import calls, forks, rows
from headrace_conductor.core import Core
from headrace_conductor.naming import address_of
from headrace_conductor.registry import Registry
from headrace_conductor.runs import SETTLING, Run, Runs
from headrace_conductor.shapes import Json, Shape

_GAVE_AN_OUTPUT = (statuses_pb2.TASK_STATUS_COMPLETED, statuses_pb2.TASK_STATUS_COMPLETED_WITH_ERRORS)


class RerunRequest(Shape):
    re_run_from_task_id: str = ""
    workflow_input: Json | None = None
    task_input: Json | None = None
    correlation_id: str | None = None


class Control:
    """For one caller, who is named in the history."""

    def __init__(self, core: Core, registry: Registry, runs: Runs, actor: str) -> None:
        self._core, self._registry, self._runs, self._actor = core, registry, runs, actor

    async def pause(self, id: str) -> None:
        if (run := await self._runs.read(id)).ended:
            raise _not_from(run, "pause")
        if run.status != "PAUSED":
            await self._act(id, "PAUSE")

    async def resume(self, id: str) -> None:
        if (run := await self._runs.read(id)).status != "PAUSED":
            raise _not_from(run, "resume")
        await self._act(id, "UNPAUSE")

    async def terminate(self, id: str, reason: str) -> None:
        run = await self._runs.read(id)
        if run.status == "COMPLETED":
            raise _not_from(run, "terminate")
        if run.status in ("FAILED", "TIMED_OUT"):
            # Only a live execution can be cancelled. While it is paused, nothing of it runs.
            await self._act(id, "RETRY", paused=True, keep_children=True)
        if run.status != "TERMINATED":
            await self.cancel(id, reason)
            await self._until_ended(run.open_children, time.monotonic() + SETTLING)

    async def cancel(self, id: str, reason: str) -> None:
        await self._act(id, "CANCEL", note=encodable(reason))

    async def remove(self, id: str) -> None:
        await self._ended(id, "remove")
        await self._core.call(rpcs.DELETE_EXECUTION, pb.DeleteExecutionRequest(id=id))

    async def retry(self, id: str, inside_children: bool) -> None:
        run = await self._ended(id, "retry", NotFound)
        latest = {row.call.ref: row.status for row in run.rows}.values()
        if run.status == "COMPLETED" or (run.status != "TIMED_OUT" and set(latest) <= set(rows.SUCCESSFUL)):
            raise InvalidState(f"workflow {id} is {run.status}, with no task to retry; restart or rerun it")
        permitted = [
            row
            for row in run.rows
            if forks.permitted_failures([row.call.task])
            and not (row.retried or row.status in rows.SUCCESSFUL)
        ]
        if permitted and run.reason.startswith(forks.PERMITTED):
            # The workflow went on without that task, so there is nothing unfinished to go on from.
            await self._restart(run, permitted[0], run.rerun)
        else:
            await self._act(id, "RETRY", keep_children=inside_children)
        await self._reopen_ancestors(run.execution)

    async def restart(self, id: str, latest: bool) -> None:
        run = await self._ended(id, "restart")
        definition = run.plan.definition
        if run.status == "COMPLETED" and not definition.restartable:
            raise NotFound(
                f"workflow {id} is COMPLETED, and its definition is not restartable; start a new one"
            )
        if latest and await self._registry.deployment(definition.name, None) != run.execution.deployment:
            raise InvalidArgument(
                f"workflow {id} does not run the latest registered version of {definition.name!r}, and cannot "
                "move to it; start a new one, or restart it without useLatestDefinitions"
            )
        run.rerun.task_inputs = {}
        if latest:
            run.rerun.latest_task_defs = True
            await self._act(id, "RESTART", data=calls.encode(run.rerun))
        else:
            await self._restart(run, None, run.rerun)
        await self._reopen_ancestors(run.execution)

    async def rerun(self, id: str, request: RerunRequest) -> None:
        run, task_id = await self._ended(id, "rerun"), request.re_run_from_task_id
        if task_id and not task_id.startswith(id):
            run = await self._descendant(run, task_id)
        row = next((row for row in run.rows if row.id == task_id), None)
        if task_id and row is None:
            raise _no_task_to_rerun(id, task_id)
        rerun = calls.Rerun(
            run.rerun.input if request.workflow_input is None else request.workflow_input,
            request.correlation_id or run.rerun.correlation_id,
            {row.call.task.ref: request.task_input} if row and request.task_input is not None else {},
            run.rerun.latest_task_defs,
        )
        await self._restart(run, row, rerun)
        await self._reopen_ancestors(run.execution)

    async def skip(self, id: str, ref: str, output: Json) -> None:
        run = await self._runs.read(id)
        if run.status != "RUNNING":
            raise _not_from(run, "skip a task of")
        if (task := run.plan.tasks.get(ref)) is None:
            raise InvalidArgument(f"workflow {id} has no task with the reference name {ref!r:.200}; check it")
        if any(task.branches) or task.type == "FORK_JOIN_DYNAMIC":
            raise InvalidArgument(f"{task} holds other tasks, and cannot be skipped; skip those")
        if any(row.call.task.ref == ref for row in run.rows):
            raise InvalidState(f"{task} is already scheduled, so it cannot be skipped; update it instead")
        await self._act(id, "SKIP", step=run.plan.step_of(ref), data=calls.encode(output))

    async def reset_callbacks(self, id: str) -> None:
        if (run := await self._runs.read(id)).ended:
            raise _not_from(run, "reset the callbacks of")
        delayed = [row for row in run.rows if row.call.is_polled and row.record.HasField("due_at")]
        reports = [
            workers_pb2.Report(
                token=address_of(row.id), rerun={"state": rows.callback_state(row.id, row.output)}
            )
            for row in delayed
        ]
        await self._core.report(reports)

    async def _ended(self, id: str, verb: str, refusal: type[HeadraceError] = InvalidState) -> Run:
        """Also waits for its ancestors to hear of the ending, which they otherwise would after it is revived."""
        if not (run := await self._runs.read(id)).ended:
            raise _not_from(run, verb, refusal)
        child, deadline = run.execution, time.monotonic() + SETTLING
        while child.parent_id and child.HasField("ended_at"):
            parent = await self._core.execution(child.parent_id)
            task = _task_for(child, parent)
            if task is None or task.HasField("ended_at") or not await self._runs.changes(parent, deadline):
                child = parent
        return run

    async def _until_ended(self, children: list[str], deadline: float) -> None:
        """A parent's ending reaches its children a moment later."""
        for id in children:
            if await self._runs.ends(id, deadline):
                tasks = (task for step in (await self._core.execution(id)).steps for task in step.tasks)
                await self._until_ended([task.child_id for task in tasks if task.child_id], deadline)

    async def _descendant(self, run: Run, task_id: str) -> Run:
        """The sub-workflow, at any depth, that has this task."""
        with suppress(NotFound):
            found = await self._runs.read(task_id.partition("-")[0])
            execution = found.execution
            while execution.parent_id and execution.parent_id != run.id:
                execution = await self._core.execution(execution.parent_id)
            if execution.parent_id:
                return found
        raise _no_task_to_rerun(run.id, task_id)

    async def _restart(self, run: Run, row: rows.Row | None, rerun: calls.Rerun) -> None:
        """From a named step, which keeps the definition. A loop or a dynamic fork runs again whole."""
        task = (run.plan.roles[row.record.step].task if row else None) or run.plan.definition.tasks[0]
        while task.ref in run.plan.loops:
            task = run.plan.loops[task.ref]
        await self._act(run.id, "RESTART", step=run.plan.step_of(task.ref), data=calls.encode(rerun))

    async def _reopen_ancestors(self, child: pb.Execution) -> None:
        """Each that ended through this one is retried, and waits for the same child again."""
        while child.parent_id:
            parent = await self._core.execution(child.parent_id)
            task = _task_for(child, parent)
            if not task or task.status in _GAVE_AN_OUTPUT or ACTION_KIND_RETRY not in parent.actions:
                break
            child = parent
            await self._act(parent.id, "RETRY", keep_children=True)

    async def _act(self, id: str, kind: str, **fields: Any) -> None:
        action = {"kind": f"ACTION_KIND_{kind}", **fields}
        await self._core.call(
            rpcs.APPLY_ACTION,
            pb.ApplyActionRequest(id=id, action=action, actor=self._actor, request_id=new_id()),
        )


def _task_for(child: pb.Execution, parent: pb.Execution) -> pb.TaskRecord | None:
    """The parent's task that started it, unless a retry or a restart has put another in its place."""
    latest = {
        (task.step, *task.item): task
        for step in parent.steps
        for task in step.tasks
        if task.child_id and not task.void
    }
    return next((task for task in latest.values() if task.child_id == child.id), None)


def _not_from(run: Run, verb: str, refusal: type[HeadraceError] = InvalidState) -> HeadraceError:
    return refusal(f"cannot {verb} workflow {run.id}, which is {run.status}")


def _no_task_to_rerun(id: str, task_id: str) -> InvalidArgument:
    return InvalidArgument(
        f"neither workflow {id} nor its sub-workflows have the task {task_id!r:.200}; check the id"
    )
