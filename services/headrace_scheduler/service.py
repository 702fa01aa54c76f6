"""The scheduler service. Replicas are equal, and what each keeps in memory is only a cache."""

import asyncio
import time

import grpc
from aiohttp import web

from headrace.durations import microseconds
from headrace.errors import Unavailable
from headrace.v1 import (
    deployments_pb2_grpc,
    documents_pb2_grpc,
    executions_pb2_grpc,
    hooks_pb2_grpc,
    operations_pb2_grpc,
    workers_pb2_grpc,
)
from headrace.v1.notices_pb2 import Notice
from headrace_lifecycle.tree import Bounds
from headrace_runtime import bus, metrics
from headrace_runtime.logs import Trouble
from headrace_runtime.service import Service, wait_for
from headrace_runtime.settings import Settings
from headrace_scheduler.aftermath import Aftermath
from headrace_scheduler.agenda import Agenda
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.claiming import Claiming
from headrace_scheduler.deployment_api import DeploymentApi
from headrace_scheduler.dispatch import Dispatch
from headrace_scheduler.document_api import DocumentApi
from headrace_scheduler.execution_api import ExecutionApi
from headrace_scheduler.gauges import Gauges
from headrace_scheduler.hook_api import HookApi
from headrace_scheduler.obeying import Obeying
from headrace_scheduler.operating import Operating
from headrace_scheduler.operation_api import OperationApi
from headrace_scheduler.records import Reader
from headrace_scheduler.signalling import Signalling
from headrace_scheduler.steering import Steering
from headrace_scheduler.ticking import Ticking
from headrace_scheduler.waiters import Waiters
from headrace_scheduler.worker_api import WorkerApi
from headrace_store.database import Database

# The most seconds between sweeps.
_SLOWEST_SWEEPS = 30


