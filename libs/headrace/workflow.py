"""Defining workflows."""

from collections.abc import Callable, Iterable
from typing import TypeVar, Unpack, overload

from headrace.arrangement import ITEMS_AT_ONCE, MAX_ITERATIONS, Block
from headrace.durations import Duration, parse_timeout
from headrace.errors import InvalidArgument
from headrace.keys import check_path
from headrace.limits import Concurrency, Rate, check_limits
from headrace.names import check_name
from headrace.outline import Cases, Opening, Outline, naming
from headrace.schedules import Cron
from headrace.sources import Source, name_of
from headrace.steps import (
    MAX_RERUNS,
    Backoff,
    Child,
    OnTimeout,
    Options,
    Retry,
    StepDefinition,
    StepFunction,
    StepOptions,
    check_options,
)

__all__ = ["MAX_RERUNS", "Backoff", "OnTimeout", "Retry", "StepOptions", "Workflow", "check_event_types"]

_F = TypeVar("_F", bound=StepFunction)
_Sources = Source | str | Iterable[Source | str] | None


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
    the time that it is PAUSED. `concurrency` and `rate` limit its executions.

    `key` is a dotted path into an execution's event. An event of a source in `cancel_on` or `pause_on`
    cancels or pauses the earlier live executions whose key is its correlation key.
    """

    def __init__(
        self,
        name: str,
        *,
        source: Source | str | None = None,
        events: Iterable[str] | None = None,
        schedule: Cron | None = None,
        timeout: Duration | None = None,
        concurrency: Concurrency | None = None,
        rate: Rate | None = None,
        key: str | None = None,
        cancel_on: _Sources = None,
        pause_on: _Sources = None,
    ) -> None:
        self.name = check_name(name, "workflow")
        with naming(name):
            self.source = source if isinstance(source, Source) else Source(name if source is None else source)
            self.events = None if events is None else check_event_types(events)
            if not isinstance(schedule, Cron | None):
                raise InvalidArgument(f'schedule is {schedule!r}; give a Cron, such as Cron("30 2 * * *")')
            self.schedule = schedule
            self.timeout = parse_timeout(timeout, "timeout")
            self.concurrency, self.rate = check_limits(concurrency, rate)
            self.key = None if key is None else check_path(key, "key")
            self.steering_sources: list[Source] = []
            """Those of `cancel_on` and `pause_on` that were given as objects."""
            self.cancel_on = self._steered_by(cancel_on, "cancel_on")
            self.pause_on = self._steered_by(pause_on, "pause_on")
            if both := set(self.cancel_on) & set(self.pause_on):
                raise InvalidArgument(f"source {min(both)!r} is in both cancel_on and pause_on; keep one")
            self.outline = Outline(name)
        self.steps: dict[str, StepDefinition] = {}
        """By name, with its children, its undo steps and its on_failure step."""

    def __repr__(self) -> str:
        return f"Workflow({self.name!r})"

    @overload
    def step(self, function: _F, /, *, name: str | None = ..., **options: Unpack[Options]) -> _F: ...

    @overload
    def step(self, /, *, name: str | None = ..., **options: Unpack[Options]) -> Callable[[_F], _F]: ...

    def step(
        self, function: _F | None = None, /, *, name: str | None = None, **options: Unpack[Options]
    ) -> _F | Callable[[_F], _F]:
        """Add a function as the next step. It takes a `Context`; a plain `def` runs in a thread.

        `timeout` limits one attempt, `queue_timeout` its wait for a worker, and `total_timeout` all
        attempts; `on_timeout` says what they do. If an `optional` step fails for good, the rest go on.
        `concurrency` and `rate` limit its tasks, in all executions together.
        """
        add: Callable[[_F], _F] = self._decorator(name, options, self.outline.add_step)
        return add if function is None else add(function)

    def child(
        self,
        deployment: "Workflow | str",
        input: str | None = None,
        name: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        """Add a step that runs an execution of a deployment, and has its output. It is named like the deployment.

        The child's body is the output of the step `input`. Without one, it is the item inside a
        `for_each`, and otherwise this execution's own body.
        """
        with naming(self.name):
            runs = deployment.name if isinstance(deployment, Workflow) else check_name(deployment, "workflow")
            step = StepDefinition.of_child(Child(runs, input), name, check_options(options))
            self.outline.add_step(step.name, input)
        self.steps[step.name] = step

    def external(self, name: str, **options: Unpack[Options]) -> None:
        """Add a step whose code is in another worker, such as one in another language, which offers it by name."""
        with naming(self.name):
            step = StepDefinition.of_external(name, check_options(options))
            self.outline.add_step(step.name)
        self.steps[step.name] = step

    def undo(
        self, step_name: str, *, name: str | None = None, **options: Unpack[Options]
    ) -> Callable[[_F], _F]:
        """Add a function that reverses a finished step when its execution fails or is cancelled."""
        with naming(self.name):
            if not isinstance(step_name, str):
                raise InvalidArgument(
                    f'undo was given {step_name!r:.200}; give the name of a step, as in undo("charge")'
                )
        return self._decorator(name, options, lambda undo: self.outline.add_undo(undo, step_name))

    @overload
    def on_failure(self, function: _F, /, *, name: str | None = ..., **options: Unpack[Options]) -> _F: ...

    @overload
    def on_failure(self, /, *, name: str | None = ..., **options: Unpack[Options]) -> Callable[[_F], _F]: ...

    def on_failure(
        self, function: _F | None = None, /, *, name: str | None = None, **options: Unpack[Options]
    ) -> _F | Callable[[_F], _F]:
        """Add the function that runs after the undo steps when an execution fails or is cancelled."""
        add: Callable[[_F], _F] = self._decorator(name, options, self.outline.add_on_failure)
        return add if function is None else add(function)

    def parallel(self) -> Opening[None]:
        """`with` this, each step or block is a branch, and they run side by side."""
        return self.outline.opening(Block("parallel"), None)

    def sequence(self) -> Opening[None]:
        """`with` this, steps run in order. Inside `parallel`, they are one branch."""
        return self.outline.opening(Block("sequence"), None)

    def switch(self, step: str) -> Opening[Cases]:
        """`with` this `as on`, an earlier step's output chooses an `on.case(...)`, or else `on.default()`."""
        block = Block("switch", step)
        return self.outline.opening(block, Cases(self.outline, block))

    def for_each(self, step: str, concurrency: int = ITEMS_AT_ONCE, max_failures: int = 0) -> Opening[None]:
        """`with` this, steps run for each `ctx.item` of an earlier step's output, `concurrency` items at once.

        Afterwards each step's output is a list, in item order. Up to `max_failures` items may fail;
        each leaves None there, and its error in `ctx.errors`.
        """
        with naming(self.name):
            block = Block("for_each", step, concurrency=concurrency, max_failures=max_failures)
        return self.outline.opening(block, None)

    def repeat(self, until: str, max_iterations: int = MAX_ITERATIONS) -> Opening[None]:
        """`with` this, steps run again and again, until the step `until`, which is one of them, has returned true."""
        with naming(self.name):
            block = Block("repeat", until, max_iterations=max_iterations)
        return self.outline.opening(block, None)

    def _decorator(
        self, name: str | None, options: Options, place: Callable[[str], None]
    ) -> Callable[[_F], _F]:
        with naming(self.name):
            checked = check_options(options)

        def add(function: _F) -> _F:
            with naming(self.name):
                step = StepDefinition.of(function, name, checked)
                place(step.name)
            self.steps[step.name] = step
            return function

        return add

    def _steered_by(self, given: _Sources, what: str) -> list[str]:
        if given is None:
            return []
        names = []
        for source in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
            if isinstance(source, Source):
                if source.correlate is None:
                    raise InvalidArgument(
                        f"source {source.name!r} of {what} has no correlation key; give it correlate=..."
                    )
                self.steering_sources.append(source)
            names.append(name_of(source))
        if names and self.key is None:
            raise InvalidArgument(
                f'{what} needs a key to find executions by; give a path into their events, such as key="order.id"'
            )
        return list(dict.fromkeys(names))
