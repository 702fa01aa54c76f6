"""Workflow definitions and their tasks, as they are read."""

import re
from collections.abc import Container, Iterator
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from headrace.errors import InvalidArgument
from headrace_conductor import shapes
from headrace_conductor.shapes import Count, Json, Name, Shape
from headrace_conductor.task_defs import TaskDef, read_task_def

SWITCHES = ("SWITCH", "DECISION")
FORKS = ("FORK_JOIN", "FORK_JOIN_DYNAMIC")
WAITS = ("WAIT", "HUMAN")
LEAVES = (
    "SIMPLE", "DYNAMIC", "SUB_WORKFLOW", "START_WORKFLOW", *WAITS, "TERMINATE", "HTTP", "INLINE", "LAMBDA",
    "JSON_JQ_TRANSFORM", "EVENT", "NOOP",
)  # fmt: skip
"""The types that a dynamic fork can run."""
TYPES = (*LEAVES, *SWITCHES, *FORKS, "JOIN", "EXCLUSIVE_JOIN", "DO_WHILE", "SET_VARIABLE")

_DEEPEST = 32
_HOLDERS = {
    "decisionCases": SWITCHES,
    "defaultCase": SWITCHES,
    "forkTasks": ("FORK_JOIN",),
    "loopOver": ("DO_WHILE",),
}
_NESTED = (*_HOLDERS, "taskDefinition")


class TaskSpec(Shape):
    """One entry in a workflow's list of tasks."""

    name: Name
    ref: Name = field(name="taskReferenceName")
    type: str = "SIMPLE"
    input_parameters: Json = {}
    optional: bool = False
    permissive: bool = False
    async_complete: bool = False
    start_delay: Count = 0
    retry_count: Count | None = None
    task_definition: TaskDef | None = None
    evaluator_type: str = ""
    expression: str = ""
    case_value_param: str = ""
    case_expression: str = ""
    script_expression: str = ""
    decision_cases: dict[str, list["TaskSpec"]] = {}
    default_case: list["TaskSpec"] = []
    fork_tasks: list[list["TaskSpec"]] = []
    join_on: list[str] = []
    default_exclusive_join_task: list[str] = []
    dynamic_task_name_param: str = ""
    dynamic_fork_tasks_param: str = ""
    dynamic_fork_tasks_input_param_name: str = ""
    dynamic_fork_join_tasks_param: str = ""
    loop_condition: str = ""
    loop_over: list["TaskSpec"] = []
    items: str = ""
    sink: str = ""
    sub_workflow_param: Json = {}

    def __str__(self) -> str:
        return _label(self.name, self.ref)

    @property
    def branches(self) -> list[list["TaskSpec"]]:
        return [*self.decision_cases.values(), self.default_case, *self.fork_tasks, self.loop_over]

    @property
    def listed(self) -> object:
        """The items that a loop goes over, or an expression for them. None if it has only a condition."""
        inputs = self.input_parameters
        # An input that happens to be called items is no list to go over if a condition decides.
        return self.items or inputs.get("_items", None if self.condition else inputs.get("items"))

    @property
    def condition(self) -> str:
        # The Python SDK's ForEachTask gives items with a condition that is never true.
        is_for_each = "items" in self.input_parameters and f"{self.ref}.iteration < 0 " in self.loop_condition
        return "" if is_for_each else self.loop_condition

    @property
    def may_fail(self) -> bool:
        """Whether the workflow goes on after its failure. It cannot if nothing then says which way to go."""
        return (self.optional or self.permissive) and self.type not in (*SWITCHES, *FORKS)

    def alone(self) -> "TaskSpec":
        """Without the parts that can be large, and that a scheduled task is done with."""
        return replace(
            self, input_parameters={}, decision_cases={}, default_case=[], fork_tasks=[], loop_over=[],
            sub_workflow_param={}, task_definition=None,
        )  # fmt: skip


