"""Starting a workflow."""

from contextlib import suppress
from typing import Literal

from headrace.client import rpcs
from headrace.errors import InvalidArgument, InvalidState, NotFound
from headrace.keys import digest
from headrace.names import new_id
from headrace.v1.documents_pb2 import PutDocumentRequest
from headrace.v1.intake_pb2 import DeliverRequest
from headrace.values import encodable
from headrace_conductor import calls, shapes
from headrace_conductor.core import Core
from headrace_conductor.registry import Registry
from headrace_conductor.shapes import Count, Json, Priority, Shape, TaskToDomain


class StartRequest(Shape):
    name: str = ""
    version: Count = 0
    input: Json = {}
    correlation_id: str | None = None
    task_to_domain: TaskToDomain = {}
    priority: Priority = 0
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
    given, strategy = encodable(request.idempotency_key), request.idempotency_strategy
    if given and strategy == "FAIL_ON_RUNNING":
        return await _start_unless_running(core, delivery, given)
    delivery.key = given or key or new_id()
    id, is_new = await _deliver(core, delivery)
    if given and strategy == "FAIL" and not is_new:
        raise _taken(id, given)
    return id


async def _start_unless_running(core: Core, delivery: DeliverRequest, key: str) -> str:
    """Each successor's key names the one before, so of several who find that one ended, only one can start it."""
    # Without this note of the latest, each start would have to go through all of them.
    note = f"conductor/keys/{digest(delivery.source, key)}"
    before = noted.data.decode() if (noted := await core.document(note)) else None
    while True:
        with suppress(NotFound):
            if before and not (await core.execution(before)).HasField("ended_at"):
                raise _taken(before, key)
        delivery.key = f"after {before}" if before else key
        id, is_new = await _deliver(core, delivery)
        if is_new:
            if before:
                await core.call(rpcs.PUT_DOCUMENT, PutDocumentRequest(name=note, data=id.encode()))
            return id
        before = id


async def _deliver(core: Core, delivery: DeliverRequest) -> tuple[str, bool]:
    receipt = await core.call(rpcs.DELIVER, delivery)
    if not receipt.execution_ids:
        raise InvalidState(f"nothing was started: {receipt.note}")
    return receipt.execution_ids[0], not receipt.duplicate


def _taken(id: str, key: str) -> InvalidState:
    return InvalidState(f"workflow {id} already has the idempotencyKey {key!r:.200}; use another key")
