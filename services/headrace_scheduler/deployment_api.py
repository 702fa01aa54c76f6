"""DeploymentService."""

from headrace.errors import NotFound
from headrace.v1 import deployments_pb2 as pb
from headrace.v1 import deployments_pb2_grpc, workflows_pb2
from headrace_runtime import rpc
from headrace_scheduler import filters
from headrace_scheduler.catalog import Catalog
from headrace_store import catalog as stored
from headrace_store.database import Database, Row
from headrace_store.events import timestamp


class DeploymentApi(deployments_pb2_grpc.DeploymentServiceServicer):
    def __init__(self, db: Database, catalog: Catalog) -> None:
        self._db, self._catalog = db, catalog

    @rpc.refusing
    async def GetDeployment(
        self, request: pb.GetDeploymentRequest, context: rpc.Context
    ) -> pb.GetDeploymentResponse:
        for row in await self._all():
            if row[0] == request.name:
                return pb.GetDeploymentResponse(deployment=await self._view(row))
        raise NotFound(
            f"there is no deployment named {request.name!r:.200}; check the name, or start a worker that offers it"
        )

    @rpc.refusing
    async def ListDeployments(
        self, request: pb.ListDeploymentsRequest, context: rpc.Context
    ) -> pb.ListDeploymentsResponse:
        size, after = filters.page_size(request.page_size), filters.last_of(request.page_token) or ""
        rows = [row for row in await self._all() if row[0] > after]
        token = filters.token_of(rows[size - 1][0]) if len(rows) > size else None
        views = [await self._view(row) for row in rows[:size]]
        return pb.ListDeploymentsResponse(deployments=views, next_page_token=token)

    async def _all(self) -> list[Row]:
        rows = await self._db.fetch(stored.DEPLOYMENTS)
        # Afterwards, so that the catalog has a version for each of them.
        await self._catalog.refresh()
        return rows

    async def _view(self, row: Row) -> pb.Deployment:
        name, source, created_at = row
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
        )
