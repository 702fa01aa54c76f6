"""What a step is given, and what it can ask for."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Unpack

from msgspec import Struct

from headrace import values
from headrace.durations import Duration, parse_duration, parse_milliseconds
from headrace.errors import InvalidArgument
from headrace.keys import key_of
from headrace.names import check_name
from headrace.records import Ending, Event
from headrace.sources import Source, name_of

if TYPE_CHECKING:
    from headrace.steps import Options
    from headrace.workflow import Workflow

PAUSE_EXPIRY = timedelta(days=7)
LOG_LINES = 1000
LOG_LINE_LENGTH = 4000
UNCHANGED: Any = object()
_UNREAD: Any = object()


class Stop(BaseException):
    """Unwinds a step that has asked for something. `except Exception` does not catch it."""


@dataclass(eq=False)
class Rerun(Stop):
    delay: timedelta
    state: Any


@dataclass(eq=False)
class Pause(Stop):
    expires_in: timedelta
    resume_on_expiry: bool
    source: str = ""
    key: str = ""


@dataclass(eq=False)
class Delegate(Stop):
    input: Any
    pool: str | None
    child: str | None
    delay: timedelta
    limits_name: str | None
    options: "Options"


@dataclass(eq=False)
class Exit(Stop):
    output: Any


@dataclass(eq=False)
class Cancel(Stop):
    reason: str


class Opaque(Struct, eq=False):
    """A struct that never prints its fields, since they lead to hook URLs, which are secrets."""

    __repr__ = object.__repr__

    def __rich_repr__(self) -> Any:
        """With None, Rich's printer and its tracebacks go by `repr`."""
        return None


class Log(Opaque):
    """Stores lines with the task: `ctx.log("charged %s", amount)`, or `ctx.log.warning(...)`."""

    _write: Callable[[str, str], None]

    def debug(self, message: object, *args: object) -> None:
        self._log("DEBUG", message, args)

    def info(self, message: object, *args: object) -> None:
        self._log("INFO", message, args)

    def warning(self, message: object, *args: object) -> None:
        self._log("WARNING", message, args)

    def error(self, message: object, *args: object) -> None:
        self._log("ERROR", message, args)

    __call__ = info

    def _log(self, level: str, message: object, args: tuple[object, ...]) -> None:
        try:
            text = str(message) % args if args else str(message)
        except (TypeError, ValueError, OverflowError):
            # A slip in a log line must not fail the step.
            text = " ".join(map(str, (message, *args)))
        self._write(level, values.clipped(values.encodable(text), LOG_LINE_LENGTH))