class Scheduler(Service):
    def __init__(self, settings: Settings, db: Database, notices: bus.Bus) -> None:
        super().__init__()
        self._db, self._bus = db, notices
        limit = settings.output_limit
        self._catalog = catalog = Catalog(
            db, Bounds(settings.item_limit, settings.gather_limit, settings.child_depth)
        )
        self._agenda = agenda = Agenda(db, Dispatch(catalog))
        self._waiters = Waiters(db, running_here=agenda.cache)
        self._aftermath = aftermath = Aftermath(notices, agenda, self._waiters, settings.public_url)
        reader = Reader(catalog, microseconds(settings.test_run_ttl))
        routes = reader.routes

        self._obeying = Obeying(db, reader, agenda, aftermath)
        self._operating = Operating(db, reader, aftermath, routes, self._announce)
        signalling = Signalling(db, catalog, reader, agenda, aftermath, limit)
        self._rounds = (self._operating, Ticking(db, routes, self._announce), signalling)
        steering = Steering(db, reader, aftermath)
        self._loops = (self._obeying, Claiming(db, reader, agenda, aftermath), steering, *self._rounds)

        self._workers = WorkerApi(db, notices, catalog, agenda, settings)
        self._executions = ExecutionApi(db, catalog, reader, self._waiters, steering, limit)
        self._deployments = DeploymentApi(db, notices, catalog, agenda)
        self._operations = OperationApi(db, self._operating, limit)
        self._hooks = HookApi(db, steering, limit)
        self._documents = DocumentApi(db, limit)
        self._poll_now = asyncio.Event()
        self._sweep_at = self._sweep_pause = 0.0
        notices.subscribe(bus.WORK, self._hear)
        notices.subscribe(bus.CATALOG, lambda _: self._poll_now.set())
        # The workers of a replica that had queues in hand may be gone.
        notices.subscribe(bus.CATALOG, lambda _: agenda.dispatch.packing.trust_nobody())

    def mount(self, server: grpc.aio.Server, app: web.Application) -> list[str]:
        metrics.serve(app, Gauges(self._db, self._bus, self._catalog, self._agenda).read)
        executions_pb2_grpc.add_ExecutionServiceServicer_to_server(self._executions, server)
        deployments_pb2_grpc.add_DeploymentServiceServicer_to_server(self._deployments, server)
        operations_pb2_grpc.add_OperationServiceServicer_to_server(self._operations, server)
        hooks_pb2_grpc.add_HookServiceServicer_to_server(self._hooks, server)
        documents_pb2_grpc.add_DocumentServiceServicer_to_server(self._documents, server)
        workers_pb2_grpc.add_WorkerServiceServicer_to_server(self._workers, server)
        return [
            f"headrace.v1.{name}Service"
            for name in ("Execution", "Deployment", "Operation", "Hook", "Document", "Worker")
        ]

    def unready(self) -> str | None:
        return self._db.outage

    @property
    def idle(self) -> bool:
        """Since the last poll, it has nothing to do until a worker speaks or time passes."""
        return (
            self._agenda.empty
            and not self._aftermath.commits_open
            and all(rounds.idle for rounds in self._rounds)
        )

    @property
    def next_due(self) -> int:
        """When a timer, an operation or a schedule next needs it, as far as it knows."""
        return min(self._agenda.alarm.at, *(rounds.due_at for rounds in self._rounds))

    @property
    def tokens_out(self) -> set[str]:
        """The tasks that its workers have."""
        return {token for stream in self._agenda.dispatch.streams for token in stream.held}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            loops = [group.create_task(loop.run()) for loop in self._loops]
            group.create_task(self._waiters.run())
            group.create_task(self._keep_polling())
            await self.stopping.wait()
            self._poll_now.set()
            self._workers.close()
            for loop in self._loops:
                loop.close()
            await asyncio.wait(loops)
            await self._workers.finish()
            # Ending the streams hands back what was never sent.
            await self._obeying.run()
            await self._waiters.finish()
            self._executions.streams.close()

    async def poll(self) -> None:
        """Look at the database for all that a notice may have failed to tell."""
        await self._keep_in_touch()
        await self._sweep()

    async def _keep_in_touch(self) -> None:
        await self._workers.renew()
        await self._catalog.refresh()
        self._agenda.alarm.note_contact(self._db.now())

    async def _sweep(self) -> None:
        began = time.monotonic()
        await self._agenda.poll()
        for rounds in self._rounds:
            await rounds.poll()
        # It reads queues from their start, which is slow while an old snapshot keeps their deleted rows.
        # The pause grows by steps, so that a slow moment delays recovery by no more than a moment.
        took = time.monotonic() - began
        self._sweep_pause = min(20 * took, 2 * self._sweep_pause + 0.5, _SLOWEST_SWEEPS)
        self._sweep_at = began + self._sweep_pause

    def _announce(self, notice: Notice) -> None:
        self._hear(notice)
        self._bus.publish(bus.WORK, notice)

    def _hear(self, notice: Notice) -> None:
        agenda, changed, running = self._agenda, notice.changed_executions[:], notice.running_executions[:]
        if changed or running:
            for execution_id in changed + running if agenda.cache else ():
                agenda.cache.pop(execution_id, None)
            self._waiters.hear(changed, running)
        if notice.replica and agenda.dispatch.packing.hear(
            notice.replica, notice.queues_in_hand, self._db.now()
        ):
            agenda.to_claim.set()
        agenda.revoke(notice.revoked_tokens)
        agenda.look_for_work(notice.ready_queues.items())
        if notice.HasField("timer_at"):
            agenda.ring_by(notice.timer_at)
        if notice.scheduler_present:
            self._aftermath.note_company()
        if notice.arrivals:
            agenda.signal_by(self._db.now())

    async def _keep_polling(self) -> None:
        trouble = Trouble("the database is back")
        while not self.stopping.is_set():
            changed = self._poll_now.is_set()
            self._poll_now.clear()
            self._bus.publish(bus.WORK, Notice(scheduler_present=True))
            await self._db.ping()
            try:
                if not self._db.outage:
                    await self._keep_in_touch()
                    if changed or time.monotonic() >= self._sweep_at:
                        await self._sweep()
                trouble.set(self._db.outage)
            except Unavailable as error:
                trouble.set(str(error))
            if trouble.current:
                self._agenda.alarm.note_outage()
                self._sweep_at = self._sweep_pause = 0.0
            self._waiters.read_again()
            await wait_for(self._poll_now, self._bus.poll_interval)
