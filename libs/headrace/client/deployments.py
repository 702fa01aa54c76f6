"""`client.deployments`"""

from collections.abc import AsyncIterator, Iterable, Iterator
from datetime import UTC
from typing import Unpack

from headrace import wire
from headrace.client import blocking, rpcs
from headrace.client.filters import Narrowing
from headrace.client.operations import Operations
from headrace.client.overview import overviews_of
from headrace.client.transport import Transport
from headrace.durations import Duration, parse_duration
from headrace.overview import Overview
from headrace.records import Deployment, Operation
from headrace.statuses import Action
from headrace.v1 import deployments_pb2 as pb
from headrace.v1.workflows_pb2 import Node
from headrace.values import encodable


class Deployments:
    def __init__(self, transport: Transport, actor: str) -> None:
        self._transport, self._actor = transport, actor
        self._operations = Operations(transport, actor)

    async def get(self, name: str) -> Deployment:
        """One deployment."""
        request = pb.GetDeploymentRequest(name=encodable(name))
        return _read((await self._transport.call(rpcs.GET_DEPLOYMENT, request)).deployment)

    async def overview(self, name: str | None = None, *, period: Duration | None = None) -> list[Overview]:
        """How each deployment is doing, or the one named. Endings go back about `period`, an hour by default."""
        request = pb.GetOverviewRequest(
            deployment=name and encodable(name),
            period=None if period is None else parse_duration(period, "period"),
        )
        return overviews_of(await self._transport.call(rpcs.GET_OVERVIEW, request))

    async def list(self) -> AsyncIterator[Deployment]:
        """Every deployment, by name."""
        async for page in self._transport.pages(rpcs.LIST_DEPLOYMENTS, pb.ListDeploymentsRequest()):
            for deployment in page.deployments:
                yield _read(deployment)

    async def switch_off(self, name: str) -> Deployment:
        """Hold new deliveries, and what has yet to start. Executions that have started carry on."""
        return await self._switch(name, on=False)

    async def switch_on(self, name: str) -> Deployment:
        """Let new deliveries run. What is HELD stays so until it is released."""
        return await self._switch(name, on=True)

    async def release(
        self, name: str, rate: float | None = None, *, dry_run: bool = False, **filter: Unpack[Narrowing]
    ) -> Operation:
        """Start releasing HELD executions, oldest first, at most `rate` a second."""
        return await self._operations.start(
            Action.RELEASE, deployment=name, rate=rate, dry_run=dry_run, **filter
        )

    async def discard(
        self,
        name: str,
        rate: float | None = None,
        *,
        note: str = "",
        dry_run: bool = False,
        **filter: Unpack[Narrowing],
    ) -> Operation:
        """Start cancelling HELD executions."""
        start = self._operations.start
        return await start(Action.DISCARD, deployment=name, rate=rate, note=note, dry_run=dry_run, **filter)

    async def _switch(self, name: str, on: bool) -> Deployment:
        request = pb.SwitchDeploymentRequest(name=encodable(name), on=on, actor=self._actor)
        while True:
            response = await self._transport.call(rpcs.SWITCH_DEPLOYMENT, request, held=wire.WAIT_SECONDS)
            if not response.still_holding:
                return _read(response.deployment)
            request.wait_only = True


class SyncDeployments(blocking.Blocking):
    get = blocking.method(Deployments.get)
    overview = blocking.method(Deployments.overview)
    list = blocking.iterator(Deployments.list)
    switch_off = blocking.method(Deployments.switch_off)
    switch_on = blocking.method(Deployments.switch_on)
    release = blocking.method(Deployments.release)
    discard = blocking.method(Deployments.discard)


def _read(message: pb.Deployment) -> Deployment:
    return Deployment(
        message.name,
        message.source,
        message.version,
        list(_step_names(message.workflow.nodes)),
        message.workers,
        message.created_at.ToDatetime(UTC),
        message.switched_on,
        message.switched_by or None,
        wire.time_of(message, "switched_at"),
        message.events[:] or None,
        message.schedule.cron or None,
        message.schedule.timezone or None,
        wire.time_of(message, "next_tick_at"),
    )


def _step_names(nodes: Iterable[Node]) -> Iterator[str]:
    for node in nodes:
        if node.HasField("step"):
            yield node.step.name
        elif node.HasField("switch"):
            for case in node.switch.cases:
                yield from _step_names(case.nodes)
        else:
            yield from _step_names(getattr(node, node.WhichOneof("kind") or "").nodes)
