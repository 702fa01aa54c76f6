"""`client.deployments`"""

from collections.abc import AsyncIterator, Iterable, Iterator
from datetime import UTC

from headrace.client import blocking, rpcs
from headrace.client.transport import Transport
from headrace.records import Deployment
from headrace.v1 import deployments_pb2 as pb
from headrace.v1.workflows_pb2 import Node
from headrace.values import encodable


class Deployments:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def get(self, name: str) -> Deployment:
        """One deployment."""
        request = pb.GetDeploymentRequest(name=encodable(name))
        return _read((await self._transport.call(rpcs.GET_DEPLOYMENT, request)).deployment)

    async def list(self) -> AsyncIterator[Deployment]:
        """Every deployment, by name."""
        request = pb.ListDeploymentsRequest()
        while True:
            page = await self._transport.call(rpcs.LIST_DEPLOYMENTS, request)
            for deployment in page.deployments:
                yield _read(deployment)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token


class SyncDeployments(blocking.Blocking):
    get = blocking.method(Deployments.get)
    list = blocking.iterator(Deployments.list)


def _read(message: pb.Deployment) -> Deployment:
    return Deployment(
        message.name,
        message.source,
        message.version,
        list(_step_names(message.workflow.nodes)),
        message.workers,
        message.created_at.ToDatetime(UTC),
    )


def _step_names(nodes: Iterable[Node]) -> Iterator[str]:
    for node in nodes:
        if node.HasField("step"):
            yield node.step.name
        else:
            yield from _step_names(getattr(node, node.WhichOneof("kind") or "").nodes)
