"""The steps that begin and end each iteration of a DO_WHILE."""

import re
from typing import Any

from headrace.errors import InvalidArgument
from headrace.v1 import workers_pb2 as pb
from headrace_conductor import calls, forks
from headrace_conductor.calls import Outcome
from headrace_conductor.definitions import TaskSpec, every_task
from headrace_conductor.sandbox import Sandbox, ScriptFailed
from headrace_conductor.scenes import Scene
from headrace_conductor.shapes import Json


async def items_of(loop: TaskSpec, scene: Scene) -> list[Any] | None:
    if loop.listed is None:
        return None
    items = await scene.resolve(loop.listed)
    if not isinstance(items, list | None):
        raise InvalidArgument(f"the items of {loop} must be a list, and are {items!r:.100}")
    return items or []


async def begin_turn(loop: TaskSpec, scene: Scene, index: int) -> Json:
    items = await items_of(loop, scene)
    return {"iteration": index + 1} | (
        {"loopItem": items[index], "loopIndex": index} if items and index < len(items) else {}
    )


async def end_turn(loop: TaskSpec, scene: Scene, step: pb.Task, sandbox: Sandbox) -> pb.Report:
    # The next iteration's outputs would hide these failures.
    body = [task for task in every_task(loop.loop_over) if scene.has_just_run(task.ref)]
    if reason := await forks.permitted_among(body, scene):
        return calls.failure_report(step.token, Outcome(True, "FAILED", reason), terminal=True)
    try:
        is_over = await _is_over(loop, scene, step.iteration, sandbox)
    except InvalidArgument as error:
        # If the loop is optional, this output ends it.
        outcome = Outcome(True, "FAILED_WITH_TERMINAL_ERROR", str(error))
        return calls.failure_report(step.token, outcome, terminal=True)
    return pb.Report(token=step.token, output=calls.encode(is_over))


async def _is_over(loop: TaskSpec, scene: Scene, index: int, sandbox: Sandbox) -> bool:
    items, script = await items_of(loop, scene), loop.condition
    if items is not None and index + 1 >= len(items):
        return True
    if not script:
        return False
    seen = await scene.resolve(loop.input_parameters)
    seen |= {
        task.ref: await scene.output(task.ref)
        for task in every_task(loop.loop_over)
        if scene.has_run(task.ref)
    }
    # Reading every iteration each time would make a long loop slow, and few conditions look at them.
    looks_back = re.search(
        rf"""(?<!\w){re.escape(loop.ref)}(?!\w|(?:['"]\])?\s*(?:\.|\[\s*['"])(?:iteration|loopI))""", script
    )
    seen[loop.ref] = await scene.output(loop.ref, in_full=bool(looks_back))
    try:
        verdict = await sandbox.run("javascript", script, seen)
    except ScriptFailed as error:
        raise InvalidArgument(f"the loopCondition of {loop} failed: {error}") from None
    return not (isinstance(verdict, int | float) and verdict > 0)
