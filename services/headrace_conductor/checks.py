"""What is refused at registration, so that nothing is accepted and then fails to mean what it says."""

from collections.abc import Awaitable, Callable, Collection, Iterator
from datetime import UTC, datetime
from typing import Any

from headrace.arrangement import case_text
from headrace.errors import InvalidArgument
from headrace_conductor import expressions, sandbox, waits
from headrace_conductor.calls import TASK_ID, source_of
from headrace_conductor.definitions import (
    FORKS,
    SWITCHES,
    TaskSpec,
    WorkflowDef,
    every_task,
    read_workflow,
    without_iterations,
)
from headrace_conductor.shapes import Json
from headrace_conductor.task_defs import TaskDef

JAVASCRIPT = ("javascript", "graaljs")
ENDINGS = ("COMPLETED", "FAILED", "TERMINATED")
_NEEDED = {
    "HTTP": ("http_request", "uri"),
    "INLINE": ("expression",),
    "LAMBDA": ("scriptExpression",),
    "JSON_JQ_TRANSFORM": ("queryExpression",),
    "START_WORKFLOW": ("startWorkflow",),
}


def check_workflow(definition: WorkflowDef) -> None:
    refs: set[str] = set()
    tasks = list(every_task(definition.tasks))
    for task in tasks:
        if task.ref in refs or task.ref == "workflow":
            raise InvalidArgument(f"the reference name of {task} is taken; give each task its own")
        refs.add(task.ref)
    # The tasks of a dynamic fork are named only as it runs.
    known = None if any(task.type == "FORK_JOIN_DYNAMIC" for task in tasks) else refs
    for task in tasks:
        check_task(task)
        target = {key: value for key, value in task.sub_workflow_param.items() if key != "workflowDefinition"}
        _check_expressions([task.input_parameters, task.sink, task.items, target], str(task), known, refs)
        if task.task_definition:
            check_template(task.task_definition)
    _check_expressions([definition.output_parameters], "outputParameters", known, refs)
    _check_expressions([definition.failure_workflow], "failureWorkflow", known, refs)
    _check_order(definition.tasks, set(), refs)


def check_template(definition: TaskDef) -> None:
    """Any workflow may use it, so its reference names cannot be checked."""
    _check_expressions(
        [definition.input_template], f"the inputTemplate of task {definition.name!r}", None, set()
    )


def definitions_in(definition: WorkflowDef) -> Iterator[object]:
    """Those that its tasks hold, and that are known without running anything."""
    for task in every_task(definition.tasks):
        child = task.sub_workflow_param.get("workflowDefinition")
        if child and not (isinstance(child, str) and "${" in child):
            yield child
        # Unlike a sub-workflow's, this one is an input, so its expressions are resolved first.
        started = definition_to_start(task.input_parameters) if task.type == "START_WORKFLOW" else None
        if started and "${" not in str(started):
            yield started


def definition_to_start(inputs: Json) -> object:
    request = inputs.get("startWorkflow")
    return request.get("workflowDef") if isinstance(request, dict) else None


async def check_inputs(definition: WorkflowDef, task_def: Callable[[str], Awaitable[TaskDef | None]]) -> None:
    """Apart from the other checks, since a registered task definition's template may supply an input."""
    for task in every_task(definition.tasks):
        needed = _NEEDED.get(task.type, ())
        if needed and not task.script_expression and not any(map(task.input_parameters.get, needed)):
            found = task.task_definition or await task_def(task.name)
            if not (found and any(map(found.input_template.get, needed))):
                raise InvalidArgument(
                    f"in workflow {definition.name!r}, {task} needs the input {' or '.join(needed)}; give it"
                )
    for inner in definitions_in(definition):
        await check_inputs(read_workflow(inner), task_def)


def check_task(task: TaskSpec) -> None:
    if problem := _problem(task):
        raise InvalidArgument(f"{task} {problem}")
    if task.type == "JSON_JQ_TRANSFORM":
        sandbox.require("jq", str(task))
    elif (
        task.type in ("INLINE", "LAMBDA")
        or (task.type == "DO_WHILE" and task.condition)
        or (task.type in SWITCHES and not parameter_of(task))
    ):
        sandbox.require("javascript", str(task))


def parameter_of(switch: TaskSpec) -> str | None:
    """The input that chooses a case, unless a script does."""
    if switch.type == "DECISION":
        return None if switch.case_expression else switch.case_value_param
    return switch.expression if switch.evaluator_type == "value-param" else None


