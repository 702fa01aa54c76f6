"""Why a live execution is not moving."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from headrace.durations import spell
from headrace.statuses import WaitKind
from headrace_lifecycle import scopes, tickets
from headrace_lifecycle.progress import Halt
from headrace_lifecycle.standing import lost_at
from headrace_lifecycle.state import State, Task
from headrace_lifecycle.tree import Workflow

# Past this many items that wait in the same way at one step, the last entry stands for the rest.
_MOST_ALIKE = 20
_ALREADY_OUT = (WaitKind.REPORT, WaitKind.HOOK, WaitKind.CHILD, WaitKind.EVENT)


class Wait(Struct, frozen=True):
    kind: WaitKind
    step: str | None
    since: int
    until: int | None
    description: str
    item: tuple[int, ...] = ()
    pool: str | None = None


def waiting_on(workflow: Workflow, state: State) -> list[Wait]:
    if state.reason is not None:
        return []
    if state.blocked:
        waits = [Wait(WaitKind.LIMIT, None, state.since, None, _at_limit(workflow, state, None))]
    elif state.version is None:
        waits = [_before_start(state)]
    else:
        waits = [_of_task(workflow, state, task) for task in state.tasks.values()]
        waits = _summed_up(waits + [_of_halt(workflow, halt) for halt in state.halts])
    if (pause := state.pause) is None:
        return waits
    # Nothing else can move it but what is already out.
    out = {
        (task.step, scopes.item_of(workflow, task.at))
        for task in state.tasks.values()
        if task.queued_at is not None and not state.holds_back(task)
    }
    lifting = Wait(
        WaitKind.OPERATOR, None, pause.since, pause.expires_at, f"an unpause ({pause.actor} paused it)"
    )
    return [
        lifting,
        *(
            replace(wait, until=None)
            for wait in waits
            if wait.kind in _ALREADY_OUT or (wait.step, wait.item) in out
        ),
    ]


def _summed_up(waits: list[Wait]) -> list[Wait]:
    alike = defaultdict(list)
    for wait in waits:
        alike[wait.kind, wait.step].append(wait)
    for some in alike.values():
        if (more := len(some) - _MOST_ALIKE) > 0:
            last = some[_MOST_ALIKE - 1]
            some[_MOST_ALIKE - 1 :] = [
                replace(last, description=f"{last.description}, and the like for {more:,} more")
            ]
    return [wait for some in alike.values() for wait in some]


def _before_start(state: State) -> Wait:
    if state.held:
        return Wait(WaitKind.HOLD, None, state.since, None, "a release or a discard (its deployment was off)")
    if state.start_at is not None:
        return Wait(WaitKind.TIMER, None, state.since, state.start_at, "its start time")
    return Wait(WaitKind.WORKER, None, state.since, lost_at(state), "a worker that offers this workflow")


def _at_limit(workflow: Workflow, state: State, task: Task | None) -> str:
    held = state.tickets.get(task.number if task else tickets.OWN)
    whose = f"of step {scopes.label_of(workflow, task)}" if task else "of the workflow"
    limit = held and tickets.limit_of(held[-1].gate, (task.options(workflow) if task else workflow).limits)
    if not limit:
        return f"its turn under a limit {whose}"
    what = (
        f"rate limit of {limit.size:,} per {spell(limit.per)}"
        if limit.per
        else f"concurrency limit of {limit.size:,}"
    )
    whose = f"{whose}, shared as {limit.shared_as}" if limit.shared_as else whose
    key = state.keys.get(limit.key)
    group = f", for {limit.key} = {key}" if key else f", for events with no {limit.key}" if limit.key else ""
    return f"its turn under the {what} {whose}{group}"


def _of_halt(workflow: Workflow, halt: Halt) -> Wait:
    if halt.due_at is None:
        return Wait(WaitKind.TIMER, None, halt.since, None, "a scheduler to find what to undo next")
    step = workflow.names[workflow.nodes[halt.node].span[-1]]
    description = f"the end of the delay after step {step}"
    return Wait(WaitKind.TIMER, step, halt.since, halt.due_at, description, scopes.item_of(workflow, halt.at))


def _of_task(workflow: Workflow, state: State, task: Task) -> Wait:
    step = scopes.label_of(workflow, task)

    def wait(kind: WaitKind, since: int, until: int | None, description: str) -> Wait:
        return Wait(kind, task.step, since, until, description, scopes.item_of(workflow, task.at), task.pool)

    if (claim := task.claim) is not None:
        return wait(
            WaitKind.REPORT,
            claim.since,
            claim.timeout_at,
            f"worker {task.worker} to finish step {step}",
        )
    if (child := task.child) is not None:
        return wait(WaitKind.CHILD, child.since, child.timeout_at, f"child {child.id} to finish step {step}")
    if task.queued_at is not None:
        if task.blocked:
            return wait(
                WaitKind.LIMIT, task.queued_at, task.queue_timeout_at, _at_limit(workflow, state, task)
            )
        limits = (task.queue_timeout_at, state.test_ttl and task.queued_at + state.test_ttl)
        until = min(filter(None, limits), default=None)
        who = f"of pool {task.pool} to take" if task.pool else "that offers"
        return wait(WaitKind.WORKER, task.queued_at, until, f"a worker {who} step {step}")
    if (pause := task.suspension) is not None:
        if pause.source is not None:
            description = f"an event of {pause.source} with the key {pause.key}, for step {step}"
            return wait(WaitKind.EVENT, pause.since, pause.expires_at, description)
        return wait(
            WaitKind.HOOK, pause.since, pause.expires_at, f"a call to the resume or cancel URL of step {step}"
        )
    what = f"attempt {task.attempt} at" if task.started_at is None else f"rerun {task.reruns} of"
    return wait(WaitKind.TIMER, task.waits_since, task.due_at, f"the timer for {what} step {step}")
