"""The steps that begin and end each iteration of a DO_WHILE."""

import re
from typing import Any

from headrace.errors import InvalidArgument
from headrace_conductor.definitions import TaskSpec, every_task
from headrace_conductor.sandbox import Sandbox, ScriptFailed
from headrace_conductor.scenes import Scene
from headrace_conductor.shapes import Json


async def items_of(loop: TaskSpec, scene: Scene) -> list[Any] | None:
    if not loop.loops_over_items:
        return None
    inputs = loop.input_parameters
    items = await scene.resolve(loop.items or inputs.get("_items", inputs.get("items")))
    if not isinstance(items, list | None):
        raise InvalidArgument(f"the items of {loop} must be a list, and are {items!r:.100}")
    return items or []


async def begin_turn(loop: TaskSpec, scene: Scene, index: int) -> Json:
    items = await items_of(loop, scene)
    return {"iteration": index + 1} | (
        {"loopItem": items[index], "loopIndex": index} if items and index < len(items) else {}
    )


async def is_over(loop: TaskSpec, scene: Scene, index: int, sandbox: Sandbox) -> bool:
    items, script = await items_of(loop, scene), loop.loop_condition
    if items is not None and index + 1 >= len(items):
        return True
    # The Python SDK's ForEachTask gives items with a condition that is never true.
    if not script or (
        items is not None and "items" in loop.input_parameters and f"{loop.ref}.iteration < 0 " in script
    ):
        return False
    seen = await scene.resolve(loop.input_parameters)
    seen |= {
        task.ref: await scene.output(task.ref)
        for task in every_task(loop.loop_over)
        if scene.has_run(task.ref)
    }
    # Reading every iteration each time would make a long loop slow, and few conditions look at them.
    looks_back = re.search(
        rf"""{re.escape(loop.ref)}(?!(?:['"]\])?\s*(?:\.|\[\s*['"])(?:iteration|loopI))""", script
    )
    seen[loop.ref] = await scene.output(loop.ref, in_full=bool(looks_back))
    try:
        verdict = await sandbox.run("javascript", script, seen)
    except ScriptFailed as error:
        raise InvalidArgument(f"the loopCondition of {loop} failed: {error}") from None
    return not (isinstance(verdict, int | float) and verdict > 0)
