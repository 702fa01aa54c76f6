"""The tasks of a dynamic fork, and what joins give."""

from itertools import takewhile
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
    if isinstance(inputs.get("forkTaskInputs"), list) or not (
        fork.dynamic_fork_tasks_param or fork.dynamic_fork_join_tasks_param
    ):
        pairs = _from_inputs(fork, "_" if _is_first(fork, scene) else f"_{fork.ref}_", inputs)
    elif fork.dynamic_fork_tasks_param:
        given = shapes.without_nulls(
            inputs.get(fork.dynamic_fork_tasks_input_param_name) or {}, "the forked tasks' inputs"
        )
        tasks = [
            shapes.without_nulls(task, "a forked task")
            for task in _list(inputs, fork.dynamic_fork_tasks_param)
        ]
        pairs = [(task, given.get(str(task.get("taskReferenceName")), {})) for task in tasks]
    else:
        listed = shapes.without_nulls(
            inputs.get(fork.dynamic_fork_join_tasks_param), fork.dynamic_fork_join_tasks_param
        )
        pairs = [
            _from_old_form(shapes.without_nulls(task, "a forked task"))
            for task in _list(listed, "dynamicTasks")
        ]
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
        ran = await _just_run(task.join_on, scene)
        outputs = {ref: {} for ref in task.join_on} | {ref: await scene.output(ref) for ref in ran}
        failed = [scene.plan.tasks[ref] for ref in ran if scene.has_failed(ref)]
    output = {ref: one for ref, one in outputs.items() if one}
    if reason := permitted_failures(failed):
        return list(outputs), Outcome(output, "FAILED", reason)
    return list(outputs), Outcome(output, "COMPLETED_WITH_ERRORS" if failed else "COMPLETED")


async def exclusive_join(task: TaskSpec, scene: Scene) -> Outcome:
    ran = await _just_run([*task.join_on, *task.default_exclusive_join_task], scene)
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


async def permitted_among(tasks: list[TaskSpec], scene: Scene) -> str:
    """The same for tasks that have run, and for those that they forked."""
    failed = [task for task in tasks if scene.has_failed(task.ref)]
    for task in tasks:
        failed += await failed_items(task, scene) if task.type == "FORK_JOIN_DYNAMIC" else []
    return permitted_failures(failed)


async def _just_run(refs: list[str], scene: Scene) -> list[str]:
    await scene.look_across(refs)
    return [ref for ref in refs if scene.has_just_run(ref)]


def _is_first(fork: TaskSpec, scene: Scene) -> bool:
    """Whether no other dynamic fork can have used the short reference names."""
    earlier = takewhile(lambda task: task is not fork, scene.plan.tasks.values())
    return not any(
        task.type == fork.type and (scene.has_run(task.ref) or scene.plan.are_apart(fork.ref, task.ref))
        for task in earlier
    )


def _from_inputs(fork: TaskSpec, prefix: str, inputs: Json) -> list[tuple[Json, Any]]:
    name = inputs.get("forkTaskName") or inputs.get("forkTaskType") or fork.ref
    task = {"name": name, "type": inputs.get("forkTaskType") or (name if name in LEAVES else "SIMPLE")}
    if workflow := inputs.get("forkTaskWorkflow"):
        target = {"name": workflow, "version": inputs.get("forkTaskWorkflowVersion")}
        task = {"name": workflow, "type": "SUB_WORKFLOW", "subWorkflowParam": target}
    task |= {"optional": fork.optional, "permissive": fork.permissive}
    return [
        (
            task | {"taskReferenceName": f"{prefix}{name}_{index}"},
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
