"""The two clients. Calls made at the same time share messages on a stream."""

from typing import Self

import grpc

from headrace.client import blocking
from headrace.client.actions import actor_of
from headrace.client.async_transport import AsyncTransport
from headrace.client.deliveries import Deliveries
from headrace.client.deployments import Deployments, SyncDeployments
from headrace.client.documents import Documents, SyncDocuments
from headrace.client.events import Events, SyncEvents
from headrace.client.executions import Executions, SyncExecutions
from headrace.client.operations import Operations, SyncOperations
from headrace.client.pools import Pools, SyncPools
from headrace.client.sources import Sources, SyncSources
from headrace.client.sync_transport import SyncTransport
from headrace.client.transport import address_of
from headrace.client.workers import SyncWorkers, Workers
from headrace.credentials import Credentials, Tls
from headrace.durations import Duration


class Client(Deliveries):
    """Calls Headrace from asyncio.

    `address` is "host:port" for both intake and the scheduler; the two can also be given apart.
    The defaults are HEADRACE_INTAKE_ADDRESS and HEADRACE_SCHEDULER_ADDRESS, then HEADRACE_ADDRESS,
    then 127.0.0.1:7440. A service has `timeout` to answer a call, and one that is unavailable or
    overloaded is tried again for `retry_for`. `actor` is recorded with each action; the default is
    HEADRACE_ACTOR, or user@host. `token` defaults to HEADRACE_TOKEN. `tls` is True, or the path of the
    authorities to trust; it defaults to HEADRACE_TLS_CA or HEADRACE_TLS.
    """

    _transport: AsyncTransport

    def __init__(
        self,
        address: str | None = None,
        *,
        intake_address: str | None = None,
        scheduler_address: str | None = None,
        token: str | None = None,
        tls: Tls | None = None,
        timeout: Duration = "30s",
        retry_for: Duration = "30s",
        actor: str | None = None,
    ) -> None:
        addresses = _addresses(address, intake_address, scheduler_address)
        super().__init__(AsyncTransport(addresses, Credentials(token, tls), timeout, retry_for))
        actor = actor_of(actor)
        self.executions = Executions(self._transport, actor)
        self.deployments = Deployments(self._transport, actor)
        self.operations = Operations(self._transport, actor)
        self.events = Events(self._transport)
        self.sources = Sources(self._transport)
        self.workers = Workers(self._transport)
        self.pools = Pools(self._transport, actor)
        self.documents = Documents(self._transport)

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class SyncClient(blocking.Blocking):
    """`Client` for code without asyncio. One instance can serve many threads.

    A `channel` that you opened is used in place of the addresses, and is yours to close.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        intake_address: str | None = None,
        scheduler_address: str | None = None,
        token: str | None = None,
        tls: Tls | None = None,
        timeout: Duration = "30s",
        retry_for: Duration = "30s",
        actor: str | None = None,
        channel: grpc.Channel | None = None,
    ) -> None:
        addresses = _addresses(address, intake_address, scheduler_address)
        self._transport = SyncTransport(addresses, Credentials(token, tls), timeout, retry_for, channel)
        super().__init__(Deliveries(self._transport))
        actor = actor_of(actor)
        self.executions = SyncExecutions(Executions(self._transport, actor))
        self.deployments = SyncDeployments(Deployments(self._transport, actor))
        self.operations = SyncOperations(Operations(self._transport, actor))
        self.events = SyncEvents(Events(self._transport))
        self.sources = SyncSources(Sources(self._transport))
        self.workers = SyncWorkers(Workers(self._transport))
        self.pools = SyncPools(Pools(self._transport, actor))
        self.documents = SyncDocuments(Documents(self._transport))

    deliver = blocking.method(Deliveries.deliver)
    run = blocking.method(Deliveries.run)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _addresses(address: str | None, intake: str | None, scheduler: str | None) -> dict[str, str]:
    return {
        "intake": address_of("intake", intake, address),
        "scheduler": address_of("scheduler", scheduler, address),
    }
