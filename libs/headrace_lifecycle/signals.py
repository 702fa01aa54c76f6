"""What an execution is told by another, by a limit or by an event.

A signal is stored in its sender's commit and applied, once, in a later one. So no commit needs to
lock two executions. An execution also signals itself, for what only a read can tell it.
They are stored by tag and position.
"""

from msgspec import Struct

from headrace_lifecycle.state import Failure


class _Signal(Struct, array_like=True, frozen=True, tag=True, gc=False):
    pass


class ParentEnded(_Signal, frozen=True):
    cause: str
    task: int = 0


class ChildEnded(_Signal, frozen=True):
    task: int
    output_task: int | None = None
    """The child's task that holds its output."""
    error: Failure | None = None


class ParentRetried(_Signal, frozen=True):
    task: int


class Admitted(_Signal, frozen=True):
    serial: int


class Look(_Signal, frozen=True):
    """An event that a step waits for may be there."""

    topic: str


class NextUndo(_Signal, frozen=True):
    number: int


class EventCame(_Signal, frozen=True):
    """One of a workflow's cancel_on or pause_on."""

    source: str
    event_id: str
    cancels: bool
    is_test: bool


Signal = ParentEnded | ParentRetried | ChildEnded | Admitted | Look | NextUndo | EventCame