class Context(Opaque):
    """One attempt's view of its execution."""

    event: Event
    """The delivery that started the execution."""
    outputs: Mapping[str, Any]
    """The stored outputs of finished steps, by step name."""
    errors: Mapping[str, Any]
    """The `Failure` of each optional step that failed; its output is None. After a `for_each`, a step
    at which items failed has a dict of their failures by index, with dicts inside for nested loops."""
    execution_id: str
    attempt: int
    """Counts from 1."""
    idempotency_key: str
    """The same across this step's retries, reruns and resumes. Give it to whatever must not happen twice."""
    resume_url: str
    """A POST here answers `pause`, even one that has yet to be called."""
    cancel_url: str
    """A POST here cancels the execution."""
    is_test: bool
    log: Log
    deployment: str = ""
    step: str = ""
    reruns: int = 0
    """How often this step has called `rerun`."""
    state: Any = None
    """What it last gave to `rerun`."""
    resumed: Event | None = None
    """The call that answered its pause, or the event that it waited for."""
    expired: bool = False
    """Its pause ran out, and it had asked for `on_expiry="resume"`."""
    index: int | None = None
    """The place of `item` in its list, from 0."""
    iteration: int | None = None
    """Of the innermost `repeat`, from 0."""
    ending: Ending | None = None
    """In an undo or on_failure step: how the execution ended."""
    stored_item: bytes = b"null"
    stored_restart_data: bytes = b"null"
    _item: Any = _UNREAD
    asked_delay: timedelta | None = None

    def __repr__(self) -> str:
        return f"<Context of step {self.step} in execution {self.execution_id}>"

    @property
    def item(self) -> Any:
        """The item of the innermost `for_each`. None outside one."""
        if self._item is _UNREAD:
            self._item = values.decode(self.stored_item, "the item")
        return self._item

    @property
    def restart_data(self) -> Any:
        """What the execution's latest restart was given. None if nothing, and in undo and on_failure steps."""
        return values.decode(self.stored_restart_data, "the restart's data")

    def delay(self, duration: Duration | int) -> None:
        """Make whatever follows this step wait. The step finishes as usual. A number is milliseconds."""
        self.asked_delay = parse_milliseconds(duration, "the delay")

    def rerun(self, after: Duration | int, state: Any = UNCHANGED) -> NoReturn:
        """Stop, and run this step again later with `ctx.state`. It uses no attempt. A number is milliseconds."""
        raise Rerun(parse_milliseconds(after, "the time until the rerun"), state)

    def pause(
        self, expires_in: Duration = PAUSE_EXPIRY, *, on_expiry: Literal["cancel", "resume"] = "cancel"
    ) -> NoReturn:
        """Stop until `resume_url` is called; then this step is entered from its top, with `ctx.resumed`.

        After `expires_in` the execution is cancelled, or the step is entered with `ctx.expired`.
        """
        raise _pause(expires_in, on_expiry)

    def wait_for(
        self,
        source: Source | str,
        key: str | float,
        expires_in: Duration = PAUSE_EXPIRY,
        *,
        on_expiry: Literal["cancel", "resume"] = "cancel",
    ) -> NoReturn:
        """As `pause`, but the source's first event with this correlation key resumes it too.

        Events count from the execution's own, so one that came early is not missed.
        """
        name = name_of(source)
        is_number = math.isfinite(key) if isinstance(key, float) else isinstance(key, int)
        if isinstance(key, bool) or not (is_number or (isinstance(key, str) and key)):
            raise InvalidArgument(
                f"the key to wait for from {name!r} is {key!r:.200}; give a number, or text that is not empty"
            )
        raise _pause(expires_in, on_expiry, name, key_of(key))

    def delegate(
        self,
        input: Any = None,
        *,
        pool: str | None = None,
        child: "Workflow | str | None" = None,
        delay: Duration = "0s",
        limits_name: str | None = None,
        **options: "Unpack[Options]",
    ) -> NoReturn:
        """Stop, and hand this task to a worker of `pool`, or to a child. What that gives is the step's output.

        `input` is the pool task's input, or the child's body. The options are those of `step`, and default to
        this step's own, but for `concurrency` and `rate`. Those two count all delegated tasks with the same
        `limits_name`, which is by default the pool or the child.
        """
        if (pool is None) == (child is None):
            raise InvalidArgument("delegate needs either a pool or a child; give one of the two")
        pool = None if pool is None else check_name(pool, "pool")
        name: Any = getattr(child, "name", child)
        name = None if child is None else check_name(name, "workflow")
        limits_name = None if limits_name is None else check_name(limits_name, "limit")
        raise Delegate(input, pool, name, parse_duration(delay, "the delay"), limits_name, options)

    def exit(self, output: Any = None) -> NoReturn:
        """End the execution as SUCCEEDED with this output, and skip the later steps."""
        raise Exit(output)

    def cancel(self, reason: str = "") -> NoReturn:
        """End the execution as CANCELLED."""
        raise Cancel(str(reason))


def _pause(expires_in: Duration, on_expiry: str, source: str = "", key: str = "") -> Pause:
    if on_expiry not in ("cancel", "resume"):
        raise InvalidArgument(f'on_expiry is {on_expiry!r}; use "cancel" or "resume"')
    return Pause(parse_duration(expires_in, "expires_in"), on_expiry == "resume", source, key)
