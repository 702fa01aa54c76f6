"""What is remembered of an execution between commands: only what is still open.

All of it is stored by position. A field may be added at the end of a class, with a default;
none may be moved or removed.
"""

from msgspec import Struct

from headrace.statuses import ExecutionStatus, Reason, TaskStatus


class _Stored(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    pass


class Failure(_Stored, frozen=True):
    type: str
    message: str
    traceback: str = ""


class Claim(_Stored, frozen=True):
    """One worker's hold on a task. Only its token can renew the lease or report."""

    token: str
    since: int
    lease_until: int
    begun: bool
    timeout_at: int | None = None
    logged: int = 0


class Suspension(_Stored, frozen=True):
    """A step's own pause."""

    since: int
    expires_at: int
    resume_on_expiry: bool
    total_left: int | None
    """What remains of the step's total timeout, which stands still meanwhile."""


class Task(_Stored, frozen=True):
    """An open task. Exactly one of `queued_at`, `claim`, `due_at` and `suspension` is set."""

    number: int
    step: str
    attempt: int
    scheduled_at: int
    hook: int
    """Tells its resume and cancel URLs from every other pair in the execution."""
    queued_at: int | None = None
    claim: Claim | None = None
    worker: str | None = None
    build: str | None = None
    started_at: int | None = None
    due_at: int | None = None
    waits_since: int = 0
    """When `due_at` was set."""
    suspension: Suspension | None = None
    repeat: bool = False
    """Its step has run before."""
    queue_timeout_at: int | None = None
    total_timeout_at: int | None = None
    reruns: int = 0
    rerun_state: int | None = None
    """This and the next two are numbers of attachments."""
    resumed: int | None = None
    early_resume: int | None = None
    """A resume that came before the pause."""
    expired: bool = False
    log_lines: int = 0
    workers_lost: int = 0
    """By this attempt's forerunners."""

    @property
    def runs_apart(self) -> bool:
        """It may be what kills workers. A worker has one such task at a time, so the innocent ones get through."""
        return self.workers_lost >= 2

    @property
    def status(self) -> TaskStatus:
        in_progress = self.suspension is not None or (self.claim is not None and self.claim.begun)
        return TaskStatus.IN_PROGRESS if in_progress else TaskStatus.SCHEDULED


class Delay(_Stored, frozen=True):
    """What follows a finished step waits."""

    since: int
    due_at: int


class OperatorPause(_Stored, frozen=True):
    since: int
    expires_at: int | None
    actor: str


class State(Struct, array_like=True, omit_defaults=True, gc=False):
    """Only `tasks` may be changed in place. The other dicts are shared with earlier states."""

    status: ExecutionStatus
    since: int
    """When the status last changed."""
    version: str | None = None
    """None until the execution starts, and again after a restart from the top."""
    tasks: dict[int, Task] = {}
    task_count: int = 0
    history_count: int = 0
    hook_count: int = 0
    secret: bytes = b""
    """What its hook URLs are derived from."""
    build: str | None = None
    """The build of the last worker that took a task."""
    reason: Reason | None = None
    output_task: int | None = None
    deadline: int | None = None
    joins: dict[int, int] = {}
    """How many branches are still open in each parallel block, by node number."""
    delays: dict[str, Delay] = {}
    """By the step that asked for each."""
    pause: OperatorPause | None = None

    # Before the start
    start_at: int | None = None
    start_timeout_at: int | None = None
    held: bool = False
    released: bool = False
    test_ttl: int | None = None
    """Set for a test run: how long a job of its may wait for a worker."""

    # After an ending
    failed_step: str | None = None
    error_task: int | None = None
    error: Failure | None = None
    """For a failure that no task is blamed for."""
    note: str | None = None
    unfinished: tuple[Task, ...] = ()
    """The tasks that a retry goes on from."""

    # What operators did
    skipped: dict[str, int] = {}
    """Steps to pass over when they are reached, and the task that records each."""
    restarts: int = 0
    void_upto: int = 0
    """Tasks up to this number are from before a restart from the top."""
    void: dict[str, int] = {}
    """The same for each step, after a restart from a named step."""

    attachment_count: int = 0
    log_count: int = 0

    def claimed(self, token: str) -> Task | None:
        """The task that this token holds. This is the fence: a stale token holds none."""
        for task in self.tasks.values():
            if task.claim is not None and task.claim.token == token:
                return task
        return None

    def counts(self, step: str, task: int) -> bool:
        """Whether a closed task still speaks for its step, and was not left behind by a restart."""
        return task > self.void_upto and task > self.void.get(step, 0)
