"""/workflow/test: a test run whose tasks are given their results by the request."""

import copy
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from headrace.errors import InvalidArgument, InvalidState
from headrace_conductor import blocks, rows, shapes, starts
from headrace_conductor.control import Control
from headrace_conductor.core import Core
from headrace_conductor.definitions import WAITS
from headrace_conductor.registry import Registry, checked
from headrace_conductor.rows import Row
from headrace_conductor.runs import Run, Runs
from headrace_conductor.shapes import Count, Json, Shape
from headrace_conductor.updates import ResultStatus, TaskResult, Updates

_NO_WORKERS = {"*": "headrace-test"}
_SECONDS = 30
# The types that a mock stands in for, besides workers' tasks. Operators always run.
_MOCKABLE = (*WAITS, "HTTP", "EVENT", "START_WORKFLOW", "SUB_WORKFLOW", "JSON_JQ_TRANSFORM", "LAMBDA")


class Mock(Shape):
    status: ResultStatus = "COMPLETED"
    output: Json = {}
    execution_time: Count = 0
    queue_wait_time: Count = 0


_PRIVATE_NAMES = {f"_{field.name}": field.encode_name for field in msgspec.structs.fields(Mock)}


class Mocks:
    """Those of one workflow, and of its sub-workflows."""

    def __init__(self, given: object) -> None:
        fields = shapes.without_nulls(given, "the test request")
        outputs, inner = (
            shapes.without_nulls(fields.get(name, {}), name)
            for name in ("taskRefToMockOutput", "subWorkflowTestRequest")
        )
        self.unused = {ref: _read_mocks(ref, listed) for ref, listed in outputs.items()}
        self.inner = {ref: Mocks(request) for ref, request in inner.items()}
        self.definition = fields.get("workflowDef")
        self.types: dict[str, str] = {}
        """Of the system tasks that became workers' tasks."""

    def cover(self, ref: str) -> bool:
        return any(ref in (key, key.rpartition("__")[0]) for key in self.unused)

    def take(self, row: Row) -> Mock | None:
        left = self.unused.get(row.call.ref) or self.unused.get(row.call.task.ref)
        return left.pop(0) if left else None


class Trial:
    def __init__(
        self, core: Core, registry: Registry, runs: Runs, updates: Updates, control: Control
    ) -> None:
        self._core, self._registry, self._runs = core, registry, runs
        self._updates, self._control = updates, control

    async def run(self, given: Json) -> Json:
        """Shows the workflow as it stands when it has ended, or when it needs a result that no mock gives."""
        request, mocks = starts.read_start(given), Mocks(given)
        definition = request.workflow_def or await self._registry.workflow(request.name, request.version)
        request.workflow_def = await self._disarmed(definition, mocks)
        request.task_to_domain, request.idempotency_key = _NO_WORKERS, ""
        id = await starts.start(self._core, self._registry, request, test=True)
        try:
            shown = await (await self._play(id, mocks)).shown(with_tasks=True)
        finally:
            with suppress(InvalidState):
                await self._control.cancel(id, "the test is over")
        for task in shown["tasks"]:
            if type := mocks.types.get(task["workflowTask"]["taskReferenceName"]):
                task["taskType"] = task["workflowTask"]["type"] = type
        return shown

    async def _disarmed(self, given: object, mocks: Mocks) -> Json:
        """Mocked system tasks become workers' tasks, so that they do nothing until they are given a result."""
        definition = copy.deepcopy(checked(given).given)
        definition.pop("failureWorkflow", None)
        for task in _tasks_in(definition["tasks"]):
            ref, type, child = task["taskReferenceName"], task.get("type"), task.get("subWorkflowParam") or {}
            child.pop("taskToDomain", None)
            if type == "SUB_WORKFLOW" and (inner := mocks.inner.get(ref)):
                target = shapes.read(starts.StartRequest, child, f"the subWorkflowParam of {ref!r}")
                own = inner.definition or child.get("workflowDefinition")
                child["workflowDefinition"] = await self._disarmed(
                    own or await self._registry.workflow(target.name, target.version), inner
                )
            elif type in _MOCKABLE and mocks.cover(ref):
                mocks.types[ref], task["type"] = type, "SIMPLE"
                task.pop("subWorkflowParam", None)
                if not (task.get("taskDefinition") or await self._registry.task_def(task["name"])):
                    task["retryCount"] = task.get("retryCount") or 0
        return definition

    async def _play(self, id: str, root: Mocks) -> Run:
        deadline, by_workflow = time.monotonic() + _SECONDS, {id: root}
        while True:
            family, has_moved = await blocks.family_of(self._runs, id), False
            if family[0].ended or time.monotonic() > deadline:
                return family[0]
            for run in family:
                has_moved |= await self._give_results(run, by_workflow)
            if not has_moved:
                if all(map(_is_stuck, family)):
                    return family[0]
                await blocks.any_change(self._runs, family, deadline)

    async def _give_results(self, run: Run, by_workflow: dict[str, Mocks]) -> bool:
        mocks, gave = by_workflow.get(run.id) or Mocks({}), False
        for row in run.rows:
            if row.record.child_id and (inner := mocks.inner.get(row.call.task.ref)):
                by_workflow[row.record.child_id] = inner
            if row.status in rows.OPEN and row.call.is_polled and (mock := mocks.take(row)):
                _refuse_timeouts(row, mock)
                await self._updates.apply(TaskResult(row.id, mock.status, output_data=mock.output))
                gave = True
        return gave


def _is_stuck(run: Run) -> bool:
    """Nothing of its own will move it."""
    leaves = [
        row for row in run.rows if row.status in rows.OPEN and row.call.task.type not in ("JOIN", "DO_WHILE")
    ]
    return bool(leaves) and all(
        row.call.is_polled or row.call.task.type in WAITS or row.record.child_id for row in leaves
    )


def _refuse_timeouts(row: Row, mock: Mock) -> None:
    """A test run keeps real time, so it must not pass where Conductor would time the task out."""
    if (definition := row.call.definition) and any(
        0 < 1000 * limit < spent
        for limit, spent in (
            (definition.timeout_seconds, mock.execution_time),
            (definition.poll_timeout_seconds, mock.queue_wait_time),
        )
    ):
        raise InvalidArgument(f"a mock cannot time out {row.call.task}; give it the status FAILED instead")


def _read_mocks(ref: str, given: object) -> list[Mock]:
    if not isinstance(given, list):
        raise InvalidArgument(f"the mocks of {ref!r:.200} must be a list, and are {given!r:.100}")
    return [_read_mock(one, f"a mock of {ref!r:.200}") for one in given]


def _read_mock(given: object, what: str) -> Mock:
    """The Python SDK's TaskMock goes out under its private names, with a property's text for what was not set."""
    fields = {
        _PRIVATE_NAMES.get(key, key): value
        for key, value in shapes.without_nulls(given, what).items()
        if not (isinstance(value, str) and value.startswith("<property object"))
    }
    return shapes.read(Mock, fields, what)


def _tasks_in(tasks: list[Any]) -> Iterator[Json]:
    """Of a definition that is known to be valid."""
    for task in tasks:
        yield task
        cases = (task.get("decisionCases") or {}).values()
        for branch in (*cases, task.get("defaultCase"), *(task.get("forkTasks") or ()), task.get("loopOver")):
            yield from _tasks_in(branch or [])