def _problem(task: TaskSpec) -> str | None:
    inputs = task.input_parameters
    if task.async_complete and task.type not in ("HTTP", "EVENT", "WAIT", "HUMAN", "SIMPLE", "DYNAMIC"):
        return f"sets asyncComplete, which a {task.type} task does not support; leave it out"
    match task.type:
        case "SWITCH" if task.evaluator_type not in ("value-param", *JAVASCRIPT):
            return (
                f"has the evaluatorType {task.evaluator_type!r:.100}; use value-param, javascript or graaljs"
            )
        case "SWITCH" if not task.expression:
            return "has no expression; give one"
        case "DECISION" if not (task.case_value_param or task.case_expression):
            return "has neither caseValueParam nor caseExpression; give one"
        case "SWITCH" | "DECISION" if not (task.decision_cases or task.default_case):
            return "has no decisionCases; give at least one"
        case "SWITCH" | "DECISION" if not all(map(case_text, task.decision_cases)):
            return f"has the case {max(task.decision_cases, key=len)!r:.100}, which is too long; shorten it"
        case "FORK_JOIN" if not (task.fork_tasks and all(task.fork_tasks)):
            return "has no forkTasks, or an empty branch; give each branch a task"
        case "JOIN" if task.expression:
            return "has a join script, which Headrace does not support; use joinOn"
        case "FORK_JOIN_DYNAMIC" if not (
            task.dynamic_fork_tasks_param or task.dynamic_fork_join_tasks_param or "forkTaskInputs" in inputs
        ):
            return "has neither dynamicForkTasksParam nor the input forkTaskInputs; give one"
        case "DO_WHILE" if not (task.loop_over and (task.condition or task.listed is not None)):
            return "needs loopOver, and loopCondition or items"
        case "DO_WHILE" if task.evaluator_type not in ("", "value-param", *JAVASCRIPT):
            return f"has the evaluatorType {task.evaluator_type!r:.100}; write its condition in javascript"
        case "DYNAMIC" if not task.dynamic_task_name_param:
            return "has no dynamicTaskNameParam; name the input that holds the task's name"
        case "SUB_WORKFLOW" if not (
            task.sub_workflow_param.get("name") or task.sub_workflow_param.get("workflowDefinition")
        ):
            return "has no subWorkflowParam with a name or a workflowDefinition; give one"
        case "SUB_WORKFLOW" if task.sub_workflow_param.get("idempotencyKey"):
            return "sets idempotencyKey, which a sub-workflow does not support; use START_WORKFLOW"
        case "TERMINATE" if _is_not(inputs.get("terminationStatus"), ENDINGS):
            return f"needs the input terminationStatus, as one of {', '.join(ENDINGS)}"
        case "TERMINATE" if task.optional or task.permissive:
            return "ends the workflow, so it cannot be optional or permissive"
        case "INLINE" if _is_not(inputs.get("evaluatorType") or "javascript", (*JAVASCRIPT, "value-param")):
            return f"has the evaluatorType {inputs['evaluatorType']!r:.100}; use javascript, graaljs or value-param"
        case "EVENT" if not task.sink or ("${" not in task.sink and source_of(task.sink, "", "") is None):
            return f"has the sink {task.sink!r:.200}; use conductor, conductor:NAME or headrace:SOURCE"
        case "WAIT":
            return _problem_of_wait(inputs)
    return None


def _problem_of_wait(inputs: dict[str, Any]) -> str | None:
    # With expressions, both may be given if one comes to nothing.
    try:
        waits.due_of({key: one for key, one in inputs.items() if "${" not in str(one)}, datetime.now(UTC))
    except InvalidArgument as error:
        return f"cannot run: {error}"
    return None


def _is_not(value: Any, choices: Collection[str]) -> bool:
    return not isinstance(value, str) or (value not in choices and "${" not in value)


def _check_expressions(templates: list[Any], owner: str, known: set[str] | None, refs: set[str]) -> None:
    try:
        for keys, _, _ in expressions.paths_in(templates):
            if keys[:2] in (("workflow", "env"), ("workflow", "secrets")):
                raise InvalidArgument(
                    f"Headrace has no workflow.{keys[1]}; pass the value as input, or keep it in the worker"
                )
            is_known = keys[0] in ("workflow", TASK_ID) or without_iterations(keys[0], refs) in refs
            if not is_known and (known is not None or len(keys) == 1):
                raise InvalidArgument(
                    f"no task has the reference name {keys[0]!r:.200}; write $${{ for a plain ${{"
                )
    except InvalidArgument as error:
        raise InvalidArgument(f"an expression in {owner} is wrong: {error}") from None


def _check_order(tasks: list[TaskSpec], earlier: set[str], refs: set[str]) -> None:
    """A fork needs its join, and a join can wait only for what comes before it."""
    earlier = set(earlier)
    for task, following in zip(tasks, [*tasks[1:], None], strict=False):
        if task.type in FORKS and (following is None or following.type != "JOIN"):
            raise InvalidArgument(f"{task} is a fork, so a JOIN must follow it; add one")
        if task.type in ("JOIN", "EXCLUSIVE_JOIN") and (
            others := [
                ref for ref in (*task.join_on, *task.default_exclusive_join_task) if ref not in earlier
            ]
        ):
            where = "in another branch, or later" if others[0] in refs else "no task of this workflow"
            raise InvalidArgument(
                f"{task} joins on {others[0]!r:.200}, which is {where}; name tasks that come before it"
            )
        earlier.add(task.ref)
        for branch in filter(None, task.branches):
            _check_order(branch, earlier, refs)
        earlier.update(inner.ref for inner in every_task([task]))
