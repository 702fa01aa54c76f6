"""The scheduler service. Replicas are equal, and what each keeps in memory is only a cache."""

import asyncio

import grpc
from aiohttp import web

from headrace.errors import Unavailable
from headrace.v1 import deployments_pb2_grpc, executions_pb2_grpc, workers_pb2_grpc
from headrace.v1.notices_pb2 import Notice
from headrace_runtime import bus
from headrace_runtime.logs import Trouble
from headrace_runtime.service import Service, wait_for
from headrace_runtime.settings import Settings
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.deployment_api import DeploymentApi
from headrace_scheduler.dispatch import Dispatch
from headrace_scheduler.engine import Engine
from headrace_scheduler.execution_api import ExecutionApi
from headrace_scheduler.waiters import Waiters
from headrace_scheduler.worker_api import LIVE_FOR, WorkerApi
from headrace_store import catalog as stored
from headrace_store.database import Database


class Scheduler(Service):
    def __init__(self, settings: Settings, db: Database, notices: bus.Bus) -> None:
        super().__init__()
        self._db, self._bus = db, notices
        self._catalog = Catalog(db)
        self._dispatch = Dispatch(self._catalog)
        self._waiters = Waiters(db)
        self._engine = Engine(db, notices, self._catalog, self._dispatch, self._waiters)
        self._workers = WorkerApi(
            db, notices, self._catalog, self._dispatch, self._engine, settings.output_limit
        )
        self._executions = ExecutionApi(db, self._catalog, self._waiters, self._engine.cache)
        self._poll_now = asyncio.Event()
        self._renewed_at = 0
        notices.subscribe(bus.WORK, self._hear)
        notices.subscribe(bus.CATALOG, lambda _: self._poll_now.set())

    def mount(self, server: grpc.aio.Server, app: web.Application) -> list[str]:
        executions_pb2_grpc.add_ExecutionServiceServicer_to_server(self._executions, server)
        deployments_pb2_grpc.add_DeploymentServiceServicer_to_server(
            DeploymentApi(self._db, self._catalog), server
        )
        workers_pb2_grpc.add_WorkerServiceServicer_to_server(self._workers, server)
        return [f"headrace.v1.{name}Service" for name in ("Execution", "Deployment", "Worker")]

    def unready(self) -> str | None:
        return self._db.outage

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            committing = group.create_task(self._engine.run())
            group.create_task(self._waiters.run())
            polling = group.create_task(self._keep_polling())
            await self.stopping.wait()
            self._poll_now.set()
            self._workers.closed = True
            for stream in self._dispatch.streams:
                stream.draining = True
            self._engine.close()
            await committing
            await self._workers.finish()
            # Ending the streams hands back what was never sent.
            await self._engine.run()
            self._waiters.close()
            self._executions.streams.close()
            await polling

    def _hear(self, notice: Notice) -> None:
        changed = notice.changed_executions
        for execution_id in changed:
            self._engine.cache.pop(execution_id, None)
        self._waiters.read_again(changed)
        self._engine.revoke(notice.revoked_tokens)
        self._engine.look_for_work(notice.ready_queues)

    async def _keep_polling(self) -> None:
        trouble = Trouble("the database is back")
        while not self.stopping.is_set():
            self._poll_now.clear()
            await self._db.ping()
            try:
                if not self._db.outage:
                    await self._poll()
                trouble.set(self._db.outage)
            except Unavailable as error:
                trouble.set(str(error))
            if trouble.current:
                self._engine.note_outage()
            self._waiters.read_again()
            await wait_for(self._poll_now, self._bus.poll_interval)

    async def _poll(self) -> None:
        now = self._db.now()
        if self._dispatch.streams and abs(now - self._renewed_at) > LIVE_FOR // 4:
            streams = [stream.id for stream in self._dispatch.streams]
            await self._db.fetch(stored.RENEW_STREAMS, streams=streams, until=now + LIVE_FOR)
            self._renewed_at = now
        await self._catalog.refresh()
        await self._engine.poll()
