"""What follows when an attempt fails: a retry, going on without the step or its item, or the end."""

from zlib import crc32

from msgspec.structs import replace

from headrace.statuses import Reason, TaskStatus
from headrace_lifecycle import loops, scopes, walk
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.progress import At, Result
from headrace_lifecycle.state import Failure, Task
from headrace_lifecycle.tree import ForEach


def fail_attempt(
    decision: Decision, task: Task, status: TaskStatus, error: Failure, output: bytes | None = None
) -> None:
    retry = task.options(decision.workflow).retry
    if status is TaskStatus.FAILED_WITH_TERMINAL_ERROR or task.attempt >= retry.attempts:
        fail_step(decision, task, status, error, output)
        return
    state = decision.state
    decision.close(task, status, output, error)
    state.task_count += 1
    # The secret is random, so it spreads out retries and leaves this function pure.
    chance = crc32(state.secret + state.task_count.to_bytes(8)) / 2**32
    # All else lasts across retries: the hook URLs, what resumed it, its state and its total timeout.
    following = replace(
        task,
        number=state.task_count,
        attempt=task.attempt + 1,
        scheduled_at=decision.now,
        repeat=task.repeat or task.claim is not None or task.child is not None,
        claim=None,
        child=None,
        worker=None,
        build=None,
        started_at=None,
        log_lines=0,
        timeout_at=None,
    )
    decision.schedule(following, retry.wait(task.attempt - 1, chance))


def fail_step(
    decision: Decision, task: Task, status: TaskStatus, error: Failure, output: bytes | None = None
) -> None:
    if task.options(decision.workflow).optional:
        step = walk.record(decision, task, TaskStatus.COMPLETED_WITH_ERRORS, output or b"null", error)
        walk.leave(decision, step, task.at)
        return
    # A for_each that can spare no more items fails the item that it is in.
    at = task.at
    while at:
        loop = decision.workflow.nodes[at[-2]]
        if (
            isinstance(loop, ForEach)
            and decision.state.scopes[at[:-2]].items[loop.number].failed < loop.max_failures
        ):
            decision.close(task, status, error=error)
            _fail_item(decision, task, loop, at)
            return
        at = at[:-2]
    fail_execution(decision, task, status, error, output)


def _fail_item(decision: Decision, blamed: Task, loop: ForEach, at: At) -> None:
    workflow, state, depth = decision.workflow, decision.state, len(at)
    for task in [task for task in state.tasks.values() if task.at[:depth] == at]:
        decision.revoke(task)
        decision.close(task, TaskStatus.CANCELED)
    state.halts = tuple(halt for halt in state.halts if halt.at[:depth] != at)
    # The latest outputs of a repeat stand. A for_each that is cut short has none.
    for inner in sorted(
        (inner for inner in state.scopes if inner[:depth] == at and inner != at), reverse=True
    ):
        if isinstance(workflow.nodes[inner[-2]], ForEach):
            del state.scopes[inner]
        else:
            loops.carry_out(decision, inner)
    ordinal = workflow.steps[blamed.step].span.start
    scopes.set_output(workflow, state, at, ordinal, Result(blamed.number, walk.ERROR_SIZE))
    loops.close_item(decision, loop, at, failed=True)
    walk.enter(decision, loop, at[:-2])


def fail_execution(
    decision: Decision, task: Task, status: TaskStatus, error: Failure, output: bytes | None = None
) -> None:
    state = decision.state
    decision.close(task, status, output, error)
    state.error_task, state.failed_step, state.unfinished = task.number, task.step, (task,)
    decision.failure = error
    decision.end(Reason.STEP_TIMED_OUT if status is TaskStatus.TIMED_OUT else Reason.STEP_FAILED)


def lose(decision: Decision, task: Task, how: str) -> None:
    """Take a task from a worker that is gone. Only a test run is lost with it."""
    decision.cause = f"{task.step} lost its worker"
    error = Failure("WorkerLost", how)
    if decision.state.test_ttl is not None:
        decision.end(Reason.LOST, error)
    else:
        decision.revoke(task)
        fail_attempt(decision, replace(task, workers_lost=task.workers_lost + 1), TaskStatus.TIMED_OUT, error)
