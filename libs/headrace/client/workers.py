"""`client.workers`"""

from collections.abc import AsyncIterator
from datetime import UTC

from headrace.client import blocking, rpcs
from headrace.client.transport import Transport
from headrace.overview import ConnectedWorker
from headrace.v1.deployments_pb2 import ListWorkersRequest
from headrace.values import encodable


class Workers:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def list(self, deployment: str | None = None) -> AsyncIterator[ConnectedWorker]:
        """The live workers of all schedulers, or those that offer one deployment, by name."""
        request = ListWorkersRequest(deployment=deployment and encodable(deployment))
        async for page in self._transport.pages(rpcs.LIST_WORKERS, request):
            for worker in page.workers:
                yield ConnectedWorker(
                    worker.name,
                    worker.build or None,
                    worker.slots,
                    worker.busy,
                    worker.connected_at.ToDatetime(UTC),
                    dict(sorted(worker.versions.items())),
                    worker.pools[:],
                )


class SyncWorkers(blocking.Blocking):
    list = blocking.iterator(Workers.list)
