"""DeploymentService."""

import asyncio
import time
from datetime import timedelta

import msgspec

from headrace import wire
from headrace.durations import microseconds, spell
from headrace.errors import InvalidArgument
from headrace.v1 import deployments_pb2 as pb
from headrace.v1 import deployments_pb2_grpc, workflows_pb2
from headrace.v1.executions_pb2 import Arrangement
from headrace.v1.notices_pb2 import Notice
from headrace.v1.workers_pb2 import Schedule
from headrace_runtime import bus, paging, rpc
from headrace_scheduler import tree_views
from headrace_scheduler.acts import actor_of
from headrace_scheduler.agenda import Agenda
from headrace_scheduler.catalog import Catalog, no_such_deployment
from headrace_scheduler.overview import overview_of
from headrace_store import catalog as stored
from headrace_store import transitions
from headrace_store.database import Database
from headrace_store.events import timestamp
from headrace_store.overview import LIVE_WORKERS
from headrace_store.queues import switched_queues


class DeploymentApi(deployments_pb2_grpc.DeploymentServiceServicer):
    def __init__(self, db: Database, notices: bus.Bus, catalog: Catalog, agenda: Agenda) -> None:
        self._db, self._bus, self._catalog, self._agenda = db, notices, catalog, agenda

    @rpc.refusing
    async def GetDeployment(
        self, request: pb.GetDeploymentRequest, context: rpc.Context
    ) -> pb.GetDeploymentResponse:
        deployment = await self._get(request.name)
        tree = await self._catalog.tree(self._db, deployment.name, deployment.version)
        deployment.arrangement.CopyFrom(Arrangement(id=tree.version, nodes=tree_views.arranged(tree)))
        return pb.GetDeploymentResponse(deployment=deployment)

    @rpc.refusing
    async def GetOverview(
        self, request: pb.GetOverviewRequest, context: rpc.Context
    ) -> pb.GetOverviewResponse:
        period = (
            wire.timedelta_of(request.period, "the period")
            if request.HasField("period")
            else timedelta(hours=1)
        )
        if not timedelta(0) < period <= timedelta(days=30):
            raise InvalidArgument(
                f"the period is {spell(microseconds(period))}; give more than none, and at most 30d"
            )
        rows = [await self._row(request.deployment)] if request.deployment else await self._all()
        async with self._db.snapshot() as db:
            return await overview_of(db, self._catalog, rows, microseconds(period), self._db.now())

    @rpc.refusing
    async def ListWorkers(
        self, request: pb.ListWorkersRequest, context: rpc.Context
    ) -> pb.ListWorkersResponse:
        size, after = paging.page_size(request.page_size), paging.last_of(request.page_token, str.isprintable)
        if request.deployment:
            await self._row(request.deployment)
        # For its own workers, this replica knows better than the last renewal.
        here = {stream.worker: len(stream.held) for stream in self._agenda.dispatch.streams}
        rows = await self._db.fetch(LIVE_WORKERS, now=self._db.now(), after=after or "")
        everyone = (
            pb.Worker(
                name=name,
                build=build,
                slots=slots,
                busy=here.get(name, busy),
                connected_at=timestamp(connected_at),
                versions=msgspec.json.decode(offers),
                pools=msgspec.json.decode(pools),
            )
            for name, build, slots, busy, connected_at, offers, pools in rows
        )
        pool = self._catalog.pools.get(request.deployment)
        found = [
            worker
            for worker in everyone
            if request.deployment in ("", *worker.versions) or pool in worker.pools
        ]
        token = paging.token_of(found[size - 1].name) if len(found) > size else None
        return pb.ListWorkersResponse(workers=found[:size], next_page_token=token)

    @rpc.refusing
    async def SwitchDeployment(
        self, request: pb.SwitchDeploymentRequest, context: rpc.Context
    ) -> pb.SwitchDeploymentResponse:
        name = (await self._get(request.name)).name
        if not request.wait_only:
            await stored.switch(self._db, name, request.on, actor_of(request.actor))
            self._bus.publish(bus.CATALOG, Notice(catalog_changed=True))
        deployment = await self._get(name)
        return pb.SwitchDeploymentResponse(
            deployment=deployment, still_holding=not await self._until_held(name)
        )

    async def _until_held(self, name: str) -> bool:
        """Wait for the queue of a deployment that is off to turn HELD, so that a discard finds all of it."""
        queues, give_up = switched_queues(name), time.monotonic() + wire.WAIT_SECONDS
        # One that cannot be read can neither start nor be held, and must not be waited for.
        while name in self._catalog.switched_off and await self._db.fetch(
            transitions.ANY_JOB, queues=queues, except_ids=self._agenda.aside.faulty
        ):
            if time.monotonic() > give_up:
                return False
            self._agenda.look_for_work((queue, 0) for queue in queues)
            await asyncio.sleep(0.01)
        return True

    async def _get(self, name: str) -> pb.Deployment:
        return await self._view(await self._row(name))

    async def _row(self, name: str) -> stored.Deployment:
        for row in await self._all():
            if row.name == name:
                return row
        raise no_such_deployment(name)

    @rpc.refusing
    async def ListDeployments(
        self, request: pb.ListDeploymentsRequest, context: rpc.Context
    ) -> pb.ListDeploymentsResponse:
        size, after = (
            paging.page_size(request.page_size),
            paging.last_of(request.page_token, str.isprintable) or "",
        )
        rows = [row for row in await self._all() if row[0] > after]
        token = paging.token_of(rows[size - 1][0]) if len(rows) > size else None
        views = [await self._view(row) for row in rows[:size]]
        return pb.ListDeploymentsResponse(deployments=views, next_page_token=token)

    async def _all(self) -> list[stored.Deployment]:
        rows = await stored.all_deployments(self._db)
        # Afterwards, so that the catalog has a version for each of them.
        await self._catalog.refresh()
        return rows

    async def _view(self, row: stored.Deployment) -> pb.Deployment:
        name, source, created_at, switched_on, switched_by, switched_at = row[:6]
        version = self._catalog.current[name]
        return pb.Deployment(
            name=name,
            source=source,
            version=version,
            workflow=workflows_pb2.Workflow.FromString(
                await self._catalog.definition(self._db, name, version)
            ),
            workers=self._catalog.workers[name],
            created_at=timestamp(created_at),
            switched_on=bool(switched_on),
            switched_by=switched_by,
            switched_at=timestamp(switched_at),
            events=msgspec.json.decode(row.events) if row.events else None,
            schedule=Schedule(cron=row.cron, timezone=row.timezone) if row.cron else None,
            next_tick_at=timestamp(row.next_tick_at),
        )
