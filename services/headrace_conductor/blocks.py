"""Waiting until a workflow needs its caller, for the calls that start or signal one and then answer."""

import asyncio
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from headrace.errors import InvalidArgument
from headrace_conductor import rows
from headrace_conductor.definitions import WAITS
from headrace_conductor.rows import Row
from headrace_conductor.runs import Run, Runs, for_each
from headrace_conductor.shapes import Json

STRATEGIES = ("TARGET_WORKFLOW", "BLOCKING_WORKFLOW", "BLOCKING_TASK", "BLOCKING_TASK_INPUT")
_MOST_WATCHED = 100
_MAY_BLOCK = (*WAITS, "SUB_WORKFLOW", "FORK_JOIN_DYNAMIC")


class Block(NamedTuple):
    run: Run
    row: Row


async def family_of(runs: Runs, id: str) -> list[Run]:
    """A workflow, and then its open sub-workflows at any depth, the nearest first."""
    family = generation = [await runs.read(id)]
    while ids := [child for run in generation for child in run.open_children][: _MOST_WATCHED - len(family)]:
        generation = await for_each(ids, runs.read)
        family = family + generation
    return family


async def any_change(runs: Runs, family: list[Run], deadline: float) -> bool:
    waits = [asyncio.ensure_future(runs.changes(run.execution, deadline)) for run in family if not run.ended]
    try:
        done, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        return all(wait.result() for wait in done)
    finally:
        for wait in waits:
            wait.cancel()


def waiting_in(family: list[Run]) -> Iterator[Block]:
    """The open WAIT and HUMAN tasks."""
    for run in family:
        yield from (
            Block(run, row) for row in run.rows if row.call.task.type in WAITS and row.status in rows.OPEN
        )


async def answer(runs: Runs, id: str, refs: Collection[str], seconds: float, strategy: str) -> Json | None:
    """Once the workflow has ended, one of `refs` has, a task waits for someone, or the time is up."""
    deadline = time.monotonic() + seconds
    if not refs and not await _may_block(runs, id):
        await runs.ends(id, deadline)
    while True:
        family = await family_of(runs, id)
        block = _first_block(family, refs)
        if block or family[0].ended or time.monotonic() >= deadline:
            return await _shown(family[0], block, strategy)
        await any_change(runs, family, deadline)


def checked_strategy(given: str | None) -> str:
    if given and given not in STRATEGIES:
        raise InvalidArgument(f"returnStrategy is {given!r:.100}; use one of {', '.join(STRATEGIES)}")
    return given or STRATEGIES[0]


async def _may_block(runs: Runs, id: str) -> bool:
    return any(task.type in _MAY_BLOCK for task in (await runs.plan_by_id(id)).tasks.values())


def _first_block(family: list[Run], refs: Collection[str]) -> Block | None:
    reached = (
        Block(run, row)
        for run in family
        for row in run.rows
        if row.status not in rows.OPEN
        and not row.retried
        and (row.call.ref in refs or row.call.task.ref in refs)
    )
    return next((block for block in waiting_in(family) if block.row.call.due is None), next(reached, None))


async def _shown(target: Run, block: Block | None, strategy: str) -> Json | None:
    about = {"responseType": strategy, "targetWorkflowId": target.id, "targetWorkflowStatus": target.status}
    if strategy.endswith("WORKFLOW"):
        run = block.run if block and strategy == "BLOCKING_WORKFLOW" else target
        return await run.shown(with_tasks=True) | about
    if block is None:
        return None
    task = block.row.shown()
    renamed = {
        "workflowId": "workflowInstanceId",
        "input": "inputData",
        "output": "outputData",
        "priority": "workflowPriority",
        "createTime": "startTime",
    }
    return task | {new: task[old] for new, old in renamed.items()} | about
