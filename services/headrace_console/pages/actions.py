"""Acting on one execution."""

import re

from aiohttp import web

from headrace import values, wire
from headrace.client import rpcs
from headrace.durations import parse_duration
from headrace.errors import InvalidArgument, InvalidState
from headrace.v1 import executions_pb2 as pb
from headrace.v1.actions_pb2 import Action, ActionKind
from headrace_console import words
from headrace_console.pages import tasks
from headrace_console.pages.execution import get, id_in
from headrace_console.rendering import url
from headrace_console.visits import ACTOR, Visit, redirect

_MOST_INPUTS = 5
_PLACE = re.compile(r"([^\[]*)((?:\[[0-9]{1,9}\])*)")


def kind_of(name: str) -> ActionKind:
    if name not in words.ACTIONS:
        raise InvalidArgument(f"{name!r:.200} is not an action; use one of {', '.join(words.ACTIONS)}")
    kind: ActionKind = wire.ACTIONS.number[name.upper()]
    return kind


def action_of(visit: Visit, name: str) -> Action:
    """From the fields of action_fields.html."""
    if not (place := _PLACE.fullmatch(visit.field("step"))):
        raise InvalidArgument("the step is not a name; give one such as ship, or ship[3] for one item")
    if data := visit.field("data").encode():
        # An answer cannot be taken back, so a slip of the keyboard must not become one.
        values.decode_strictly(data, "the data")
    expires_in = visit.field("expires_in")
    return Action(
        kind=kind_of(name),
        note=visit.field("note"),
        step=place[1],
        item=map(int, re.findall("[0-9]+", place[2])),
        data=data or None,
        expires_in=parse_duration(expires_in, "the expiry") if expires_in else None,
    )


async def ask(visit: Visit, problem: str | None = None) -> web.Response:
    name, execution = visit.path["action"], await get(visit)
    if kind_of(name) not in execution.actions:
        status = words.label(words.of("status", execution.status)).lower()
        raise InvalidState(problem or f"the execution is now {status}, and does not allow {name}")
    steps = _steps_for(name, execution)
    asking = _asking(execution, steps) if name == "resume" else []
    return visit.page(
        "action",
        400 if problem else 200,
        name=name,
        execution=execution,
        steps=steps,
        asking=[await tasks.get(visit, number) for number in asking[:_MOST_INPUTS]],
        problem=problem,
    )


async def apply(visit: Visit) -> web.Response:
    id, name = id_in(visit), visit.path["action"]
    try:
        request = pb.ApplyActionRequest(
            id=id, action=action_of(visit, name), actor=ACTOR, request_id=visit.field("request_id")
        )
        await visit.call(rpcs.APPLY_ACTION, request)
    except (InvalidArgument, InvalidState) as error:
        return await ask(visit, str(error))
    return redirect(url("executions", id, done=name))


def _asking(execution: pb.Execution, places: list[str]) -> list[int]:
    """The open, delegated tasks at these places. Their inputs say what is to be answered."""
    return [
        task.number
        for step in execution.steps
        for task in step.tasks
        if task.pool and not task.HasField("ended_at") and words.place(task.step, task.item) in places
    ]


def _steps_for(action: str, execution: pb.Execution) -> list[str]:
    """What the action may name, the likeliest first."""

    def waiting(*kinds: str) -> list[str]:
        waits = [wait for wait in execution.waiting_on if words.of("wait", wait.kind) in kinds]
        return [words.place(wait.step, wait.item) for wait in waits if wait.step]

    if action == "resume":
        return waiting("HOOK", "EVENT")
    if action == "restart":
        return [step.name for step in execution.steps if step.task_counts]
    unfinished = [step.name for step in execution.steps if words.of("step", step.status) != "SUCCEEDED"]
    stuck = [execution.failed_step, *waiting("HOOK", "EVENT", "WORKER", "LIMIT")]
    return [place for place in dict.fromkeys([*stuck, *unfinished]) if place]
