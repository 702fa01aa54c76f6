"""The engine behind the pytest fixture: the services of `headrace dev`, on a clock that stands still."""

import asyncio
import copy
import time
from dataclasses import replace
from datetime import timedelta

from pydantic import SecretStr

from headrace.errors import DeadlineExceeded, InvalidArgument
from headrace.sources import Source
from headrace.steps import StepDefinition, StepFunction
from headrace.workflow import Workflow
from headrace_cli.together import together
from headrace_runtime.serving import Host
from headrace_runtime.settings import Settings
from headrace_store import catalog
from headrace_store.database import Database
from headrace_worker.service import Worker

_SETTLE_SECONDS = 60


class Rig:
    """Everything here runs on the engine's own loop."""

    def __init__(self, db: Database) -> None:
        self.db = db
        db.stopped_at = db.now()
        self._settings = Settings.load(host="127.0.0.1", grpc_port=0, http_port=0).model_copy(
            update={"tokens": SecretStr(""), "tls_cert": None, "tls_key": None}
        )
        self._workflows: dict[str, Workflow] = {}
        self._steps_loops: dict[str, asyncio.AbstractEventLoop | None] = {}
        self._stubs: dict[str, dict[str, StepFunction]] = {}
        self._workers: dict[str, Worker] = {}
        self._all_workers: list[tuple[Worker, asyncio.Task[None]]] = []
        self._first_seen: dict[str, float] = {}

    async def start(self) -> None:
        self.host = Host(self._settings, 0, 0)
        await self.db.open()
        # Its hook URLs lead here, whatever the environment says.
        settings = self._settings.model_copy(update={"public_url": self.host.url})
        _, self._scheduler, self._retention = services = together(
            settings, self.db, self.host, secrets_optional=True
        )
        self._running = asyncio.create_task(self.host.run(services))
        await self.host.listening.wait()

    async def stop(self) -> None:
        for worker, _ in self._all_workers:
            worker.abandon()
        await asyncio.gather(*(running for _, running in self._all_workers), return_exceptions=True)
        self.host.stopping.set()
        await self._running
        await self.db.close()

    async def register(self, workflow: Workflow, steps_loop: asyncio.AbstractEventLoop | None) -> None:
        """Each workflow has a worker of its own. Registering a name again is a deploy: the old one drains."""
        if not (isinstance(workflow, Workflow) and workflow.steps):
            raise InvalidArgument(
                f"cannot register {workflow!r}; give a Workflow that has steps, or a Source"
            )
        offered = copy.copy(workflow)
        offered.steps = {name: _never_silent(step) for name, step in workflow.steps.items()}
        for step, function in self._stubs.get(workflow.name, {}).items():
            if step in offered.steps:
                offered.steps[step] = StepDefinition.of(function, step, offered.steps[step].options)
        worker = Worker(self._settings, [offered], self.host.inside, steps_loop=steps_loop)
        await self._connect(worker)
        if old := self._workers.get(workflow.name):
            await self._retire(old)
        self._workflows[workflow.name], self._workers[workflow.name] = offered, worker
        self._steps_loops[workflow.name] = steps_loop

    async def declare(self, sources: list[Source]) -> None:
        """Through a worker, so that the rules are those of a deploy."""
        worker = Worker(self._settings, [], self.host.inside, sources=sources)
        await self._connect(worker)
        await self._retire(worker)

    async def stop_workers(self) -> None:
        while self._workers:
            await self._retire(self._workers.popitem()[1])

    async def stub(self, workflow: Workflow | str, step: str, function: StepFunction) -> None:
        name = workflow if isinstance(workflow, str) else workflow.name
        known = self._workflows.get(name) or workflow
        if isinstance(known, str):
            raise InvalidArgument(
                f"no workflow named {name!r} is registered; register it, or give the Workflow"
            )
        if step not in known.steps:
            raise InvalidArgument(
                f"workflow {name!r} has no step {step!r}; its steps are {', '.join(known.steps)}"
            )
        checked = StepDefinition.of(function, step, known.steps[step].options)
        self._stubs.setdefault(name, {})[step] = function
        if known.steps[step].child and name in self._workers:
            # Code in place of a child is another arrangement, so it takes a deploy.
            await self.register(known, self._steps_loops[name])
        elif name in self._workflows:
            known.steps[step] = checked

    async def settle(self, patience: float) -> None:
        """Return once nothing can move without the clock. A step that has run for `patience` counts as hung."""
        give_up = time.monotonic() + _SETTLE_SECONDS
        # The first poll wakes whatever has come due.
        await self._scheduler.poll()
        while time.monotonic() < give_up:
            if self._quiet(patience):
                await self._scheduler.poll()
                if self._quiet(patience):
                    return
            await asyncio.sleep(0.001)
        raise DeadlineExceeded(
            f"steps were still starting after {_SETTLE_SECONDS}s; does one rerun with no delay?"
        )

    async def advance(self, microseconds: int, patience: float) -> None:
        """Move the clock from timer to timer, so that each fires at its own time."""
        until = self.db.now() + microseconds
        await self.settle(patience)
        while self.db.now() < until:
            self.db.stopped_at = min(self._scheduler.next_due, until)
            await self.settle(patience)
        await self._retention.collect()

    async def _connect(self, worker: Worker) -> None:
        running = asyncio.create_task(worker.run())
        self._all_workers.append((worker, running))
        while worker.unready() and not running.done():
            await asyncio.sleep(0.001)
        if running.done():
            running.result()

    async def _retire(self, worker: Worker) -> None:
        """Drain a worker, and return once its version can no longer be the current one."""
        streams = await self.db.fetch(catalog.LIVE_STREAMS, now=0)
        worker.stopping.set()
        while len(await self.db.fetch(catalog.LIVE_STREAMS, now=0)) == len(streams):
            await asyncio.sleep(0.001)
        await self._scheduler.poll()

    def _quiet(self, patience: float) -> bool:
        now = time.monotonic()
        tokens = self._scheduler.tokens_out.union(*(worker.tokens for worker, _ in self._all_workers))
        self._first_seen = {token: self._first_seen.get(token, now) for token in tokens}
        return self._scheduler.idle and all(now - seen >= patience for seen in self._first_seen.values())


def _never_silent(step: StepDefinition) -> StepDefinition:
    # Heartbeats keep real time, so a jump of the clock would look like a silent worker.
    options = copy.copy(step.options)
    options.heartbeat_timeout = timedelta(days=36500)
    return replace(step, options=options)
