"""What is remembered of an execution between commands: only what is still open."""

from msgspec import Struct

from headrace.statuses import ExecutionStatus, Reason, TaskStatus
from headrace_lifecycle.progress import At, Halt, Scope, Skip
from headrace_lifecycle.stored import Stored
from headrace_lifecycle.task_parts import Child, Claim, Delegation, Memory, Suspension
from headrace_lifecycle.tree import Step, Workflow


def number_in(token: str) -> int:
    """That of a task's address, "EXECUTION_ID.NUMBER". Zero for any other token."""
    digits = token.partition(".")[2]
    return int(digits) if digits.isdecimal() and len(digits) < 11 else 0


class Failure(Stored, frozen=True):
    type: str
    message: str
    traceback: str = ""


class Task(Stored, frozen=True):
    """An open task. Exactly one of `queued_at`, `claim`, `due_at`, `suspension` and `child` is set."""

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
    at: At = ()
    blocked: bool = False
    """It is queued, but is not for a worker to take: a limit is in its way, or it is a child's."""
    child: Child | None = None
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
    delegation: Delegation | None = None
    timeout_at: int | None = None
    """Of an attempt in a pool, between its claims. During one, the claim has it."""
    former_child: str | None = None
    """The child to wait for again, after a retry."""
    former_deployment: str | None = None

    def options(self, workflow: Workflow) -> Step | Delegation:
        return self.delegation or workflow.steps[self.step]

    @property
    def pool(self) -> str | None:
        return None if self.delegation is None else self.delegation.pool

    @property
    def memory(self) -> Memory:
        """What its step knows, and not what a pool's worker does."""
        if self.delegation is not None:
            return self.delegation.memory
        return Memory(self.rerun_state, self.resumed, self.expired)

    @property
    def runs_apart(self) -> bool:
        """It may be what kills workers. A worker has one such task at a time, so the innocent ones get through."""
        return self.workers_lost >= 2 and self.delegation is None

    @property
    def status(self) -> TaskStatus:
        in_progress = self.suspension or self.child or (self.claim is not None and self.claim.begun)
        return TaskStatus.IN_PROGRESS if in_progress else TaskStatus.SCHEDULED


class Ticket(Stored, frozen=True):
    """A place in the line at a limit, or once it is admitted one of the limit's slots."""

    gate: str
    serial: int
    rank: int
    per: int
    admitted: bool = False
    used: bool = False


class Undoable(Stored, frozen=True):
    """A finished step that has an undo step, and what it saw inside its loops."""

    undo: str
    step: str
    task: int
    outputs: dict[str, int] = {}  # noqa: RUF012
    item: tuple[int, int] | None = None
    iteration: int | None = None


class Cleanup(Stored, frozen=True):
    """What the execution that cleans up after another knows of that one."""

    status: ExecutionStatus
    reason: Reason
    failed_step: str | None
    error: Failure | None
    note: str | None
    outputs: dict[str, int]
    void: dict[str, int]
    floor: int
    left: int
    """The number of the next `Undoable`. They are taken downwards, until the floor."""
    current: Undoable | None = None


class OperatorPause(Stored, frozen=True):
    since: int
    expires_at: int | None
    actor: str
    out: frozenset[int] = frozenset()
    """The tasks that were queued in a pool, or with its workers, when it began."""


class State(Struct, array_like=True, omit_defaults=True, gc=False):
    """Only `tasks` and `scopes` may be changed in place. The other dicts are shared with earlier states."""

    status: ExecutionStatus
    since: int
    """When the status last changed."""
    version: str | None = None
    """None until the execution starts, and again after a restart from the top."""
    tasks: dict[int, Task] = {}
    scopes: dict[At, Scope] = {}
    task_count: int = 0
    history_count: int = 0
    serial_count: int = 0
    secret: bytes = b""
    """What its hook URLs and the ids of its children are derived from."""
    build: str | None = None
    """The build of the last worker that took a task."""
    ran: bool = False
    """A worker or a child has had one of its tasks."""
    reason: Reason | None = None
    output_task: int | None = None
    deadline: int | None = None
    halts: tuple[Halt, ...] = ()
    pause: OperatorPause | None = None
    priority: int = 0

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
    skips: tuple[Skip, ...] = ()
    restarts: int = 0
    void_upto: int = 0
    """Tasks up to this number are from before a restart from the top."""
    void: dict[str, int] = {}
    """The same for each step, after a restart from a named step."""

    attachment_count: int = 0
    log_count: int = 0

    # Limits
    keys: dict[str, str] = {}
    """What its event has at each path that a limit names."""
    tickets: dict[int, tuple[Ticket, ...]] = {}
    """By task number, and under zero the execution's own."""
    blocked: bool = False
    """It waits at one of its workflow's limits."""
    admitted_at: int = 0

    # Other executions
    parent: str | None = None
    """The execution that it is a child of, or that it cleans up after."""
    parent_task: int = 0
    depth: int = 0
    cleanup: Cleanup | None = None
    """Set if it cleans up after its parent."""
    undo_count: int = 0
    undo_floor: int = 0
    """`Undoable`s up to this number are dealt with."""
    undone: bool = False
    cleanup_id: str | None = None
    undo_steps: tuple[str, ...] = ()
    """The steps that have an `Undoable` above the floor which no restart has left behind."""

    is_gated: bool = False
    """As a workflow can be, since a step delegated to a child or under a limit."""
    restart_data: int | None = None
    """The number of an attachment."""
    revived_at: int | None = None

    def claimed(self, token: str) -> Task | None:
        """The task that this token holds. This is the fence: a stale token holds none."""
        for task in self.tasks.values():
            if task.claim is not None and task.claim.token == token:
                return task
        return None

    def named_by(self, token: str) -> Task | None:
        """Also by its address, if it is in a pool. Each attempt has its own, so that is a fence too."""
        if (task := self.claimed(token)) is None:
            task = self.tasks.get(number_in(token))
            return task if task is not None and task.pool else None
        return task

    def holds_back(self, task: Task) -> bool:
        """Whether an operator's pause keeps a task from workers. One that was in a pool is already out."""
        return self.pause is not None and task.number not in self.pause.out

    def counts(self, step: str, task: int) -> bool:
        """Whether a closed task still speaks for its step, and was not left behind by a restart."""
        return task > self.void_upto and task > self.void.get(step, 0)
