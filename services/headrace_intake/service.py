"""The intake service."""

import asyncio

import grpc
from aiohttp import web

from headrace.v1 import events_pb2_grpc, intake_pb2_grpc
from headrace_intake.admission import Admission
from headrace_intake.committer import Committer
from headrace_intake.grpc_api import EventApi, IntakeApi
from headrace_intake.hooks import Hooks
from headrace_intake.routes import Routes
from headrace_intake.webhooks import Webhooks
from headrace_runtime.bus import Bus
from headrace_runtime.logs import Trouble
from headrace_runtime.service import Service, wait_for
from headrace_runtime.settings import Settings
from headrace_store.database import Database


class Intake(Service):
    def __init__(self, settings: Settings, db: Database, bus: Bus, scheduler_address: str) -> None:
        super().__init__()
        self._db = db
        admission = Admission(settings.body_limit)
        routes = Routes(db)
        self._committer = Committer(db, bus, routes, admission)
        self._events = EventApi(db, bus, routes)
        self._hooks = Hooks(scheduler_address, admission, settings.output_limit)
        self._api = IntakeApi(self._committer)
        self._webhooks = Webhooks(self._committer, admission)

    def mount(self, server: grpc.aio.Server, app: web.Application) -> list[str]:
        intake_pb2_grpc.add_IntakeServiceServicer_to_server(self._api, server)
        events_pb2_grpc.add_EventServiceServicer_to_server(self._events, server)
        app.router.add_post("/hooks/{source}", self._webhooks.deliver)
        hook = "/{verb:resume|cancel}/{token}"
        app.add_routes([web.get(hook, self._hooks.confirm), web.post(hook, self._hooks.call)])
        app.on_cleanup.append(self._hooks.close)
        return ["headrace.v1.IntakeService", "headrace.v1.EventService"]

    def unready(self) -> str | None:
        return self._db.outage

    async def run(self) -> None:
        trouble = Trouble("the database is back")
        async with asyncio.TaskGroup() as group:
            group.create_task(self._committer.run())
            while not await wait_for(self.stopping, 1):
                await self._db.ping()
                trouble.set(self._db.outage)
            self._committer.close()
        self._api.streams.close()
