"""Why a live execution is not moving."""

from msgspec import Struct

from headrace.statuses import WaitKind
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
        return [Wait(WaitKind.WORKER, None, state.since, None, "a worker that offers this workflow")]
    return [_wait_of(task) for task in state.tasks.values()]


def _wait_of(task: Task) -> Wait:
    if task.claim is not None:
        description = f"worker {task.claim.worker} to finish step {task.step}"
        return Wait(WaitKind.REPORT, task.step, task.claim.since, None, description)
    if task.queued_at is not None:
        return Wait(
            WaitKind.WORKER, task.step, task.queued_at, None, f"a worker that offers step {task.step}"
        )
    description = f"the timer for attempt {task.attempt} at step {task.step}"
    return Wait(WaitKind.TIMER, task.step, task.scheduled_at, task.due_at, description)
