"""What follows from a state: its statuses, and the jobs and timers that must exist for it."""

from headrace.statuses import ExecutionStatus, Reason, StepStatus, TaskStatus, WorkflowStatus
from headrace_lifecycle.state import State, Task
from headrace_lifecycle.tree import Workflow

START = ""
"""The step name in the job of an execution that has yet to start."""
NOBODY = ""
"""The worker name on a timer that is not a lease."""

_RUNNING, _WAITING, _PAUSED = ExecutionStatus.RUNNING, ExecutionStatus.WAITING, ExecutionStatus.PAUSED
_STATUS_OF_ENDING = dict.fromkeys(Reason, ExecutionStatus.CANCELLED) | {
    Reason.FINISHED: ExecutionStatus.SUCCEEDED,
    Reason.EXITED: ExecutionStatus.SUCCEEDED,
    Reason.STEP_FAILED: ExecutionStatus.FAILED,
    Reason.STEP_TIMED_OUT: ExecutionStatus.FAILED,
    Reason.TIMED_OUT: ExecutionStatus.FAILED,
    Reason.FORCED: ExecutionStatus.FAILED,
    Reason.LOST: ExecutionStatus.FAILED,
}


def status_of(state: State) -> ExecutionStatus:
    """An operator's pause wins. Then the first that applies of RUNNING, WAITING, WAITING_RERUN, DELAYED, PAUSED."""
    if state.reason is not None:
        return _STATUS_OF_ENDING[state.reason]
    if state.pause is not None:
        return _PAUSED
    if state.version is None:
        return _status_before_start(state)
    queued = due = False
    for task in state.tasks.values():
        if task.claim is not None or task.child is not None:
            return _RUNNING
        queued |= task.queued_at is not None
        due |= task.due_at is not None
    if queued or (state.halts and state.halts[0].due_at is None):
        return _WAITING
    if due:
        return ExecutionStatus.WAITING_RERUN
    return ExecutionStatus.DELAYED if state.halts else _PAUSED


def _status_before_start(state: State) -> ExecutionStatus:
    if state.held:
        return ExecutionStatus.HELD
    if state.start_at is not None:
        return ExecutionStatus.SCHEDULED
    return _WAITING if state.test_ttl is None else ExecutionStatus.DRAFT


def ready_to_start(state: State) -> bool:
    return state.version is None and state.status in (_WAITING, ExecutionStatus.DRAFT)


def ready_since(state: State) -> int:
    """Since when an execution that has not started has waited for a worker, and not at a limit."""
    return max(state.since, state.admitted_at)


def start_timeout_at(workflow: Workflow, state: State) -> int | None:
    if workflow.start_timeout is None or state.blocked or not ready_to_start(state):
        return None
    return ready_since(state) + workflow.start_timeout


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
    if state.blocked:
        return []
    if state.version is None:
        return [(START, state.since, 0)] if ready_to_start(state) else []
    return [
        (task.step, task.queued_at, task.number)
        for task in state.tasks.values()
        if task.queued_at is not None and not task.blocked and not state.holds_back(task)
    ]


def lost_at(state: State) -> int | None:
    """When a test run gives up on the job that has waited longest."""
    if state.test_ttl is None or state.pause is not None:
        return None
    return min((queued_at + state.test_ttl for _, queued_at, _ in jobs(state)), default=None)


def timers(state: State) -> dict[str, int]:
    """When a `Tick` is next needed: under each worker for its leases and timeouts, and under NOBODY for the rest."""
    due: dict[str, int] = {}
    if state.reason is not None or state.held:
        return due
    times = [
        state.start_at,
        state.start_timeout_at,
        None if state.status is _PAUSED else state.deadline,
        lost_at(state),
    ]
    for task in state.tasks.values():
        if (claim := task.claim) is not None and (worker := task.worker) is not None:
            at = claim.lease_until if claim.timeout_at is None else min(claim.lease_until, claim.timeout_at)
            due[worker] = min(at, due[worker]) if worker in due else at
            times.append(task.total_timeout_at)
        elif task.suspension is not None:
            times.append(task.suspension.expires_at)
        else:
            times += (task.due_at, task.queue_timeout_at, task.total_timeout_at, task.timeout_at)
            if task.child is not None:
                times.append(task.child.timeout_at)
    if state.halts:
        times += [halt.due_at for halt in state.halts]
    if state.pause is not None:
        times = [state.pause.expires_at]
    if any(times):
        due[NOBODY] = min(filter(None, times))
    return due
