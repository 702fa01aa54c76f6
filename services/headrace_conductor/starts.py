"""Starting a workflow."""

from typing import Annotated, Literal

import msgspec

from headrace.client import rpcs
from headrace.errors import InvalidArgument, InvalidState
from headrace.names import new_id
from headrace.v1.intake_pb2 import DeliverRequest
from headrace.values import encodable
from headrace_conductor import calls, shapes
from headrace_conductor.core import Core
from headrace_conductor.registry import Registry
from headrace_conductor.shapes import Count, Json, Shape


class StartRequest(Shape):
    name: str = ""
    version: Count = 0
    input: Json = {}
    correlation_id: str | None = None
    task_to_domain: dict[str, str] = {}
    priority: Annotated[int, msgspec.Meta(ge=0, le=99)] = 0
    workflow_def: Json = {}
    idempotency_key: str = ""
    idempotency_strategy: Literal["FAIL", "RETURN_EXISTING", "FAIL_ON_RUNNING"] = "FAIL"


def read_start(given: object) -> StartRequest:
    fields = shapes.without_nulls(given, "the request to start a workflow")
    shapes.refuse_set(fields, "the request", "externalInputPayloadStoragePath")
    request = shapes.read(StartRequest, fields, "the request to start a workflow")
    if not (request.name or request.workflow_def):
        raise InvalidArgument("the request to start a workflow has no name; give one")
    return request


async def start(
    core: Core, registry: Registry, request: StartRequest, key: str = "", test: bool = False
) -> str:
    """Returns the workflow's id. With a `key`, asking again starts nothing."""
    source = await registry.deployment(request.name, request.version, request.workflow_def)
    body = calls.encode(
        calls.Start(request.input, request.correlation_id, request.task_to_domain, request.priority)
    )
    delivery = DeliverRequest(source=source, body=body, priority=request.priority, test=test)
    delivery.key = encodable(request.idempotency_key) or key or new_id()
    while True:
        receipt = await core.call(rpcs.DELIVER, delivery)
        if not receipt.execution_ids:
            raise InvalidState(f"nothing was started: {receipt.note}")
        id, strategy = receipt.execution_ids[0], request.idempotency_strategy
        if not (receipt.duplicate and request.idempotency_key) or strategy == "RETURN_EXISTING":
            return id
        if strategy == "FAIL" or not (await core.execution(id)).HasField("ended_at"):
            raise InvalidState(
                f"workflow {id} already has the idempotencyKey {request.idempotency_key!r:.200}"
            )
        # Of several who find that one ended, only one can start its successor.
        delivery.key = f"after {id}"
