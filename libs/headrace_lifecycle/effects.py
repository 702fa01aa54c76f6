"""What a decision appends to the record, beside the new state."""

from msgspec import Struct

from headrace.statuses import ExecutionStatus, TaskStatus
from headrace_lifecycle.state import Failure, Task


class _Effect(Struct, frozen=True, gc=False):
    pass


class ClosedTask(_Effect, frozen=True):
    task: Task
    status: TaskStatus
    at: int
    output: bytes | None = None
    error: Failure | None = None


class StatusChange(_Effect, frozen=True):
    number: int
    status: ExecutionStatus
    at: int
    cause: str
    actor: str


class Payload(_Effect, frozen=True):
    """Users' bytes, too large for the state. `about` describes them to the worker."""

    data: bytes
    about: bytes | None = None


class Attached(_Effect, frozen=True):
    number: int
    payload: Payload


class Detached(_Effect, frozen=True):
    number: int


class Logged(_Effect, frozen=True):
    number: int
    task: Task
    at: int
    level: str
    text: str


class Alert(_Effect, frozen=True):
    """A timeout passed whose policy is only to say so."""

    step: str
    timeout: str


Effect = Attached | Detached | Logged | Alert
"""The rarer effects."""
