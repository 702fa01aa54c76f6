"""The intake service."""

import asyncio
from contextlib import suppress

import grpc
from aiohttp import web
from prometheus_client import Metric

from headrace.errors import Unavailable
from headrace.v1 import events_pb2_grpc, intake_pb2_grpc, sources_pb2_grpc
from headrace_intake.admission import Admission
from headrace_intake.committer import Committer
from headrace_intake.event_api import EventApi
from headrace_intake.hooks import Hooks
from headrace_intake.http import Receiver
from headrace_intake.intake_api import IntakeApi
from headrace_intake.refusals import Refusals
from headrace_intake.runs import Runs
from headrace_intake.screening import Screening
from headrace_intake.source_api import SourceApi
from headrace_intake.webhooks import Webhooks
from headrace_runtime import metrics
from headrace_runtime.access import Tokens
from headrace_runtime.bus import Bus
from headrace_runtime.logs import Trouble
from headrace_runtime.service import Peer, Service, wait_for
from headrace_runtime.settings import Settings
from headrace_store.database import Database
from headrace_store.routes import Routes


class Intake(Service):
    def __init__(
        self, settings: Settings, db: Database, bus: Bus, scheduler: Peer, *, secrets_optional: bool = False
    ) -> None:
        super().__init__()
        self._db, self._bus = db, bus
        self._routes = routes = Routes()
        self._refusals = refusals = Refusals(db, routes)
        admission = Admission(settings.body_limit)
        receiver = Receiver(admission, settings.body_timeout.total_seconds())
        tokens = Tokens(settings.tokens.get_secret_value())
        self._committer = Committer(db, bus, routes, admission, Screening(secrets_optional), refusals)
        self._runs = Runs(scheduler, tokens, settings.body_limit)
        self._api = IntakeApi(self._committer, admission, refusals, self._runs)
        self._events = EventApi(db, bus, routes, settings)
        self._sources = SourceApi(db, routes, refusals, settings)
        self._webhooks = Webhooks(db, self._committer, admission, receiver, tokens, refusals)
        self._hooks = Hooks(scheduler, admission, receiver, settings.output_limit)

    def mount(self, server: grpc.aio.Server, app: web.Application) -> list[str]:
        metrics.serve(app, self._gauges)
        intake_pb2_grpc.add_IntakeServiceServicer_to_server(self._api, server)
        events_pb2_grpc.add_EventServiceServicer_to_server(self._events, server)
        sources_pb2_grpc.add_SourceServiceServicer_to_server(self._sources, server)
        app.router.add_post("/hooks/{source}", self._webhooks.deliver)
        hook = "/{verb:resume|cancel}/{token}"
        app.add_routes([web.get(hook, self._hooks.confirm), web.post(hook, self._hooks.call)])
        app.on_cleanup.append(self._hooks.close)
        return [f"headrace.v1.{name}Service" for name in ("Intake", "Event", "Source")]

    def unready(self) -> str | None:
        return self._db.outage

    async def run(self) -> None:
        trouble = Trouble("the database is back")
        async with asyncio.TaskGroup() as group:
            group.create_task(self._committer.run())
            await self._catch_up()
            while not await wait_for(self.stopping, 1):
                await self._db.ping()
                trouble.set(self._db.outage)
                await self._catch_up()
            self._committer.close()
        self._api.streams.close()
        await self._runs.close()
        await self._catch_up()

    async def _gauges(self) -> list[Metric]:
        return [metrics.connected("intake", database=not self._db.outage, nats=self._bus.connected)]

    async def _catch_up(self) -> None:
        if not self._db.outage:
            with suppress(Unavailable):
                await self._refusals.store()
                await self._routes.refresh(self._db)
