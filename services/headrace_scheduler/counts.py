"""Counting and logging what commits have stored. Each replica counts its own, so the counts add up."""

from headrace.statuses import ExecutionStatus, Reason
from headrace_lifecycle import standing
from headrace_lifecycle.effects import Alert
from headrace_runtime import metrics
from headrace_runtime.logs import log
from headrace_scheduler.entries import Entry

_ENDINGS = metrics.Counter(
    "headrace_endings", "Executions that ended, test runs aside.", "deployment", "status", "reason"
).by
_TASKS = metrics.Counter("headrace_tasks", "Attempts that ended.", "deployment", "step", "status").by
_LOST = metrics.Counter("headrace_leases_lost", "Attempts that lost their worker.", "deployment").by
_ALERTS = metrics.Counter(
    "headrace_step_timeout_alerts",
    "Timeouts that passed in steps whose on_timeout is alert.",
    *("deployment", "step", "timeout"),
).by
_LATENESS = metrics.Histogram(
    "headrace_timer_lateness_seconds", "How late the first timer of each batch fired."
)
FAILED_COMMITS = metrics.Counter(
    "headrace_commits_failed", "Batches that must be tried again.", "cause"
).start_at_zero("unavailable", "internal")


def count(entry: Entry) -> None:
    """Call once it is written, and before its record is brought up to date."""
    record, state = entry.record, entry.state
    for closed in entry.closed:
        _TASKS[record.deployment, closed.task.step, closed.status] += 1
        if closed.error is not None and closed.error.type == "WorkerLost":
            _LOST[record.deployment,] += 1
            _warn("a task lost its worker", entry, step=closed.task.step, worker=closed.task.worker)
    for effect in entry.effects:
        if isinstance(effect, Alert):
            _ALERTS[record.deployment, effect.step, effect.timeout] += 1
            _warn("a step passed a timeout", entry, step=effect.step, timeout=effect.timeout)
    if state.reason is not None and state.reason is not record.state.reason and state.test_ttl is None:
        _ENDINGS[record.deployment, state.status, state.reason] += 1
        if state.status is ExecutionStatus.FAILED and state.reason is not Reason.FORCED:
            _warn("an execution failed", entry, reason=str(state.reason), step=state.failed_step)


def time_timer(entry: Entry, now: int) -> bool:
    """Returns whether one of its timers was due. Their rows may fire early."""
    due_at = min(standing.timers(entry.record.state).values(), default=None)
    if due_at is None or due_at > now:
        return False
    # One that was stopped by a pause or a hold is not late for that time.
    _LATENESS.observe((now - min(max(due_at, entry.record.state.since), now)) / 1e6)
    return True


def _warn(event: str, entry: Entry, **fields: object) -> None:
    log.warning(event, execution_id=entry.record.id, deployment=entry.record.deployment, **fields)
