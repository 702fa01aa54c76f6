"""Defining workflows."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, TypeVar, overload

from headrace.context import Context
from headrace.durations import Duration, parse_duration
from headrace.errors import InvalidArgument
from headrace.names import check_name

Backoff = Literal["fixed", "linear", "exponential"]
StepFunction = Callable[[Context], Any]
_F = TypeVar("_F", bound=StepFunction)

HEARTBEAT_TIMEOUT = timedelta(seconds=30)
_MOST_ATTEMPTS = 1_000_000


class Retry:
    """How often a step is tried, and how long each retry waits.

    Retry n, counted from 0, waits `delay` (fixed), `delay * (n + 1)` (linear) or `delay * 2**n`
    (exponential). The wait is capped at `max_delay`; then chance adds up to `jitter` times as much.
    """

    def __init__(
        self,
        attempts: int = 6,
        delay: Duration = "2s",
        backoff: Backoff = "exponential",
        max_delay: Duration = "1h",
        jitter: float = 0.1,
    ) -> None:
        if type(attempts) is not int or not 1 <= attempts <= _MOST_ATTEMPTS:
            raise InvalidArgument(
                f"attempts is {attempts!r}; it counts the first try, and is a whole number "
                f"from 1 to {_MOST_ATTEMPTS:,}"
            )
        if backoff not in ("fixed", "linear", "exponential"):
            raise InvalidArgument(f'backoff is {backoff!r}; use "fixed", "linear" or "exponential"')
        if not (isinstance(jitter, int | float) and 0 <= jitter <= 1):
            raise InvalidArgument(f"jitter is {jitter!r}; give a fraction from 0 to 1")
        self.attempts = attempts
        self.delay = parse_duration(delay, "delay")
        self.backoff = backoff
        self.max_delay = parse_duration(max_delay, "max_delay")
        self.jitter = jitter


def check_heartbeat_timeout(value: Duration) -> timedelta:
    timeout = parse_duration(value, "heartbeat_timeout")
    if timeout < timedelta(milliseconds=100):
        raise InvalidArgument(f"heartbeat_timeout is {value!r}; give at least 100ms")
    return timeout


@dataclass(frozen=True, slots=True)
class StepDefinition:
    name: str
    function: StepFunction
    is_async: bool
    retry: Retry
    heartbeat_timeout: timedelta


class Workflow:
    """Named steps that run in the order written, once for each event of a source.

    The source has the workflow's name unless `source` gives another.
    """

    def __init__(self, name: str, *, source: str | None = None) -> None:
        self.name = check_name(name, "workflow")
        self.source = name if source is None else check_name(source, "source")
        self.steps: dict[str, StepDefinition] = {}

    def __repr__(self) -> str:
        return f"Workflow({self.name!r})"

    @overload
    def step(self, function: _F, /) -> _F: ...

    @overload
    def step(
        self, /, *, name: str | None = ..., retry: Retry | None = ..., heartbeat_timeout: Duration = ...
    ) -> Callable[[_F], _F]: ...

    def step(
        self,
        function: _F | None = None,
        /,
        *,
        name: str | None = None,
        retry: Retry | None = None,
        heartbeat_timeout: Duration = HEARTBEAT_TIMEOUT,
    ) -> _F | Callable[[_F], _F]:
        """Add a function as the next step. It takes a `Context`; a plain `def` runs in a thread."""
        if not isinstance(retry, Retry | None):
            raise InvalidArgument(f"retry is {retry!r}; give a Retry, such as Retry(attempts=3)")
        timeout = check_heartbeat_timeout(heartbeat_timeout)

        def add(function: _F) -> _F:
            _check_function(function)
            step = check_name(getattr(function, "__name__", "") if name is None else name, "step")
            if step in self.steps:
                raise InvalidArgument(
                    f"workflow {self.name!r} has two steps named {step!r}; rename one, or give it name=..."
                )
            self.steps[step] = StepDefinition(
                step, function, inspect.iscoroutinefunction(function), retry or Retry(), timeout
            )
            return function

        return add if function is None else add(function)


def _check_function(function: StepFunction) -> None:
    if not callable(function):
        raise InvalidArgument(f"step() was given {function!r}, not a function; to name a step, use name=...")
    label = getattr(function, "__name__", repr(function))
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidArgument(f"step {label} is a generator; return its output instead of yielding")
    try:
        inspect.signature(function, follow_wrapped=False).bind(None)
    except TypeError:
        raise InvalidArgument(f"step {label} must take one argument, the Context") from None
