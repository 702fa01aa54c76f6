"""What an open task can be with or wait for, and the terms of one that was delegated."""

from headrace.workflow import OnTimeout
from headrace_lifecycle.stored import Stored
from headrace_lifecycle.tree import Limit, RetryPolicy


class Claim(Stored, frozen=True):
    """One worker's hold on a task. Only its token can renew the lease or report."""

    token: str
    since: int
    lease_until: int
    begun: bool
    timeout_at: int | None = None
    logged: int = 0


class Suspension(Stored, frozen=True):
    """A step's own pause."""

    since: int
    expires_at: int
    resume_on_expiry: bool
    total_left: int | None
    """What remains of the step's total timeout, which stands still meanwhile."""
    source: str | None = None
    key: str = ""
    """An event of that source with this key resumes it."""


class Child(Stored, frozen=True):
    """The execution that a task waits for."""

    id: str
    since: int
    timeout_at: int | None


class Memory(Stored, frozen=True):
    """What a step knows when it is entered again."""

    rerun_state: int | None = None
    resumed: int | None = None
    expired: bool = False


class Delegation(Stored, frozen=True):
    """Who a step has handed its task to, and the options that stand in for the step's own."""

    pool: str | None
    child: str | None
    retry: RetryPolicy
    heartbeat_timeout: int
    optional: bool
    timeout: int | None
    queue_timeout: int | None
    total_timeout: int | None
    on_timeout: OnTimeout
    max_reruns: int
    limits: tuple[Limit, ...]
    input: int = 0
    """This and the next are numbers of attachments."""
    body: int = 0
    memory: Memory = Memory()
    """That of the step itself, for when an operator's retry runs it again."""
