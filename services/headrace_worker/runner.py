"""The thread whose loop runs users' steps. A step that blocks it cannot stop heartbeats."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

import uvloop

from headrace.context import Context
from headrace.steps import StepDefinition
from headrace.v1.workers_pb2 import Report
from headrace_runtime import logs, metrics
from headrace_worker import spans
from headrace_worker.attempts import attempt, failure_of
from headrace_worker.threads import Threads

# How long stopped steps get for their `finally` blocks before their loop is closed.
_UNWIND_SECONDS = 5
_SECONDS = metrics.Histogram("headrace_step_seconds", "How long steps ran.", "deployment", "step")


class _HasToken(Protocol):
    token: str


Job = TypeVar("Job", bound=_HasToken)


class Runner(Generic[Job]):
    """Its public methods, and `on_reports`, run on the loop that made it. Work crosses in batches."""

    def __init__(
        self,
        prepare: Callable[[Job], tuple[StepDefinition, Context]],
        on_reports: Callable[[list[Report]], None],
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        """Steps run on `loop` if one is given, which someone else must be running."""
        self._home = asyncio.get_running_loop()
        self._prepare, self._on_reports = prepare, on_reports
        self._own_loop = loop is None
        self._loop = loop or uvloop.new_event_loop()
        self._threads = Threads()
        self._running: dict[str, asyncio.Task[None]] = {}
        self._reports: list[Report] = []
        self._closed = self._recording = self._flushing = False
        if self._own_loop:
            threading.Thread(target=self._run_loop, name="headrace-steps", daemon=True).start()

    def start(self, jobs: list[Job], output_limit: int) -> None:
        self._tell(self._start, jobs, output_limit)

    def stop(self, token: str) -> None:
        self._tell(self._stop, token)

    def close(self) -> None:
        self._threads.close()
        self._tell(self._close)

    def _tell(self, call: Callable[..., None], *arguments: object) -> None:
        # A borrowed loop may have been closed by its owner.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(call, *arguments)

    def _run_loop(self) -> None:
        asyncio.set_event_loop(self._loop)
        while not self._closed:
            # These escape from the loop when a task that a step started raises them.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_forever()
        if left := asyncio.all_tasks(self._loop):
            for task in left:
                if not task.cancelling():
                    task.cancel()
            self._loop.run_until_complete(asyncio.wait(left, timeout=_UNWIND_SECONDS))
        self._loop.close()

    def _start(self, jobs: list[Job], output_limit: int) -> None:
        self._recording = spans.recording()
        for job in jobs:
            self._running[job.token] = self._loop.create_task(self._run(job, output_limit))
        # Behind those tasks in the loop's next turn, so that the ones that end at once are not a turn late.
        self._flush_soon()

    def _stop(self, token: str) -> None:
        if task := self._running.pop(token, None):
            task.cancel()

    def _close(self) -> None:
        self._closed = True
        for token in list(self._running):
            self._stop(token)
        if self._own_loop:
            self._loop.call_soon(self._loop.stop)

    async def _run(self, job: Job, output_limit: int) -> None:
        token = job.token
        try:
            step, context = self._prepare(job)
        except Exception as error:
            report = Report(token=token, error=failure_of(error))
        else:
            logs.STEP.set((context.execution_id, context.deployment, context.step, context.attempt))
            began = time.perf_counter()
            running = attempt(token, step, context, self._threads, output_limit)
            traced = self._recording or "traceparent" in context.event.headers
            report = await (spans.traced(context, running) if traced else running)
            took = time.perf_counter() - began
            _SECONDS.observe(took, (context.deployment, context.step))
            report.ran_microseconds = int(took * 1e6) + 1
        if self._running.pop(token, None):
            self._reports.append(report)
            if not self._flushing:
                self._flush_soon()

    def _flush_soon(self) -> None:
        self._flushing = True
        self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        reports, self._reports, self._flushing = self._reports, [], False
        if reports and not self._home.is_closed():
            self._home.call_soon_threadsafe(self._on_reports, reports)
