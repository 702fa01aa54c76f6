"""The command that lets time act. A tick that comes early changes nothing."""

from msgspec import Struct
from msgspec.structs import replace

from headrace.durations import spell
from headrace.statuses import ExecutionStatus, Reason, TaskStatus
from headrace_lifecycle import cleanups, failures, scopes, walk
from headrace_lifecycle.claims import begin, may_begin
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.effects import Alert
from headrace_lifecycle.logs import write_line
from headrace_lifecycle.moves import Move
from headrace_lifecycle.pauses import wake
from headrace_lifecycle.standing import lost_at, start_timeout_at
from headrace_lifecycle.state import Failure, Task, Undoable
from headrace_lifecycle.task_parts import Claim


class Tick(Struct, frozen=True, gc=False):
    listening_since: int = 0
    """Since when heartbeats could have been recorded. Silence before that is not a worker's fault."""
    secret: bytes = b""
    """Random bytes, for an execution that has not started."""

    def apply(self, decision: Decision) -> None:
        state = decision.state
        if state.reason is not None or state.held or _end_if_overdue(decision):
            return
        # A first step's timeout needs its task, so it begins the execution with no worker.
        if _passed(decision, start_timeout_at(decision.workflow, state)) and may_begin(decision):
            decision.cause = "no worker took it in time"
            begin(decision, self.secret)
        for task in list(state.tasks.values()):
            # One that fails can take others with it.
            if task.number in state.tasks:
                self._tick_task(decision, task)
        if state.pause is not None:
            return
        if _passed(decision, state.start_at):
            decision.cause, state.start_at = "its start is due", None
        if state.reason is None and (due := [halt for halt in state.halts if _passed(decision, halt.due_at)]):
            nodes = decision.workflow.nodes
            decision.cause = f"the delay after {decision.workflow.names[nodes[due[0].node].span[-1]]} is over"
            state.halts = tuple(halt for halt in state.halts if not _passed(decision, halt.due_at))
            walk.walk(decision, [Move(nodes[halt.node], halt.at, False, False) for halt in reversed(due)])

    def _tick_task(self, decision: Decision, task: Task) -> None:
        claim = task.claim
        # An operator's pause stops every timer but those of a task that a worker has.
        counting = decision.state.pause is None
        if counting and _passed(decision, task.total_timeout_at):
            _time_out(decision, replace(task, total_timeout_at=None), "total_timeout")
        elif claim is not None and _passed(decision, claim.timeout_at):
            _time_out(decision, replace(task, claim=replace(claim, timeout_at=None)), "timeout")
        elif counting and _passed(decision, task.timeout_at):
            _time_out(decision, replace(task, timeout_at=None), "timeout")
        elif claim is not None and _passed(decision, claim.lease_until):
            self._expire_lease(decision, task, claim)
        elif counting and task.child is not None and _passed(decision, task.child.timeout_at):
            _time_out(decision, replace(task, child=replace(task.child, timeout_at=None)), "timeout")
        elif counting and _passed(decision, task.queue_timeout_at):
            _time_out(decision, replace(task, queue_timeout_at=None), "queue_timeout")
        elif counting and _passed(decision, task.due_at):
            decision.cause = f"{task.step} is due"
            decision.schedule(task)
        elif counting and task.suspension is not None and _passed(decision, task.suspension.expires_at):
            decision.cause = f"the pause of {task.step} expired"
            if task.suspension.resume_on_expiry:
                wake(decision, task, None)
            else:
                decision.end(Reason.PAUSE_EXPIRED)

    def _expire_lease(self, decision: Decision, task: Task, claim: Claim) -> None:
        lease = task.options(decision.workflow).heartbeat_timeout
        grace_until = self.listening_since + lease
        if grace_until > decision.now:
            decision.put(replace(task, claim=replace(claim, lease_until=grace_until)))
        else:
            failures.lose(decision, task, f"worker {task.worker} was silent for {spell(lease)}")


def _passed(decision: Decision, time: int | None) -> bool:
    return time is not None and time <= decision.now


def _end_if_overdue(decision: Decision) -> bool:
    state = decision.state
    if state.pause is not None and _passed(decision, state.pause.expires_at):
        decision.cause = f"the pause by {state.pause.actor} expired"
        decision.end(Reason.PAUSE_EXPIRED)
    elif state.status is not ExecutionStatus.PAUSED and _passed(decision, state.deadline):
        decision.cause = f"the deployment's timeout of {spell(decision.workflow.timeout or 0)} passed"
        decision.end(Reason.TIMED_OUT, Failure("Timeout", decision.cause))
    elif _passed(decision, lost_at(state)):
        decision.cause = f"no worker took the test run within {spell(state.test_ttl or 0)}"
        decision.end(Reason.LOST, Failure("Lost", decision.cause))
    return state.reason is not None


def _time_out(decision: Decision, task: Task, timeout: str) -> None:
    """One of a step's three timeouts passed. `task` has it cleared."""
    step = task.options(decision.workflow)
    decision.cause = (
        f"{scopes.label_of(decision.workflow, task)} passed its {timeout} of {spell(getattr(step, timeout))}"
    )
    if step.on_timeout == "alert":
        decision.effects.append(Alert(task.step, timeout))
        write_line(decision, decision.put(task), "WARNING", decision.cause)
        return
    decision.revoke(task)
    if step.on_timeout == "fail_execution":
        fail = failures.fail_execution
    else:
        fail = failures.fail_step if timeout == "total_timeout" else failures.fail_attempt
    fail(decision, task, TaskStatus.TIMED_OUT, Failure("Timeout", f"step {decision.cause}"))


class Hold(Struct, frozen=True, gc=False):
    """Does nothing of its own, and so leaves `decide` to hold what has not started while the switch is off."""

    def apply(self, decision: Decision) -> None:
        pass


class Undo(Struct, frozen=True, gc=False):
    """The execution that cleans up is told what to undo next."""

    number: int
    undoable: Undoable | None

    def apply(self, decision: Decision) -> None:
        decision.cause = "it went on cleaning up"
        walk.walk(decision, cleanups.take_next(decision, self.number, self.undoable))
