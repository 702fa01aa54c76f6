"""Defining one step: its code and its options."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, NamedTuple, NoReturn, TypedDict, get_args

from headrace.context import Context
from headrace.durations import Duration, parse_duration, parse_timeout
from headrace.errors import InvalidArgument, InvalidState
from headrace.limits import Concurrency, Rate, check_count, check_limits
from headrace.names import check_name

Backoff = Literal["fixed", "linear", "exponential"]
OnTimeout = Literal["retry", "fail_execution", "alert"]
StepFunction = Callable[[Context], Any]

MAX_RERUNS = 1000
_MOST_RERUNS = 1_000_000_000
_MOST_ATTEMPTS = 1_000_000


class Retry:
    """How often a step is tried, and how long each retry waits.

    Retry n, counted from 0, waits `delay` (fixed), `delay * (n + 1)` (linear) or `delay * 2**n`
    (exponential). The wait is capped at `max_delay`; then chance adds up to `jitter`: a fraction of it,
    or a duration.
    """

    def __init__(
        self,
        attempts: int = 6,
        delay: Duration = "2s",
        backoff: Backoff = "exponential",
        max_delay: Duration = "1h",
        jitter: float | Duration = 0.1,
    ) -> None:
        if type(attempts) is not int or not 1 <= attempts <= _MOST_ATTEMPTS:
            raise InvalidArgument(
                f"attempts is {attempts!r}; it counts the first try, and is a whole number "
                f"from 1 to {_MOST_ATTEMPTS:,}"
            )
        if backoff not in ("fixed", "linear", "exponential"):
            raise InvalidArgument(f'backoff is {backoff!r}; use "fixed", "linear" or "exponential"')
        self.jitter_time = timedelta()
        if isinstance(jitter, str | timedelta):
            self.jitter_time, jitter = parse_duration(jitter, "jitter"), 0
        if not (isinstance(jitter, int | float) and 0 <= jitter <= 1):
            raise InvalidArgument(f"jitter is {jitter!r}; give a fraction from 0 to 1, or a duration")
        self.attempts = attempts
        self.delay = parse_duration(delay, "delay")
        self.backoff = backoff
        self.max_delay = parse_duration(max_delay, "max_delay")
        self.jitter = jitter


class StepOptions:
    """How a step is retried, timed and limited. The scheduler checks workers of every language with this, too."""

    def __init__(
        self,
        *,
        retry: Retry | None = None,
        optional: bool = False,
        timeout: Duration | None = None,
        queue_timeout: Duration | None = None,
        total_timeout: Duration | None = None,
        heartbeat_timeout: Duration = "30s",
        on_timeout: OnTimeout = "retry",
        max_reruns: int = MAX_RERUNS,
        concurrency: Concurrency | None = None,
        rate: Rate | None = None,
    ) -> None:
        if not isinstance(retry, Retry | None):
            raise InvalidArgument(f"retry is {retry!r}; give a Retry, such as Retry(attempts=3)")
        if not isinstance(optional, bool):
            raise InvalidArgument(f"optional is {optional!r}; give True or False")
        if on_timeout not in get_args(OnTimeout):
            raise InvalidArgument(f'on_timeout is {on_timeout!r}; use "retry", "fail_execution" or "alert"')
        check_count(max_reruns, "max_reruns", 0, _MOST_RERUNS)
        self.retry = retry or Retry()
        self.optional = optional
        self.timeout = parse_timeout(timeout, "timeout")
        self.queue_timeout = parse_timeout(queue_timeout, "queue_timeout")
        self.total_timeout = parse_timeout(total_timeout, "total_timeout")
        self.heartbeat_timeout = parse_duration(heartbeat_timeout, "heartbeat_timeout")
        if self.heartbeat_timeout < timedelta(milliseconds=100):
            raise InvalidArgument(f"heartbeat_timeout is {heartbeat_timeout!r}; give at least 100ms")
        self.on_timeout = on_timeout
        self.max_reruns = max_reruns
        self.concurrency, self.rate = check_limits(concurrency, rate)

    def delegated(self, given: "Options") -> "StepOptions":
        """For a task that its step hands on. What is not given stays as it is, but for the limits."""
        merged: Any = vars(self) | {"concurrency": None, "rate": None} | given
        return check_options(merged)


class Options(TypedDict, total=False):
    retry: Retry | None
    optional: bool
    timeout: Duration | None
    queue_timeout: Duration | None
    total_timeout: Duration | None
    heartbeat_timeout: Duration
    on_timeout: OnTimeout
    max_reruns: int
    concurrency: Concurrency | None
    rate: Rate | None


def check_options(options: Options) -> StepOptions:
    if unknown := options.keys() - Options.__optional_keys__:
        known = ", ".join(Options.__annotations__)
        raise InvalidArgument(f"{min(unknown)!r} is not an option of a step; use name, {known}")
    return StepOptions(**options)


class Child(NamedTuple):
    deployment: str
    input: str | None


@dataclass(frozen=True, slots=True)
class StepDefinition:
    name: str
    function: StepFunction
    is_async: bool
    options: StepOptions
    child: Child | None = None
    external: bool = False

    @classmethod
    def of(cls, function: StepFunction, name: str | None, options: StepOptions) -> "StepDefinition":
        _check_function(function)
        name = check_name(getattr(function, "__name__", "") if name is None else name, "step")
        return cls(name, function, inspect.iscoroutinefunction(function), options)

    @classmethod
    def of_child(cls, child: Child, name: str | None, options: StepOptions) -> "StepDefinition":
        name = check_name(child.deployment if name is None else name, "step")
        return cls(name, _no_code, True, options, child)

    @classmethod
    def of_external(cls, name: str, options: StepOptions) -> "StepDefinition":
        return cls(check_name(name, "step"), _no_code, True, options, external=True)


async def _no_code(_: Context) -> NoReturn:
    raise InvalidState("this step is now a child, and has no code; restart the execution to run it as one")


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