class WorkflowDef(Shape):
    name: Name
    tasks: list[TaskSpec]
    version: Count = 1
    schema_version: Literal[2] = 2
    output_parameters: Json = {}
    input_template: Json = {}
    variables: Json = {}
    timeout_seconds: Count = 0
    timeout_policy: Literal["ALERT_ONLY", "TIME_OUT_WF"] = "ALERT_ONLY"
    restartable: bool = True
    failure_workflow: str = ""
    failure_workflow_version: Count | None = None
    rate_limit_config: Json = {}

    @property
    def times_out(self) -> bool:
        return self.timeout_policy == "TIME_OUT_WF" and self.timeout_seconds > 0


def read_workflow(given: object) -> WorkflowDef:
    fields = shapes.without_nulls(given, "a workflow definition")
    what = f"workflow {fields.get('name', '')!r:.200}"
    shapes.refuse_set(fields, what, "workflowStatusListenerSink", "cacheConfig", "maskedFields")
    shapes.refuse_schemas(fields, what)
    definition = shapes.read(WorkflowDef, fields | {"tasks": []}, what)
    definition.tasks, definition.version = (
        _read_tasks(fields.get("tasks", []), what, 1),
        definition.version or 1,
    )
    if not definition.tasks:
        raise InvalidArgument(f"{what} has no tasks; give at least one")
    return definition


def read_task(given: object, depth: int = 1) -> TaskSpec:
    fields = shapes.without_nulls(given, "a task")
    what = _label(fields.get("name", ""), fields.get("taskReferenceName", ""))
    if depth > _DEEPEST:
        raise InvalidArgument(
            f"{what} is nested more than {_DEEPEST} deep; move part of it to a sub-workflow"
        )
    shapes.refuse_set(fields, what, "cacheConfig", "onStateChange")
    task = shapes.read(TaskSpec, {key: fields[key] for key in fields if key not in _NESTED}, what)
    if task.type not in TYPES:
        raise InvalidArgument(
            f"{what} has the type {task.type!r:.200}, which Headrace does not support; "
            f"use one of {', '.join(sorted(TYPES))}"
        )
    if "taskDefinition" in fields:
        named = {"name": task.name} | shapes.without_nulls(
            fields["taskDefinition"], f"the taskDefinition of {what}"
        )
        task.task_definition = read_task_def(named, f"the taskDefinition of {what}")
    if task.type in SWITCHES:
        cases = shapes.without_nulls(fields.get("decisionCases", {}), f"the decisionCases of {what}")
        task.decision_cases = {key: _read_tasks(tasks, what, depth + 1) for key, tasks in cases.items()}
        task.default_case = _read_tasks(fields.get("defaultCase", []), what, depth + 1)
    elif task.type == "FORK_JOIN":
        task.fork_tasks = [
            _read_tasks(tasks, what, depth + 1) for tasks in _list(fields.get("forkTasks", []), what)
        ]
    elif task.type == "DO_WHILE":
        task.loop_over = _read_tasks(fields.get("loopOver", []), what, depth + 1)
    for key, types in _HOLDERS.items():
        if fields.get(key) and task.type not in types:
            raise InvalidArgument(f"{what} has {key}, which a {task.type} task would not run; check its type")
    return task


def every_task(tasks: list[TaskSpec]) -> Iterator[TaskSpec]:
    """At any depth, in the order written."""
    for task in tasks:
        yield task
        for branch in task.branches:
            yield from every_task(branch)


def without_iterations(name: str, refs: Container[str]) -> str:
    """The reference name in a definition that a name such as send__2 stands for."""
    while name not in refs and (suffixed := re.fullmatch(r"(.+)__[0-9]+", name)):
        name = suffixed[1]
    return name


def _read_tasks(given: object, owner: str, depth: int) -> list[TaskSpec]:
    return [read_task(task, depth) for task in _list(given, owner)]


def _list(given: object, owner: str) -> list[object]:
    if not isinstance(given, list):
        raise InvalidArgument(f"{owner} has {given!r:.100} where a list of tasks belongs")
    return given


def _label(name: object, ref: object) -> str:
    return f"task {name!r:.200}" + (f" ({ref!r:.200})" if ref != name else "")
