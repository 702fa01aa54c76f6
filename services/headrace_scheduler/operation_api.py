"""OperationService."""

from headrace import values, wire
from headrace.errors import InvalidArgument, InvalidState, NotFound
from headrace.names import is_id, new_id, request_key
from headrace.statuses import OperationStatus
from headrace.v1 import operations_pb2 as pb
from headrace.v1 import operations_pb2_grpc
from headrace.v1.actions_pb2 import ACTION_KIND_RELEASE
from headrace_runtime import paging, rpc
from headrace_scheduler.acts import act_of, actor_of
from headrace_scheduler.catalog import no_such_deployment
from headrace_scheduler.operating import Operating, replay_targets, targets
from headrace_store import catalog, event_lookups, listing, operations
from headrace_store.database import Connection, Database, Row
from headrace_store.events import timestamp

_SLOWEST, _FASTEST = 1e-5, 1e6


class OperationApi(operations_pb2_grpc.OperationServiceServicer):
    def __init__(self, db: Database, operating: Operating, data_limit: int) -> None:
        self._db, self._operating, self._data_limit = db, operating, data_limit

    @rpc.refusing
    async def StartOperation(
        self, request: pb.StartOperationRequest, context: rpc.Context
    ) -> pb.StartOperationResponse:
        now, key = self._db.now(), request_key(request.request_id)
        releasing = request.filter.deployment if request.action.kind == ACTION_KIND_RELEASE else None
        self._check(request, releasing)
        total = await self._count(request, now)
        request.actor = actor_of(request.actor)
        done = request.dry_run or not total
        operation = operations.Stored(
            id=new_id(),
            request=key,
            releasing=releasing,
            status=(OperationStatus.DONE if done else OperationStatus.RUNNING).value,
            total=total,
            applied=0,
            refused=0,
            message=b"",
            created_at=now,
            ended_at=now if done else None,
            due_at=None if done else now,
            last_id="",
            definition=request.SerializeToString(),
        )
        async with self._db.transaction() as db:
            # In turn with switches and other starts, so that no release slips past a switch and no repeat doubles.
            await db.fetch(catalog.LOCK)
            if not (rows := await db.fetch(operations.BY_REQUEST, request=key)):
                await _check_deployment(
                    db, request.filter.deployment, bool(releasing) and not request.dry_run
                )
                await db.fetch(operations.ADD, **operation._asdict())
        self._operating.look_by(operation.due_at)
        return pb.StartOperationResponse(operation=_view(rows[0] if rows else operation))

    @rpc.refusing
    async def GetOperation(
        self, request: pb.GetOperationRequest, context: rpc.Context
    ) -> pb.GetOperationResponse:
        return pb.GetOperationResponse(operation=await self._get(request.id))

    @rpc.refusing
    async def ListOperations(
        self, request: pb.ListOperationsRequest, context: rpc.Context
    ) -> pb.ListOperationsResponse:
        # "g" sorts after every id.
        size, before = paging.page_size(request.page_size), paging.last_of(request.page_token, is_id) or "g"
        rows = await self._db.fetch(operations.PAGE, before=before, limit=size + 1)
        views = [_view(row) for row in rows[:size]]
        for view in views:
            if view.HasField("action"):
                view.action.ClearField("data")
        token = paging.token_of(views[-1].id) if len(rows) > size else None
        return pb.ListOperationsResponse(operations=views, next_page_token=token)

    @rpc.refusing
    async def StopOperation(
        self, request: pb.StopOperationRequest, context: rpc.Context
    ) -> pb.StopOperationResponse:
        if is_id(request.id):
            why = f"{actor_of(request.actor)} stopped it".encode()
            await self._db.fetch(operations.STOP, operation=request.id, why=why, now=self._db.now())
        return pb.StopOperationResponse(operation=await self._get(request.id))

    async def _count(self, request: pb.StartOperationRequest, now: int) -> int:
        async with self._db.snapshot() as db:
            if not request.HasField("replay"):
                return await listing.count(
                    db, targets(request, act_of(request.action, request.actor, now), now)
                )
            replay = request.replay
            if request.HasField("action") or request.HasField("filter"):
                raise InvalidArgument(
                    "a replay has a filter of its own, and takes no action; leave those out"
                )
            bindings = [(row.name, row.source) for row in await catalog.all_deployments(db)]
            if replay.deployment and (replay.deployment, replay.filter.source) not in bindings:
                raise InvalidArgument(
                    f"to replay on deployment {replay.deployment!r:.200}, give the source that feeds it"
                )
            return await event_lookups.count(db, replay_targets(request, now))

    def _check(self, request: pb.StartOperationRequest, releasing: str | None) -> None:
        values.check_size(len(request.action.data), self._data_limit, "the data")
        if not (request.filter.ByteSize() or request.replay.filter.ByteSize()):
            raise InvalidArgument(
                "the filter is empty, and would match everything; give a deployment or a source, a status or ids"
            )
        if releasing == "":
            raise InvalidArgument("a release must name its deployment")
        if request.HasField("rate") and not _SLOWEST <= request.rate <= _FASTEST:
            raise InvalidArgument(
                f"the rate is {request.rate:g}; give from {_SLOWEST:.5f} to {_FASTEST:,.0f} a second"
            )

    async def _get(self, id: str) -> pb.Operation:
        rows = await self._db.fetch(operations.BY_ID, id=id) if is_id(id) else None
        if not rows:
            raise NotFound(f"there is no operation {id!r:.200}; check the id")
        return _view(rows[0])


async def _check_deployment(db: Connection, name: str, must_be_on: bool) -> None:
    if not name:
        return
    if not (rows := await db.fetch(catalog.SWITCHED_ON, name=name)):
        raise no_such_deployment(name)
    if must_be_on and not rows[0][0]:
        raise InvalidState(f"deployment {name} is off, so nothing can be released; switch it on first")


def _view(row: Row) -> pb.Operation:
    stored = operations.Stored(*row)
    request = pb.StartOperationRequest.FromString(stored.definition)
    return pb.Operation(
        id=stored.id,
        action=None if request.HasField("replay") else request.action,
        filter=None if request.HasField("replay") else request.filter,
        replay=request.replay if request.HasField("replay") else None,
        rate=request.rate if request.HasField("rate") else None,
        dry_run=request.dry_run,
        actor=request.actor,
        status=wire.OPERATION_STATUSES.number[stored.status],
        total=stored.total,
        applied=stored.applied,
        refused=stored.refused,
        message=stored.message.decode(),
        created_at=timestamp(stored.created_at),
        ended_at=timestamp(stored.ended_at),
    )
