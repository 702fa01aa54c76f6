"""The tasks of a dynamic fork, and what joins give."""

from typing import Any

from msgspec import to_builtins

from headrace.errors import InvalidArgument
from headrace_conductor import checks, rows, shapes
from headrace_conductor.calls import Outcome
from headrace_conductor.definitions import LEAVES, TaskSpec, read_task
from headrace_conductor.scenes import Scene
from headrace_conductor.shapes import Json


def items_of(fork: TaskSpec, inputs: Json, scene: Scene) -> list[Json]:
    """Each is a task, with an input that is data and so is not resolved."""
    if "forkTaskInputs" in inputs and any(
        inputs.get(f"forkTask{part}") for part in ("Name", "Type", "Workflow")
    ):
        is_first = not any(task.type == fork.type and task is not fork for task in scene.tasks_run())
        pairs = _from_inputs("_" if is_first else f"_{fork.ref}_", inputs)
    elif fork.dynamic_fork_tasks_param:
        given = shapes.without_nulls(
            inputs.get(fork.dynamic_fork_tasks_input_param_name) or {}, "the forked tasks' inputs"
        )
        tasks = [
            shapes.without_nulls(task, "a forked task")
            for task in _list(inputs, fork.dynamic_fork_tasks_param)
        ]
        pairs = [(task, given.get(str(task.get("taskReferenceName")), {})) for task in tasks]
    elif fork.dynamic_fork_join_tasks_param:
        listed = shapes.without_nulls(
            inputs.get(fork.dynamic_fork_join_tasks_param), fork.dynamic_fork_join_tasks_param
        )
        pairs = [
            _from_old_form(shapes.without_nulls(task, "a forked task"))
            for task in _list(listed, "dynamicTasks")
        ]
    else:
        raise InvalidArgument(
            "it has forkTaskInputs, and so needs forkTaskName, forkTaskType or forkTaskWorkflow"
        )
    items, refs = [], set(scene.plan.tasks)
    for fields, input in pairs:
        task = read_task(fields)
        if task.type not in LEAVES:
            raise InvalidArgument(
                f"{task} is a {task.type}, which cannot be forked dynamically; put it in a sub-workflow"
            )
        if task.ref in refs:
            raise InvalidArgument(f"the reference name of {task} is taken; give each task its own")
        refs.add(task.ref)
        if not isinstance(input, dict):
            raise InvalidArgument(f"the input of {task} must be a JSON object, and is {input!r:.100}")
        if task.type != "TERMINATE":
            checks.check_task(task)
        items.append({"task": to_builtins(task), "input": input})
    return items


async def join(task: TaskSpec, scene: Scene) -> tuple[list[str], Outcome]:
    """The tasks that it joined on, and its outcome. One that failed and was required has ended the workflow."""
    fork = scene.plan.fork_of(task)
    if fork is not None and fork.type == "FORK_JOIN_DYNAMIC":
        outputs = {item["task"]["taskReferenceName"]: output for item, output in await scene.forked(fork)}
        failed = await failed_items(fork, scene)
    else:
        outputs = {ref: await scene.output(ref) for ref in task.join_on}
        failed = [scene.plan.tasks[ref] for ref in task.join_on if scene.has_failed(ref)]
    output = {ref: one for ref, one in outputs.items() if one}
    if reason := permitted_failures(failed):
        return list(outputs), Outcome(output, "FAILED", reason)
    return list(outputs), Outcome(output, "COMPLETED_WITH_ERRORS" if failed else "COMPLETED")


async def exclusive_join(task: TaskSpec, scene: Scene) -> Outcome:
    ran = [
        ref
        for ref in (*task.join_on, *task.default_exclusive_join_task)
        if ref in scene.plan.tasks and scene.has_run(ref)
    ]
    return Outcome(await scene.output(ran[0]) if ran else {})


async def failed_items(fork: TaskSpec, scene: Scene) -> list[TaskSpec]:
    if not any(
        item["task"].get("optional") or item["task"].get("permissive") for item, _ in await scene.forked(fork)
    ):
        return []
    return [
        row.call.task
        for row in await scene.forked_rows(fork)
        if row.status not in (*rows.OPEN, "COMPLETED", "SKIPPED")
    ]


PERMITTED = "permissive tasks failed: "


def permitted_failures(failed: list[TaskSpec]) -> str:
    """The reason to fail, if any of these tasks were let go on only for a while."""
    refs = [task.ref for task in failed if task.permissive and not task.optional]
    return PERMITTED + ", ".join(refs) if refs else ""


def _from_inputs(prefix: str, inputs: Json) -> list[tuple[Json, Any]]:
    if workflow := inputs.get("forkTaskWorkflow"):
        target = {"name": workflow, "version": inputs.get("forkTaskWorkflowVersion")}
        task = {"name": workflow, "type": "SUB_WORKFLOW", "subWorkflowParam": target}
    else:
        name = inputs.get("forkTaskName") or inputs["forkTaskType"]
        task = {"name": name, "type": inputs.get("forkTaskType") or (name if name in LEAVES else "SIMPLE")}
    return [
        (
            task | {"taskReferenceName": f"{prefix}{task['name']}_{index}"},
            (input if isinstance(input, dict) else {"input": input}) | {"__index": index},
        )
        for index, input in enumerate(_list(inputs, "forkTaskInputs"))
    ]


def _from_old_form(given: Json) -> tuple[Json, Any]:
    task = {
        "name": given.get("taskName"),
        "taskReferenceName": given.get("referenceName"),
        "type": given.get("type"),
    }
    if given.get("workflowName"):
        task["subWorkflowParam"] = {"name": given["workflowName"]}
    return task, given.get("input", {})


def _list(inputs: Json, name: str) -> list[Any]:
    if not isinstance(found := inputs.get(name), list):
        raise InvalidArgument(f"its input {name} must be a list, and is {found!r:.100}")
    return found
