"""What a task reads: its event and earlier outputs. Large ones are fetched, within a budget."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from headrace import wire
from headrace.v1.workers_pb2 import Task

Fetch = Callable[[str, int], Awaitable[bytes]]
"""Takes an execution's id and an output's task, or 0 for the body."""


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

    __slots__ = ("budgeted", "event", "missing", "outputs")

    def __init__(self, task: Task) -> None:
        event = task.event
        self.event = wire.event_of(event)
        self.outputs: dict[str, bytes] = {}
        self.missing: list[tuple[str, int, int]] = (
            [] if event.HasField("body") else [("", 0, event.body_size)]
        )
        """The step, task and size of each input that was left out."""
        self.budgeted = 0
        for output in task.outputs:
            self.outputs[output.step] = output.data
            if not output.HasField("data"):
                self.missing.append((output.step, output.task, output.size))

    async def fill(self, execution_id: str, fetch: Fetch, budget: Budget) -> None:
        size = sum(size for _, _, size in self.missing)
        await budget.take(size)
        self.budgeted = size
        for step, task, _ in self.missing:
            data = await fetch(execution_id, task)
            if task:
                self.outputs[step] = data
            else:
                self.event.body = data
        self.missing = []
