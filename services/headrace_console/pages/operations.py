"""Acting on many executions: the count first, then the operation and its progress."""

import re
from datetime import UTC, datetime

from aiohttp import web

from headrace.client import rpcs
from headrace.errors import InvalidArgument, InvalidState
from headrace.v1 import operations_pb2 as pb
from headrace.v1.executions_pb2 import ExecutionFilter
from headrace_console import filters
from headrace_console.pages.actions import action_of, kind_of
from headrace_console.pages.executions import MOST_COUNTED, MOST_READ, count, newest
from headrace_console.rendering import url
from headrace_console.visits import ACTOR, Visit, redirect

_STANDING = ("status", "reason", "workflow_status", "failed_step")


async def recent(visit: Visit) -> web.Response:
    request = pb.ListOperationsRequest(page_size=50, page_token=visit.query("page"))
    return visit.page("operations", page=await visit.call(rpcs.LIST_OPERATIONS, request))


async def show(visit: Visit) -> web.Response:
    operation = (await visit.call(rpcs.GET_OPERATION, pb.GetOperationRequest(id=visit.path["id"]))).operation
    # What it has been through no longer stands as it did.
    affected = {
        name: value for name, value in filters.written(operation.filter).items() if name not in _STANDING
    }
    return visit.page("operation", operation=operation, affected=affected)


async def ask(visit: Visit, problem: str | None = None) -> web.Response:
    name, filter = visit.query("action"), _filter(visit)
    if name == "release" and filter.ids and not filter.deployment:
        names = {execution.deployment for execution in (await newest(visit, filter, 1000)).executions}
        filter.deployment = names.pop() if len(names) == 1 else ""
    if name == "release" and not filter.deployment:
        raise InvalidArgument("a release takes one deployment at a time; add one to the filter")
    shown, now = filters.written(filter), datetime.now(UTC)
    most = MOST_COUNTED if shown.keys() <= {"deployment", "status"} or "failed_step" in shown else MOST_READ
    total = await count(visit, filter, most, kind_of(name))
    # What arrives while the person reads the count is not part of it.
    is_closed = filter.ids or (filter.HasField("until") and filter.until.ToDatetime(UTC) <= now)
    counted = shown if is_closed else shown | {"until": now.isoformat()}
    return visit.page(
        "operation_new",
        400 if problem else 200,
        name=name,
        filter=filter,
        total=total,
        target=url("operations", "new", action=name, **counted),
        problem=problem,
    )


async def start(visit: Visit) -> web.Response:
    try:
        request = pb.StartOperationRequest(
            action=action_of(visit, visit.query("action")),
            filter=_filter(visit),
            rate=_rate(visit.field("rate")),
            actor=ACTOR,
            request_id=visit.field("request_id"),
        )
        await _check_count(visit, request)
        response = await visit.call(rpcs.START_OPERATION, request, held=60)
    except (InvalidArgument, InvalidState) as error:
        return await ask(visit, str(error))
    return redirect(url("operations", response.operation.id))


async def stop(visit: Visit) -> web.Response:
    request = pb.StopOperationRequest(id=visit.path["id"], actor=ACTOR)
    operation = (await visit.call(rpcs.STOP_OPERATION, request)).operation
    stopped = operation.status == pb.OPERATION_STATUS_STOPPED
    return redirect(url("operations", operation.id, done="stop" * stopped))


async def _check_count(visit: Visit, request: pb.StartOperationRequest) -> None:
    """Older executions can come to match while the person reads the count. A capped count is not sent."""
    if shown := re.fullmatch("[0-9]{1,9}", visit.field("counted")):
        most = int(shown[0])
        if (await count(visit, request.filter, most, request.action.kind)).capped:
            raise InvalidState(
                f"more match now than the {most:,} that you saw, so nothing was done; confirm the new count"
            )


def _filter(visit: Visit) -> ExecutionFilter:
    if not (given := filters.given_in(visit.request.query)):
        raise InvalidArgument(
            "with no filter, that would apply to everything; tick some executions, or filter first"
        )
    return filters.read(given)


def _rate(text: str) -> float | None:
    try:
        return float(text) if text else None
    except ValueError:
        raise InvalidArgument(f"the rate is {text!r:.200}; give how many a second, such as 10") from None
