"""What an expression can see at one point of a workflow. Whatever is large or seldom needed is read on demand."""

import re
from collections.abc import Iterable
from typing import Any

from headrace.v1.executions_pb2 import Output
from headrace_conductor import calls, expressions, rows
from headrace_conductor.calls import TASK_ID, Start
from headrace_conductor.core import Core
from headrace_conductor.definitions import TaskSpec
from headrace_conductor.plans import Plan
from headrace_conductor.rows import Row
from headrace_conductor.shapes import Json

_OF_THE_TURN = ("iteration", "loopItem", "loopIndex")


class Scene:
    def __init__(
        self, core: Core, plan: Plan, id: str, start: Start, outputs: Iterable[Output], task_id: str = ""
    ) -> None:
        self._core, self.plan, self.id, self.start, self.task_id = core, plan, id, start, task_id
        self._outputs = {output.step: output for output in outputs}
        self._stored: dict[str, Any] = {}
        self.status, self.reason = "RUNNING", ""

    async def resolve(self, template: Any) -> Any:
        return await expressions.resolve(template, self._lookup)

    def has_run(self, ref: str) -> bool:
        return self.plan.step_of(ref) in self._outputs

    def has_failed(self, ref: str) -> bool:
        """It is optional or permissive, and the workflow went on without it."""
        return self.has_run(ref) and self._outputs[self.plan.step_of(ref)].HasField("error")

    async def stored(self, step: str) -> Any:
        """A step's own output, or None if it has not run."""
        if step not in self._stored and (output := self._outputs.get(step)):
            data = output.data if output.HasField("data") else await self._core.input(self.id, output.task)
            self._stored[step] = calls.decode(data)
        return self._stored.get(step)

    async def output(self, ref: str, in_full: bool = True) -> Json:
        """Only a loop's has a short form, which leaves out the earlier iterations."""
        task, step = self.plan.tasks[ref], self.plan.step_of(ref)
        if task.type != "DO_WHILE":
            return rows.output_of(task, await self.stored(step))
        if step not in self._outputs:
            return {}
        began, turn_step = self._outputs[step].task, self.plan.step_of(ref, "turn")
        # A turn from before it began belongs to an earlier iteration of a loop around it.
        is_its_own = turn_step in self._outputs and self._outputs[turn_step].task > began
        turn = await self.stored(turn_step) if is_its_own else {"iteration": 0}
        found = await self.rows(after=began - 1) if in_full else []
        if not found or found[0].record.number != began:
            return dict(turn)
        return rows.loop_output(found[0], (row for row in found if self.loop_around(row) is task), turn)

    def loop_around(self, row: Row) -> TaskSpec | None:
        task = self.plan.roles[row.record.step].task
        return self.plan.loops.get(task.ref) if task else None

    async def rows(self, step: str = "", after: int = 0) -> list[Row]:
        return rows.rows_of(self.id, await self._core.records(self.id, step, after))

    async def forked(self, fork: TaskSpec) -> list[tuple[Json, Json]]:
        """Each task of a dynamic fork that is over, as its item and its output."""
        items, outputs = [await self.stored(self.plan.step_of(fork.ref, kind)) for kind in ("task", "item")]
        return [(item, output or {}) for item, output in zip(items or (), outputs or (), strict=False)]

    async def forked_rows(self, fork: TaskSpec) -> list[Row]:
        """The last attempt of each."""
        began = self._outputs[self.plan.step_of(fork.ref)].task
        return list(
            {
                row.call.ref: row for row in await self.rows(self.plan.step_of(fork.ref, "item"), began)
            }.values()
        )

    async def variables(self) -> Json:
        variables = dict(self.plan.definition.variables)
        for task in self.tasks_run():
            if task.type == "SET_VARIABLE" and not self.has_failed(task.ref):
                variables |= await self.output(task.ref)
        return variables

    def tasks_run(self) -> list[TaskSpec]:
        """In the order that they were last scheduled."""
        roles = (
            self.plan.roles.get(output.step)
            for output in sorted(self._outputs.values(), key=lambda one: one.task)
        )
        return [role.task for role in roles if role and role.kind == "task" and role.task]

    async def workflow_output(self) -> Json:
        if parameters := self.plan.definition.output_parameters:
            return dict(await self.resolve(parameters))
        tasks = self.tasks_run()
        return await self.output(tasks[-1].ref) if tasks else {}

    async def _lookup(self, keys: tuple[str, ...]) -> Any:
        name, field, inner = (*keys, None, None)[:3]
        assert name is not None
        if name == TASK_ID:
            return self.task_id
        if name == "workflow":
            return self._workflow() | (
                {"variables": await self.variables()} if field in (None, "variables") else {}
            )
        if task := self.plan.tasks.get(name):
            if task.type == "DO_WHILE" and field in ("output", "iteration"):
                output = await self.output(name, in_full=field == "output" and inner not in _OF_THE_TURN)
                return {"output": output, "iteration": output.get("iteration")}
            if field == "output" and self.has_run(name) and not self.has_failed(name):
                return {"output": await self.output(name)}
            return _as_root(await self.rows(self.plan.step_of(name)))
        return await self._find(name)

    async def _find(self, name: str) -> Json | None:
        """A task of one iteration, or of a dynamic fork."""
        plain = re.sub(r"__\d+$", "", name)
        forks = [task for task in self.tasks_run() if task.type == "FORK_JOIN_DYNAMIC"]
        steps = (
            [self.plan.step_of(plain)]
            if plain in self.plan.tasks
            else [self.plan.step_of(fork.ref, "item") for fork in forks]
        )
        return _as_root(
            [
                row
                for step in steps
                for row in await self.rows(step)
                if name in (row.call.ref, row.call.task.ref)
            ]
        )

    def _workflow(self) -> Json:
        start, definition = self.start, self.plan.definition
        return {
            "input": start.input,
            "output": {},
            "status": self.status,
            "workflowId": self.id,
            "parentWorkflowId": start.parent_workflow_id,
            "parentWorkflowTaskId": start.parent_workflow_task_id,
            "workflowType": definition.name,
            "version": definition.version,
            "correlationId": start.correlation_id,
            "reasonForIncompletion": self.reason or None,
            "schemaVersion": definition.schema_version,
        }


def _as_root(attempts: list[Row]) -> Json | None:
    if not attempts:
        return None
    shown = attempts[-1].shown()
    return shown | {"input": shown["inputData"], "output": shown["outputData"]}
