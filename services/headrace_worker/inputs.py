"""What a task reads: its event and earlier outputs. Large ones are fetched, within a budget."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from headrace import values, wire
from headrace.context import Context, Log, Outputs
from headrace.records import Failure
from headrace.v1.workers_pb2 import GetInputRequest, Task

Fetch = Callable[[GetInputRequest], Awaitable[bytes]]


class Budget:
    """Bytes of fetched inputs that a worker holds at once. First come, first served."""

    def __init__(self, size: int = 64 << 20) -> None:
        self._size = size
        self._used = 0
        self._line: deque[asyncio.Event] = deque()

    async def take(self, size: int) -> None:
        self._line.append(turn := asyncio.Event())
        try:
            while self._line[0] is not turn or (self._used and self._used + size > self._size):
                turn.clear()
                await turn.wait()
            self._used += size
        finally:
            self._line.remove(turn)
            self.give(0)

    def give(self, size: int) -> None:
        self._used -= size
        if self._line:
            self._line[0].set()


class Inputs:
    """Passed on from a task to the one that follows it."""

    __slots__ = ("budgeted", "errors", "event", "missing", "outputs")

    def __init__(self, task: Task) -> None:
        event = task.event
        self.event = wire.event_of(event)
        self.outputs: dict[str, bytes] = {}
        self.errors: dict[str, Failure] = {}
        self.missing: list[tuple[int, GetInputRequest, Callable[[bytes], None]]] = []
        """The size of each input that was left out, how to ask for it, and where to put it."""
        self.budgeted = 0
        if not event.HasField("body"):
            self._lacks(task, event.body_size, partial(setattr, self.event, "body"))
        for output in task.outputs:
            self.outputs[output.step] = output.data
            if error := wire.failure_of(output):
                self.errors[output.step] = error
            if not output.HasField("data"):
                self._lacks(
                    task, output.size, partial(self.outputs.__setitem__, output.step), task=output.task
                )
        for attachment in (task.state, task.resumed) if task.repeat else ():
            if attachment.number and not attachment.HasField("data"):
                self._lacks(
                    task, attachment.size, partial(setattr, attachment, "data"), attachment=attachment.number
                )

    def _lacks(
        self, of: Task, size: int, put: Callable[[bytes], None], *, task: int = 0, attachment: int = 0
    ) -> None:
        self.missing.append(
            (size, GetInputRequest(execution_id=of.execution_id, task=task, attachment=attachment), put)
        )

    async def fill(self, fetch: Fetch, budget: Budget) -> None:
        size = sum(size for size, _, _ in self.missing)
        await budget.take(size)
        self.budgeted = size
        for _, request, put in self.missing:
            put(await fetch(request))
        self.missing = []

    def context(self, task: Task, log: Log) -> Context:
        context = Context(
            self.event, Outputs(self.outputs), self.errors, task.execution_id, task.attempt, task.idempotency_key,
            task.resume_url, task.cancel_url, task.is_test, log,
        )  # fmt: skip
        if task.repeat:
            context.reruns, context.expired = task.reruns, task.expired
            if task.HasField("state"):
                context.state = values.decode(task.state.data, "the step's state")
            if task.HasField("resumed"):
                context.resumed = wire.event_of(task.resumed_by)
                context.resumed.body = task.resumed.data
        return context
