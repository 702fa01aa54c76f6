"""The tasks that a worker holds, from arrival to acknowledgement. They outlast any one stream."""

import asyncio
import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count

from headrace import wire
from headrace.context import LOG_LINES, Context, Log, Opaque
from headrace.steps import StepDefinition
from headrace.v1 import workers_pb2 as pb
from headrace.workflow import Workflow
from headrace_runtime.logs import log, without_tokens
from headrace_worker.attempts import failure_of
from headrace_worker.inputs import Inputs
from headrace_worker.runner import Runner
from headrace_worker.shelf import Fetch, Shelf


class _Held(Opaque):
    token: str
    task: pb.Task
    inputs: Inputs | None
    beat_every: float
    beat_at: float
    report: pb.Report | None = None
    lines: tuple[pb.LogEntry, ...] = ()
    """Kept until the end, to be sent again on a new stream."""


class Holdings:
    def __init__(
        self,
        workflows: Sequence[Workflow],
        fetch: Fetch,
        steps_loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._steps = {workflow.name: workflow.steps for workflow in workflows}
        self._shelf = Shelf(fetch)
        self._loop = asyncio.get_running_loop()
        self._runner = Runner(self._prepare, self._finished, steps_loop)
        self.held: dict[str, _Held] = {}
        self.draining = False
        self.to_send = asyncio.Event()
        self._output_limit = 0
        self._reports: deque[pb.Report] = deque()
        self._lines: deque[pb.LogEntry] = deque()
        self._heartbeats: list[str] = []
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = math.inf

    @property
    def running(self) -> int:
        return sum(held.report is None for held in self.held.values())

    def drain(self) -> None:
        """Start nothing more. Inputs may never come, so tasks that wait for them go back."""
        self.draining = True
        unstarted = []
        for token, held in self.held.items():
            if held.inputs and (claim := held.inputs.claim) and claim.done:
                self._shelf.release(claim)
                unstarted.append(token)
        self._finished([pb.Report(token=token, handed_back=True) for token in unstarted])

    def close(self) -> None:
        for token in list(self.held):
            self._drop(token)
        if self._alarm:
            self._alarm.cancel()
        self._runner.close()

    def say_all_again(self) -> None:
        """A new stream has heard none of it."""
        self._reports = deque(held.report for held in self.held.values() if held.report is not None)
        self._lines = deque(line for held in self.held.values() for line in held.lines)
        self._heartbeats = [token for token, held in self.held.items() if held.report is None]
        self.to_send.set()

    def take(self) -> pb.WorkRequest | None:
        """The next message to send, if there is one."""
        if not (self._reports or self._heartbeats or self._lines):
            return None
        # A report closes its task, so it must not overtake the task's lines.
        lines = wire.take_message(self._lines) if self._lines else None
        reports = () if self._lines else wire.take_message(self._reports)
        heartbeats, self._heartbeats = self._heartbeats, []
        return pb.WorkRequest(reports=reports, heartbeats=heartbeats, logs=lines, draining=self.draining)

    def receive(self, message: pb.WorkResponse) -> None:
        if message.HasField("welcome"):
            self._output_limit = message.welcome.output_limit
        now = self._loop.time()
        if ready := [held for task in message.tasks if (held := self._accept(task, now))]:
            self._start(ready)
        for token in message.acknowledged:
            self._drop(token)
        for token in message.revoked:
            if (lost := self._drop(token)) and lost.report is None:
                log.info("a task was taken away", execution_id=lost.task.execution_id, step=lost.task.step)
                self._runner.stop(token)

    def _accept(self, task: pb.Task, now: float) -> _Held | None:
        """Returns it if it can start."""
        inputs = self._inputs_after(follows) if (follows := task.follows) else Inputs(task)
        token, beat_every = task.token, task.lease_ms / 3000
        held = self.held[token] = _Held(token, task, inputs, beat_every, now + beat_every)
        if held.beat_at < self._alarm_at:
            self._set_alarm(held.beat_at)
        if self.draining or inputs is None:
            self._finished([pb.Report(token=token, handed_back=True)])
            return None
        if inputs.missing:
            sizes = {name: size for name, size, _ in inputs.missing}
            inputs.claim = self._shelf.claim(sizes, partial(self._fetched, held))
            if inputs.claim.done:
                return None
        return held

    def _inputs_after(self, token: str) -> Inputs | None:
        before = self.held.get(token)
        if before is None or before.inputs is None or before.report is None:
            return None
        inputs, before.inputs = before.inputs, None
        inputs.add_output(before.task.step, before.report.output)
        return inputs

    def _fetched(self, held: _Held, error: Exception | None) -> None:
        if error is not None:
            self._finished([pb.Report(token=held.token, error=failure_of(error))])
        else:
            self._start([held])

    def _start(self, ready: list[_Held]) -> None:
        for held in ready:
            assert held.inputs is not None
            if held.inputs.claim:
                held.inputs.fill(held.inputs.claim.data)
            if held.task.repeat:
                self._heartbeats.append(held.token)
                self.to_send.set()
        self._runner.start(ready, self._output_limit)

    def _prepare(self, held: _Held) -> tuple[StepDefinition, Context]:
        """Called on the steps' loop. Made just before their use, a batch's contexts share the same memory."""
        assert held.inputs is not None
        context = held.inputs.context(held.task, Log(partial(self._write_line, held, count())))
        return self._steps[context.deployment][context.step], context

    def _write_line(self, held: _Held, line_count: Iterator[int], level: str, text: str) -> None:
        """Called from the step's thread. One line past the limit goes out, so that the scheduler can say so."""
        if next(line_count) <= LOG_LINES and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._send_line, held, level, text)

    def _send_line(self, held: _Held, level: str, text: str) -> None:
        if held.report is None:
            line = pb.LogEntry(token=held.token, number=len(held.lines) + 1, level=level, text=text)
            held.lines += (line,)
            self._lines.append(line)
            self.to_send.set()

    def _finished(self, reports: list[pb.Report]) -> None:
        for report in reports:
            if held := self.held.get(report.token):
                held.report = report
                self._reports.append(report)
                if report.WhichOneof("result") in ("error", "terminal_error"):
                    _log_failure(held.task, report)
        self.to_send.set()

    def _drop(self, token: str) -> _Held | None:
        held = self.held.pop(token, None)
        if held and held.inputs and held.inputs.claim:
            self._shelf.release(held.inputs.claim)
        return held

    def _set_alarm(self, at: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm_at = at
        self._alarm = self._loop.call_at(at, self._beat) if at < math.inf else None

    def _beat(self) -> None:
        now = self._loop.time()
        due = dict.fromkeys(self._heartbeats)
        for token, held in self.held.items():
            # Those that are nearly due go along, so that heartbeats gather into few messages.
            if held.beat_at <= now + held.beat_every / 2:
                held.beat_at = now + held.beat_every
                due[token] = None
        self._heartbeats = list(due)
        self._set_alarm(min((held.beat_at for held in self.held.values()), default=math.inf))
        self.to_send.set()


def _log_failure(task: pb.Task, report: pb.Report) -> None:
    error = report.error if report.HasField("error") else report.terminal_error
    # A step that fails to send its URLs may well quote them.
    message = without_tokens(error.message, task.execution_id)
    log.warning(
        "a step failed",
        execution_id=task.execution_id,
        deployment=task.deployment,
        step=task.step,
        attempt=task.attempt,
        error=f"{error.type}: {message[:300]}",
    )
