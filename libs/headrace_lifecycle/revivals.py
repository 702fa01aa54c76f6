"""Retry and restart: the only two ways out of a terminal status."""

from msgspec.structs import replace

from headrace.errors import InvalidState
from headrace_lifecycle import walk
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.state import Task


def retry(decision: Decision) -> None:
    """Go on from the unfinished steps."""
    for task in _revive(decision):
        _reopen(decision, task)


def restart(decision: Decision, from_step: str | None) -> None:
    state = decision.state
    step = None if from_step is None else decision.workflow.step(from_step)
    state.restarts += 1
    if step is None or (state.version is None and step.name == next(iter(decision.workflow.steps))):
        # Unstarted again, so it takes the current version, and is held if the switch is off.
        state.version, state.output_task, state.void_upto = None, None, state.task_count
        state.joins, state.delays, state.skipped, state.void = {}, {}, {}, {}
        _revive(decision)
        return
    if state.version is None or step in decision.workflow.after(walk.positions(state)):
        raise InvalidState(
            f"it never reached step {step.name}; restart from an earlier step, or skip and retry"
        )
    decision.cause = f"restarted from {step.name}"
    again = {step.name, *(later.name for later in decision.workflow.after([step.name]))}
    state.void = state.void | dict.fromkeys(again, state.task_count)
    state.skipped = {name: task for name, task in state.skipped.items() if name not in again}
    state.delays = {name: delay for name, delay in state.delays.items() if name not in again}
    others = [task for task in _revive(decision) if task.step not in again]
    # After an exit, the steps that it skipped in other branches run after all.
    walk.stand_at(decision, [step.name, *state.delays, *(task.step for task in others)])
    walk.enter(decision, step)
    for task in others:
        _reopen(decision, task)


def drop_past_start(decision: Decision) -> None:
    if (decision.state.start_at or 0) <= decision.now:
        decision.state.start_at = None


def _revive(decision: Decision) -> tuple[Task, ...]:
    """Clear the ending, start a fresh timeout, and return the unfinished tasks."""
    if decision.input_expired:
        raise InvalidState("its event has expired, so it has no input; send a new delivery")
    state = decision.state
    unfinished, state.unfinished = state.unfinished, ()
    state.reason = state.error = state.error_task = state.failed_step = state.note = None
    ran = state.version is not None and state.deadline is not None
    state.deadline = decision.deadline(decision.workflow.timeout) if ran else None
    drop_past_start(decision)
    return unfinished


def _reopen(decision: Decision, old: Task) -> None:
    """A new first attempt, with new hook URLs. An answer that the step was given still stands."""
    step = decision.workflow.steps[old.step]
    if step.name in decision.state.skipped:
        walk.enter(decision, step)
        return
    decision.schedule(
        replace(
            decision.new_task(step),
            repeat=old.repeat or old.worker is not None,
            rerun_state=old.rerun_state,
            resumed=old.resumed,
            early_resume=old.early_resume,
            expired=old.expired,
        )
    )
