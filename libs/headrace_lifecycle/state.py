"""What is remembered of an execution between commands: only what is still open.

`State`, with all that it holds, and `Failure` are stored by position. A field may be added
at the end of a class, with a default; none may be moved or removed.
"""

from msgspec import Struct

from headrace.statuses import ExecutionStatus, Reason, TaskStatus


class Failure(Struct, array_like=True, frozen=True, gc=False):
    type: str
    message: str
    traceback: str = ""


class Claim(Struct, array_like=True, frozen=True, gc=False):
    """One worker's hold on a task. Only its token can renew the lease or report."""

    token: str
    worker: str
    build: str
    since: int
    lease_until: int


class Task(Struct, array_like=True, frozen=True, gc=False):
    """An open task: waiting for its timer, queued, or claimed."""

    number: int
    step: str
    attempt: int
    scheduled_at: int
    queued_at: int | None
    due_at: int | None = None
    claim: Claim | None = None
    started_at: int | None = None

    @property
    def repeat(self) -> bool:
        """Its step has run before."""
        return self.attempt > 1

    @property
    def status(self) -> TaskStatus:
        return TaskStatus.SCHEDULED if self.started_at is None else TaskStatus.IN_PROGRESS


class State(Struct, array_like=True, gc=False):
    status: ExecutionStatus
    since: int
    """When the status last changed."""
    version: str | None = None
    """None until the execution first runs."""
    tasks: dict[int, Task] = {}
    joins: dict[int, int] = {}
    """How many branches are still open in each parallel block, by node number."""
    task_count: int = 0
    history_count: int = 0
    reason: Reason | None = None
    result_task: int | None = None
    """The task whose output or error is the execution's."""
    failed_step: str | None = None
    build: str | None = None
    """The build of the last worker that took a task."""

    def claimed(self, token: str) -> Task | None:
        """The task that this token holds. This is the fence: a stale token holds none."""
        for task in self.tasks.values():
            if task.claim is not None and task.claim.token == token:
                return task
        return None


class ClosedTask(Struct, frozen=True, gc=False):
    """A task that has become terminal. It leaves the state and is appended to the record."""

    task: Task
    status: TaskStatus
    at: int
    output: bytes | None = None
    error: Failure | None = None


class StatusChange(Struct, frozen=True, gc=False):
    number: int
    status: ExecutionStatus
    at: int
    cause: str
    actor: str
