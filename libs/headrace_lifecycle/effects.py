"""What a decision appends to the record, beside the new state."""

from msgspec import Struct

from headrace.statuses import ExecutionStatus, TaskStatus
from headrace_lifecycle.signals import Signal
from headrace_lifecycle.state import Failure, State, Task, Ticket, Undoable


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


class Sent(_Effect, frozen=True):
    to: str | None
    """None for the execution itself."""
    signal: Signal


class Joined(_Effect, frozen=True):
    ticket: Ticket
    size: int
    at: int


class Left(_Effect, frozen=True):
    ticket: Ticket
    at: int
    """When its slot is free. Under a rate, that is a period after it was used."""


class Part(_Effect, frozen=True):
    """What one item of a for_each gave at one step."""

    loop: int
    step: str
    item: int
    task: int


class Gathered(_Effect, frozen=True):
    """A step's parts are to be joined in a list, and stored as the output of a task that never ran."""

    loop: int
    step: str
    total: int
    task: int
    at: int


class MayUndo(_Effect, frozen=True):
    number: int
    undoable: Undoable


class Born(_Effect, frozen=True):
    """A new execution, whose parent is this one."""

    id: str
    state: State
    deployment: str | None = None
    """None for the one that cleans up: it has its parent's deployment and event."""
    input: int = 0
    """The task whose output is a child's body. With none, the parent's body is."""
    index: int | None = None
    """Only this item of that output."""
    attachment: int = 0
    """The parent's attachment that is the body instead."""
    again: bool = False
    """It was born before. If it is still there, it is only told that its parent waits for it again."""


Effect = Attached | Detached | Logged | Alert | Sent | Joined | Left | Part | Gathered | MayUndo | Born
"""The rarer effects."""
