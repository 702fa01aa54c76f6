"""Defining workflows."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, TypedDict, TypeVar, Unpack, get_args, overload

from headrace.context import Context
from headrace.durations import Duration, parse_duration, parse_timeout
from headrace.errors import InvalidArgument
from headrace.limits import Concurrency, Rate, check_limits
from headrace.names import check_name
from headrace.schedules import Cron
from headrace.sources import Source

Backoff = Literal["fixed", "linear", "exponential"]
OnTimeout = Literal["retry", "fail_execution", "alert"]
StepFunction = Callable[[Context], Any]
_F = TypeVar("_F", bound=StepFunction)

MAX_RERUNS = 1000
_MOST_RERUNS = 1_000_000_000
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
        if type(max_reruns) is not int or not 0 <= max_reruns <= _MOST_RERUNS:
            raise InvalidArgument(
                f"max_reruns is {max_reruns!r}; give a whole number from 0 to {_MOST_RERUNS:,}"
            )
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


class _Options(TypedDict, total=False):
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


@dataclass(frozen=True, slots=True)
class StepDefinition:
    name: str
    function: StepFunction
    is_async: bool
    options: StepOptions

    @classmethod
    def of(cls, function: StepFunction, name: str | None, options: StepOptions) -> "StepDefinition":
        _check_function(function)
        name = check_name(getattr(function, "__name__", "") if name is None else name, "step")
        return cls(name, function, inspect.iscoroutinefunction(function), options)


def check_event_types(given: Iterable[str]) -> list[str]:
    types = [given] if isinstance(given, str) else list(given) if isinstance(given, Iterable) else []
    if not types or not all(
        isinstance(type, str) and type.isprintable() and 0 < len(type) <= 200 for type in types
    ):
        raise InvalidArgument(
            f'events is {given!r:.200}; give a list of types, such as ["push"], or leave it out'
        )
    return types


class Workflow:
    """Named steps that run in the order written, once for each event of a source.

    The source has the workflow's name unless `source` gives another. With `events`, it runs only for
    those types, where * stands for any text. With a `schedule`, it also runs at each tick.
    An execution fails once it has taken longer than `timeout`, counted from its first run and without
    the time that it is PAUSED.
    """

    def __init__(
        self,
        name: str,
        *,
        source: Source | str | None = None,
        events: Iterable[str] | None = None,
        schedule: Cron | None = None,
        timeout: Duration | None = None,
    ) -> None:
        self.name = check_name(name, "workflow")
        self.source = source if isinstance(source, Source) else Source(name if source is None else source)
        self.events = None if events is None else check_event_types(events)
        if not isinstance(schedule, Cron | None):
            raise InvalidArgument(f'schedule is {schedule!r}; give a Cron, such as Cron("30 2 * * *")')
        self.schedule = schedule
        self.timeout = parse_timeout(timeout, "timeout")
        self.steps: dict[str, StepDefinition] = {}

    def __repr__(self) -> str:
        return f"Workflow({self.name!r})"

    @overload
    def step(self, function: _F, /, *, name: str | None = ..., **options: Unpack[_Options]) -> _F: ...

    @overload
    def step(self, /, *, name: str | None = ..., **options: Unpack[_Options]) -> Callable[[_F], _F]: ...

    def step(
        self, function: _F | None = None, /, *, name: str | None = None, **options: Unpack[_Options]
    ) -> _F | Callable[[_F], _F]:
        """Add a function as the next step. It takes a `Context`; a plain `def` runs in a thread.

        `timeout` limits one attempt, `queue_timeout` its wait for a worker, and `total_timeout` all
        attempts; `on_timeout` says what they do. If an `optional` step fails for good, the rest go on.
        """
        if unknown := options.keys() - _Options.__optional_keys__:
            known = ", ".join(_Options.__annotations__)
            raise InvalidArgument(f"{min(unknown)!r} is not an option of a step; use name, {known}")
        checked = StepOptions(**options)

        def add(function: _F) -> _F:
            step = StepDefinition.of(function, name, checked)
            if self.steps.setdefault(step.name, step) is not step:
                raise InvalidArgument(
                    f"workflow {self.name!r} has two steps named {step.name!r}; rename one, or give it name=..."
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
