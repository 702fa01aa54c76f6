"""The unary form of the worker protocol. Each call stands in as a stream, for as long as it lasts."""

import asyncio
import time
from collections.abc import Sized

from msgspec import Struct

from headrace import wire
from headrace.errors import InvalidArgument, LimitExceeded, Overloaded, Unavailable
from headrace.names import check_name
from headrace.v1 import workers_pb2 as pb
from headrace_lifecycle import Command, Decision
from headrace_lifecycle.state import number_in
from headrace_runtime.service import wait_for
from headrace_scheduler import reports
from headrace_scheduler.agenda import Agenda
from headrace_scheduler.definitions import length_of
from headrace_scheduler.pollers import Pollers
from headrace_scheduler.streams import WorkerStream
from headrace_store import lookups, queues
from headrace_store.database import Database

_MOST_TASKS, _MOST_POOLS, _MOST_ENTRIES, _MOST_COUNTED = 1000, 1000, 10_000, 100_000
# How long a poll outlasts its wait for a claim that is under way, in seconds.
_OVERTIME = 5


async def poll(
    agenda: Agenda, pollers: Pollers, now: int, request: pb.PollTasksRequest
) -> pb.PollTasksResponse:
    if not request.pools:
        raise InvalidArgument("the poll names no pool; give at least one")
    _check_pools(request.pools)
    if not (0 < len(request.worker) <= 200 and request.worker.isprintable()):
        raise InvalidArgument(
            f"the worker's name {request.worker!r:.200} must be 1 to 200 printable characters"
        )
    count = min(request.count or 1, _MOST_TASKS)
    hello = pb.Hello(worker=request.worker, build=request.build, concurrency=count, pools=request.pools)
    wait = min(length_of(request.wait, "wait") / 1e6, wire.WAIT_SECONDS)
    deadline = time.monotonic() + wait
    stream, dispatch = WorkerStream(hello, {}, polls=True), agenda.dispatch
    pollers.note(request, now + int(wait * 1e6))
    dispatch.join(stream)
    try:
        agenda.look_for_work()
        while not (message := stream.take()) or not message.tasks:
            left = deadline - time.monotonic()
            # Giving up during a claim would waste it, and with a slow database every claim.
            over = (left <= 0 and not dispatch.has_work_for(stream)) or stream.draining
            if (over and stream not in dispatch.in_claim) or left < -_OVERTIME:
                return pb.PollTasksResponse()
            stream.wake.clear()
            await wait_for(stream.wake, max(left, 0) or 0.05)
        return pb.PollTasksResponse(tasks=[task for task in message.tasks if task.token in stream.held])
    finally:
        stream.end(Unavailable("the poll is over"))
        dispatch.leave(stream)
        for token in stream.take_back_unsent():
            agenda.hand_back(token)


class _Noted(Struct, frozen=True, gc=False):
    """Notes what a token names as its command is applied. If that is decided again, the later note stands."""

    command: Command
    token: str
    pools: dict[str, str | None]
    """None for a token that is stale. One that names nothing at all is left out."""

    def apply(self, decision: Decision) -> None:
        if task := decision.state.named_by(self.token):
            self.pools[self.token] = task.pool or ""
        elif number_in(self.token) <= decision.state.task_count:
            self.pools[self.token] = None
        self.command.apply(decision)


async def report(agenda: Agenda, request: pb.ReportTasksRequest, output_limit: int) -> pb.ReportTasksResponse:
    tokens = [
        *(entry.token for entry in request.logs),
        *request.heartbeats,
        *(one.token for one in request.reports),
    ]
    if len(tokens) > _MOST_ENTRIES:
        raise LimitExceeded(
            f"the call has {len(tokens):,} entries, and the limit is {_MOST_ENTRIES:,}; split it"
        )
    if agenda.inbox.full:
        raise Overloaded("the scheduler has too many reports in hand; try again shortly")
    stream, pools = WorkerStream(pb.Hello(), {}, polls=True), dict[str, str | None]()
    orders = reports.orders_of(stream, request, output_limit)
    for place, (order, token) in enumerate(zip(orders, tokens, strict=True)):
        order.command, order.report = _Noted(order.command, token, pools), str(place)
    agenda.inbox.add(orders)
    owed = {order.report for order in orders}
    try:
        async with asyncio.timeout(wire.WAIT_SECONDS):
            while owed:
                await stream.wake.wait()
                stream.wake.clear()
                if message := stream.take():
                    owed.difference_update(message.acknowledged)
    except TimeoutError:
        raise Unavailable("the reports are not yet stored; send them again") from None
    return pb.ReportTasksResponse(
        stale=[token for token, pool in pools.items() if pool is None],
        unknown=[token for token in dict.fromkeys(tokens) if token not in pools],
        pools={token: pool for token, pool in pools.items() if pool},
    )


async def count(db: Database, request: pb.CountPoolsRequest) -> pb.CountPoolsResponse:
    _check_pools(request.pools)
    response = pb.CountPoolsResponse()
    async with db.snapshot() as reader:
        for pool in request.pools:
            queue = queues.queue_of(queues.POOLS, check_name(pool, "pool"))
            [(response.waiting[pool],)] = await reader.fetch(
                lookups.COUNT_JOBS, queue=queue, limit=_MOST_COUNTED
            )
    return response


def _check_pools(pools: Sized) -> None:
    if len(pools) > _MOST_POOLS:
        raise LimitExceeded(
            f"the call names {len(pools):,} pools, and the limit is {_MOST_POOLS:,}; split it"
        )
