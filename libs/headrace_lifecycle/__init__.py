"""The state machine of an execution. It is pure: no I/O, no clock and no chance.

`decide` is the one entrance. A command and its time go in, and a `Decision` comes out: the new
state, and the tasks and history to append. The jobs and timers that must exist follow from the
state alone (`standing`). Times and durations are whole microseconds.
"""

from headrace_lifecycle.decision import Decision
from headrace_lifecycle.machine import Command, decide

__all__ = ["Command", "Decision", "decide"]
