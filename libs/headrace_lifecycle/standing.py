"""What follows from a state: its statuses, and the jobs and timers that must exist for it."""

from headrace.statuses import ExecutionStatus, Reason, StepStatus, TaskStatus, WorkflowStatus
from headrace_lifecycle.state import State, Task

START = ""
"""The step name in the job of an execution that has yet to start."""
NOBODY = ""
"""The worker name on a timer that is not a lease."""

_RUNNING, _WAITING = ExecutionStatus.RUNNING, ExecutionStatus.WAITING


def live_status(state: State) -> ExecutionStatus:
    """With several branches open, the first that applies of RUNNING, WAITING and WAITING_RERUN."""
    if state.version is None:
        return state.status
    status = ExecutionStatus.WAITING_RERUN
    for task in state.tasks.values():
        if task.claim is not None:
            return _RUNNING
        if task.queued_at is not None:
            status = _WAITING
    return status


def workflow_status(status: ExecutionStatus, reason: Reason | None) -> WorkflowStatus:
    match status:
        case ExecutionStatus.SUCCEEDED:
            return WorkflowStatus.COMPLETED
        case ExecutionStatus.FAILED if reason in (Reason.STEP_TIMED_OUT, Reason.TIMED_OUT):
            return WorkflowStatus.TIMED_OUT
        case ExecutionStatus.FAILED:
            return WorkflowStatus.FAILED
        case ExecutionStatus.CANCELLED:
            return WorkflowStatus.TERMINATED
        case ExecutionStatus.PAUSED:
            return WorkflowStatus.PAUSED
    return WorkflowStatus.RUNNING


def step_status(latest: Task | TaskStatus) -> StepStatus | None:
    """A step's status, from its latest task: the task if it is open, else how it closed."""
    if isinstance(latest, Task):
        if latest.status is TaskStatus.IN_PROGRESS:
            return StepStatus.RUNNING
        return StepStatus.WAITING_RERUN if latest.repeat else None
    if latest is TaskStatus.COMPLETED:
        return StepStatus.SUCCEEDED
    return None if latest in (TaskStatus.CANCELED, TaskStatus.SKIPPED) else StepStatus.FAILED


def jobs(state: State) -> list[tuple[str, int, int]]:
    """What is ready for a worker, as (step, queued at, task number)."""
    if state.version is None:
        return [(START, state.since, 0)] if state.status is _WAITING else []
    return [
        (task.step, task.queued_at, task.number)
        for task in state.tasks.values()
        if task.queued_at is not None
    ]


def timers(state: State) -> dict[str, int]:
    """When a `Tick` is next needed: for each worker's earliest lease, and under NOBODY for the rest."""
    due: dict[str, int] = {}
    for task in state.tasks.values():
        if task.claim is not None:
            worker, at = task.claim.worker, task.claim.lease_until
        elif task.due_at is not None:
            worker, at = NOBODY, task.due_at
        else:
            continue
        if worker not in due or at < due[worker]:
            due[worker] = at
    return due
