"""What an expression can see at one point of a workflow. Whatever is large or seldom needed is read on demand."""

from collections.abc import Iterable
from typing import Any

from headrace import wire
from headrace.v1.executions_pb2 import Output, TaskRecord
from headrace_conductor import calls, expressions, rows
from headrace_conductor.calls import TASK_ID, Start
from headrace_conductor.core import Core
from headrace_conductor.definitions import TaskSpec, without_iterations
from headrace_conductor.plans import Plan
from headrace_conductor.recall import Recall
from headrace_conductor.rows import Row
from headrace_conductor.shapes import Json

_OF_THE_TURN = ("iteration", "loopItem", "loopIndex")
_COUNTS_SIZE = 64 << 10


class Scene:
    def __init__(
        self,
        core: Core,
        plan: Plan,
        id: str,
        start: Start,
        outputs: Iterable[Output],
        task_id: str = "",
        at: TaskSpec | None = None,
        recall: Recall | None = None,
    ) -> None:
        """With `at`, the outputs are those given to a step of that task. Without, they are all there are."""
        self._core, self.plan, self.id, self.start, self.task_id = core, plan, id, start, task_id
        self._at, self._recall = at, recall or Recall()
        self._outputs = {output.step: output for output in outputs}
        self._stored: dict[int, Any] = {}
        self._looked_at: set[str] = set()
        self.status, self.reason = "RUNNING", ""

    async def resolve(self, template: Any) -> Any:
        return await expressions.resolve(template, self._lookup)

    async def look_across(self, refs: Iterable[str]) -> None:
        """Catch up with those of these tasks that are in other branches. A step is given only its own."""
        for ref in refs:
            if self._at and ref not in self._looked_at and self.plan.are_apart(self._at.ref, ref):
                self._looked_at.add(ref)
                for kind in ("task", "turn", "test"):
                    if step := self.plan.steps.get((ref, kind)):
                        records = await self._core.records(self.id, step, self._number(step))
                        self._outputs |= {output.step: output for output in outputs_in(records)}

    def has_run(self, ref: str) -> bool:
        return self.plan.step_of(ref) in self._outputs

    def has_just_run(self, ref: str) -> bool:
        """If it is in a loop, then in the latest iteration."""
        turns = (self._number(self.plan.step_of(loop.ref, "turn")) for loop in self.plan.loops_around(ref))
        return self._number(self.plan.step_of(ref)) > max(turns, default=0)

    def has_failed(self, ref: str) -> bool:
        """It is optional or permissive, and the workflow went on without it."""
        outputs = (self._outputs.get(self.plan.steps.get((ref, kind), "")) for kind in ("task", "test"))
        return any(output and output.HasField("error") for output in outputs)

    async def stored(self, step: str) -> Any:
        """A step's own output, or None if it has not run."""
        if (output := self._outputs.get(step)) is None:
            return None

        async def read() -> Any:
            return calls.decode(await self._core.input(self.id, output.task))

        if not output.HasField("data"):
            return await self._recall.get((self.id, output.task), output.size, read)
        if output.task not in self._stored:
            self._stored[output.task] = calls.decode(output.data)
        return self._stored[output.task]

    async def outer_iterations(self) -> list[int]:
        loops = self.plan.loops_around(self._at.ref)[:-1] if self._at else []
        return [(await self.stored(self.plan.step_of(loop.ref, "turn")))["iteration"] for loop in loops]

    async def output(self, ref: str, in_full: bool = True) -> Json:
        """Only a loop's has a short form, which leaves out the earlier iterations."""
        task, step = self.plan.tasks[ref], self.plan.step_of(ref)
        if task.type != "DO_WHILE":
            return rows.output_of(task, await self.stored(step))
        if step not in self._outputs:
            return {}
        began, turn_step = self._number(step), self.plan.step_of(ref, "turn")
        # A turn from before it began belongs to an earlier iteration of a loop around it.
        is_its_own = self._number(turn_step) > began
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

    async def attempts_before(self, step: str, number: int, ref: str) -> int:
        """Those that failed before the task of this number. A fork's tasks are retried together, and share a read."""

        async def read() -> tuple[int, dict[str, int]]:
            records = await self._core.records(self.id, step)
            return records[-1].number if records else 0, {
                row.call.ref: 0 if row.status in rows.SUCCESSFUL else row.retry_count + 1
                for row in rows.rows_of(self.id, records)
            }

        known = 0
        while True:
            # A read from before this task was made is out of date, and names the one that follows it.
            last, attempts = await self._recall.get((self.id, step, "after", known), _COUNTS_SIZE, read)
            if last >= number or last <= known:
                return attempts.get(ref, 0)
            known = last

    async def forked(self, fork: TaskSpec) -> list[tuple[Json, Json]]:
        """Each task of a dynamic fork that is over, as its item and its output."""
        items, outputs = [await self.stored(self.plan.step_of(fork.ref, kind)) for kind in ("task", "item")]
        return [(item, output or {}) for item, output in zip(items or (), outputs or (), strict=False)]

    async def forked_rows(self, fork: TaskSpec) -> list[Row]:
        """The last attempt of each."""
        began = self._number(self.plan.step_of(fork.ref))
        return list(
            {
                row.call.ref: row for row in await self.rows(self.plan.step_of(fork.ref, "item"), began)
            }.values()
        )

    async def variables(self) -> Json:
        variables = dict(self.plan.definition.variables)
        await self.look_across(self.plan.setters)
        for ref in sorted(self.plan.setters, key=lambda ref: self._number(self.plan.step_of(ref))):
            if not self.has_failed(ref):
                variables |= await self.output(ref)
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

    def _number(self, step: str) -> int:
        """That of the task that gave a step's output, or 0."""
        return self._outputs[step].task if step in self._outputs else 0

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
            await self.look_across([name])
            if task.type == "DO_WHILE" and field in ("output", "iteration") and self.has_run(name):
                output = await self.output(name, in_full=field == "output" and inner not in _OF_THE_TURN)
                return {"output": output, "iteration": output.get("iteration")}
            if field == "output" and self.has_run(name) and not self.has_failed(name):
                return {"output": await self.output(name)}
            step = self.plan.step_of(name)
            return _as_root(await self.rows(step, max(self._number(step) - 1, 0)))
        return await self._find(name)

    async def _find(self, name: str) -> Json | None:
        """A task of one iteration, or of a dynamic fork."""
        plain = without_iterations(name, self.plan.tasks)
        forks = [task for task in self.plan.tasks.values() if task.type == "FORK_JOIN_DYNAMIC"]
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


def outputs_in(records: Iterable[TaskRecord]) -> Iterable[Output]:
    """The latest of each step comes last."""
    for record in records:
        [status] = wire.TASK_STATUSES.words([record.status])
        if status in rows.SUCCESSFUL and record.output and not record.item:
            error = record.error if record.HasField("error") else None
            yield Output(step=record.step, task=record.number, data=record.output, error=error)


def _as_root(attempts: list[Row]) -> Json | None:
    if not attempts:
        return None
    shown = attempts[-1].shown()
    return shown | {"input": shown["inputData"], "output": shown["outputData"]}
