"""The gateway as the worker of its own pools."""

import asyncio
import os
import socket
from contextlib import suppress
from datetime import timedelta

from headrace import wire
from headrace.client import rpcs
from headrace.errors import DeadlineExceeded, HeadraceError, InvalidArgument, Unavailable
from headrace.v1 import workers_pb2 as pb
from headrace_conductor import calls
from headrace_conductor.calls import Outcome
from headrace_conductor.core import Core
from headrace_conductor.plans import LEASE
from headrace_conductor.steps import Steps
from headrace_runtime.logs import Trouble, log

_DRAIN_SECONDS = 20


class Working:
    """For one pool. Each has slots of its own, so that slow requests hold up no other step."""

    def __init__(self, core: Core, steps: Steps, pool: str, slots: int) -> None:
        self._core, self._steps, self._pool, self._slots = core, steps, pool, slots
        self._name = f"conductor-{socket.gethostname()}-{os.getpid()}"
        self._held: dict[str, asyncio.Task[None]] = {}
        self._freed = asyncio.Event()
        self.trouble = Trouble("the scheduler is back")
        self.has_asked = False

    async def run(self, stopping: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            polling, beating = (
                group.create_task(self._keep_polling()),
                group.create_task(self._keep_beating()),
            )
            await stopping.wait()
            polling.cancel()
            if self._held:
                await asyncio.wait(self._held.values(), timeout=_DRAIN_SECONDS)
            for task in (beating, *self._held.values()):
                task.cancel()

    async def _keep_polling(self) -> None:
        while True:
            while len(self._held) >= self._slots:
                self._freed.clear()
                await self._freed.wait()
            # It waits only once it knows that the scheduler is there, so that readiness is known at once.
            wait = wire.WAIT_SECONDS if self.has_asked and not self.trouble.current else 0
            request = pb.PollTasksRequest(
                worker=self._name,
                pools=[self._pool],
                count=self._slots - len(self._held),
                wait=timedelta(seconds=wait),
            )
            try:
                tasks = (await self._core.call(rpcs.POLL_TASKS, request, held=wait)).tasks
            except HeadraceError as error:
                self.trouble.set(str(error))
                await asyncio.sleep(0.5)
                continue
            self.has_asked = True
            self.trouble.set(None)
            for task in tasks:
                self._held[task.token] = asyncio.create_task(self._do(task))

    async def _keep_beating(self) -> None:
        while True:
            before = set(self._held)
            await asyncio.sleep(LEASE.total_seconds() / 4)
            if tokens := list(before & self._held.keys()):
                with suppress(HeadraceError):
                    for token in (
                        set(tokens)
                        & set((await self._core.report(heartbeats=tokens)).stale)
                        & self._held.keys()
                    ):
                        self._held[token].cancel()

    async def _do(self, task: pb.Task) -> None:
        try:
            reports = await self._reports(task)
            while True:
                try:
                    await self._core.report(reports)
                    return
                except (Unavailable, DeadlineExceeded):
                    await asyncio.sleep(0.5)
                except InvalidArgument as error:
                    reports = [_failure(task, error)]
                    await asyncio.sleep(0.5)
        except HeadraceError as error:
            log.warning(f"a report was refused: {error}", execution_id=task.execution_id)
        finally:
            del self._held[task.token]
            self._freed.set()

    async def _reports(self, task: pb.Task) -> list[pb.Report]:
        try:
            return await self._steps.run(task)
        except (Unavailable, DeadlineExceeded):
            await asyncio.sleep(0.5)
            return [pb.Report(token=task.token, handed_back=True)]
        except (HeadraceError, RecursionError) as error:
            return [_failure(task, error)]
        except Exception as error:
            log.exception("a step failed unexpectedly", execution_id=task.execution_id, step=task.step)
            return [_failure(task, error)]


def _failure(task: pb.Task, error: Exception) -> pb.Report:
    return calls.failure_report(
        task.token, Outcome({}, "FAILED_WITH_TERMINAL_ERROR", str(error) or repr(error)), terminal=True
    )
