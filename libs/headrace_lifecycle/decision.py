"""A decision as it is built up, and the moves that every command is made of."""

from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from headrace.statuses import Reason, TaskStatus
from headrace_lifecycle.effects import Attached, ClosedTask, Effect, Payload, Sent, StatusChange
from headrace_lifecycle.progress import At
from headrace_lifecycle.signals import ParentEnded
from headrace_lifecycle.state import Failure, OperatorPause, State, Task
from headrace_lifecycle.tree import Step, Workflow


class Decision(Struct, eq=False, gc=False):
    """What one command did. Commands build it up; the scheduler stores it in one commit."""

    workflow: Workflow
    state: State
    """Its own copy."""
    now: int
    switched_on: bool
    input_expired: bool
    closed: list[ClosedTask] = []
    history: list[StatusChange] = []
    effects: list[Effect] = []
    claimed: Task | None = None
    """The task to send to the worker that asked for one."""
    follows: bool = False
    """That task's inputs are those of the task just reported, with its output."""
    revoked: list[str] = []
    """Tokens whose workers must be told to stop."""
    touched: list[int] = []
    """The tasks that were put or closed."""
    failure: Failure | None = None
    """What made the execution fail, if this decision did."""
    revived: bool = False
    """It had ended, and was retried or restarted."""
    cause: str = ""
    actor: str = "scheduler"

    @property
    def clock(self) -> int:
        """The time that timeouts and expiries count by. It stands still during an operator's pause."""
        return self.now if self.state.pause is None else self.state.pause.since

    def deadline(self, length: int | None) -> int | None:
        return None if length is None else self.clock + length

    def new_task(self, step: Step, at: At = ()) -> Task:
        """A step's first attempt, not yet put anywhere."""
        self.state.task_count += 1
        total_at = self.deadline(step.total_timeout)
        return Task(
            self.state.task_count, step.name, 1, self.now, self.new_serial(), at=at, total_timeout_at=total_at
        )

    def new_serial(self) -> int:
        self.state.serial_count += 1
        return self.state.serial_count

    def new_id(self) -> str:
        """For an execution that this one creates. Like any id, it sorts by time, and siblings by their order."""
        serial = self.new_serial().to_bytes(8)
        return f"{self.now:014x}{serial[-3:].hex()}{blake2b(serial, key=self.state.secret, digest_size=6).hexdigest()}"

    def put(self, task: Task) -> Task:
        self.state.tasks[task.number] = task
        self.touched.append(task.number)
        return task

    def schedule(self, task: Task, wait: int = 0) -> Task:
        """Queue a task, or set its timer."""
        if task.claim is not None and task.claim.timeout_at is not None and task.pool:
            task = replace(task, timeout_at=self.deadline(task.claim.timeout_at - self.now))
        if wait:
            task = replace(task, due_at=self.now + wait, waits_since=self.now, blocked=False)
            return self.put(replace(task, claim=None, queued_at=None, queue_timeout_at=None))
        step = task.options(self.workflow)
        return self.put(
            replace(
                task,
                claim=None,
                queued_at=self.now,
                due_at=None,
                queue_timeout_at=self.deadline(step.queue_timeout),
                blocked=bool(step.child or (step.limits and self.state.test_ttl is None)),
            )
        )

    def pause(self, actor: str, expires_in: int | None = None) -> None:
        """An operator's or an event's. A second one only changes who asked, and the expiry."""
        state, expires_at = self.state, None if expires_in is None else self.now + expires_in
        out = frozenset(
            task.number for task in state.tasks.values() if task.pool and (task.queued_at or task.claim)
        )
        state.pause = OperatorPause(self.clock, expires_at, actor, state.pause.out if state.pause else out)

    def note_run(self) -> None:
        """A worker or a child is getting a task. The deployment's timeout counts from the first."""
        if not self.state.ran:
            self.state.ran, self.state.deadline = True, self.deadline(self.workflow.timeout)

    def close(
        self, task: Task, status: TaskStatus, output: bytes | None = None, error: Failure | None = None
    ) -> None:
        self.state.tasks.pop(task.number, None)
        self.touched.append(task.number)
        self.closed.append(ClosedTask(task, status, self.now, output, error))

    def attach(self, payload: Payload) -> int:
        self.state.attachment_count += 1
        self.effects.append(Attached(self.state.attachment_count, payload))
        return self.state.attachment_count

    def revoke(self, task: Task) -> None:
        """Stop whatever is at work on a task."""
        if task.claim is not None:
            self.revoked.append(task.claim.token)
        elif task.child is not None:
            self.effects.append(Sent(task.child.id, ParentEnded(self.cause, task.number)))

    def end(self, reason: Reason, error: Failure | None = None, note: str = "") -> None:
        """Every ending cancels the open tasks, and stops their workers and children."""
        state = self.state
        state.reason, state.error, state.note = reason, error, note or None
        state.pause, state.held = None, False
        self.failure = self.failure or error
        if note:
            self.cause += f": {note}"
        if state.tasks:
            cancelled = tuple(state.tasks.values())
            state.unfinished += cancelled
            for task in cancelled:
                self.revoke(task)
                self.close(task, TaskStatus.CANCELED)
