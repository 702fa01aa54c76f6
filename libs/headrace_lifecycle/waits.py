"""Why a live execution is not moving."""

from msgspec import Struct
from msgspec.structs import replace

from headrace.statuses import WaitKind
from headrace_lifecycle.standing import lost_at
from headrace_lifecycle.state import State, Task


class Wait(Struct, frozen=True):
    kind: WaitKind
    step: str | None
    since: int
    until: int | None
    description: str


def waiting_on(state: State) -> list[Wait]:
    if state.reason is not None:
        return []
    if state.version is None:
        waits = [_before_start(state)]
    else:
        waits = [_of_task(task, state.test_ttl) for task in state.tasks.values()]
    for step, delay in state.delays.items():
        waits.append(
            Wait(WaitKind.TIMER, step, delay.since, delay.due_at, f"the end of the delay after step {step}")
        )
    if (pause := state.pause) is None:
        return waits
    # Nothing else can move it but what is already out: a report, or a call to a hook.
    lifting = Wait(
        WaitKind.OPERATOR, None, pause.since, pause.expires_at, f"an unpause ({pause.actor} paused it)"
    )
    return [
        lifting,
        *(replace(wait, until=None) for wait in waits if wait.kind in (WaitKind.REPORT, WaitKind.HOOK)),
    ]


def _before_start(state: State) -> Wait:
    if state.held:
        return Wait(WaitKind.HOLD, None, state.since, None, "a release or a discard (its deployment was off)")
    if state.start_at is not None:
        return Wait(WaitKind.TIMER, None, state.since, state.start_at, "its start time")
    return Wait(WaitKind.WORKER, None, state.since, lost_at(state), "a worker that offers this workflow")


def _of_task(task: Task, test_ttl: int | None) -> Wait:
    step = task.step
    if (claim := task.claim) is not None:
        return Wait(
            WaitKind.REPORT,
            step,
            claim.since,
            claim.timeout_at,
            f"worker {task.worker} to finish step {step}",
        )
    if task.queued_at is not None:
        limits = (task.queue_timeout_at, test_ttl and task.queued_at + test_ttl)
        until = min(filter(None, limits), default=None)
        return Wait(WaitKind.WORKER, step, task.queued_at, until, f"a worker that offers step {step}")
    if (suspension := task.suspension) is not None:
        description = f"a call to the resume or cancel URL of step {step}"
        return Wait(WaitKind.HOOK, step, suspension.since, suspension.expires_at, description)
    what = f"attempt {task.attempt} at" if task.started_at is None else f"rerun {task.reruns} of"
    return Wait(WaitKind.TIMER, step, task.waits_since, task.due_at, f"the timer for {what} step {step}")
