"""`client.operations`"""

import time
from collections.abc import AsyncIterator
from datetime import UTC
from typing import Any, Unpack

from headrace import wire
from headrace.client import blocking, rpcs
from headrace.client.actions import Item, action_of, request_id_of
from headrace.client.events import one_deployment
from headrace.client.executions import deadline_of
from headrace.client.filters import EventKeywords, Filter, event_filter_of, filter_of, keywords_of
from headrace.client.transport import Transport
from headrace.durations import Duration
from headrace.errors import DeadlineExceeded, InvalidArgument
from headrace.records import Operation
from headrace.statuses import OperationStatus
from headrace.v1 import operations_pb2 as pb
from headrace.values import encodable


class Operations:
    def __init__(self, transport: Transport, actor: str) -> None:
        self._transport, self._actor = transport, actor

    async def start(
        self,
        action: str,
        *,
        rate: float | None = None,
        dry_run: bool = False,
        note: str = "",
        step: str | None = None,
        item: Item = None,
        data: Any = None,
        expires_in: Duration | None = None,
        paused: bool = False,
        keep_children: bool = False,
        request_id: str | None = None,
        **filter: Unpack[Filter],
    ) -> Operation:
        """Store an operation that applies `action` to every match, oldest first, at most `rate` a second.

        It returns at once; `wait` waits for the end. A `dry_run` only counts, in `total`.
        `data` is what a resumed step gets, a skipped step's output, or a restart's data.
        """
        if isinstance(action, str) and action.lower() == "replay":
            keywords: Any = filter
            return await self.replay(rate=rate, dry_run=dry_run, request_id=request_id, **keywords)
        message = action_of(
            action,
            note=note,
            step=step,
            item=item,
            data=data,
            expires_in=expires_in,
            paused=paused,
            keep_children=keep_children,
        )
        return await self._start(rate, dry_run, request_id, action=message, filter=filter_of(filter))

    async def replay(
        self,
        *,
        test: bool = False,
        deployment: str | None = None,
        rate: float | None = None,
        dry_run: bool = False,
        request_id: str | None = None,
        **filter: Unpack[EventKeywords],
    ) -> Operation:
        """Store an operation that runs every matching event again, as `events.replay` does one."""
        replay = pb.Replay(filter=event_filter_of(filter), test=test, deployment=one_deployment(deployment))
        return await self._start(rate, dry_run, request_id, replay=replay)

    async def _start(
        self, rate: float | None, dry_run: bool, request_id: str | None, **what: Any
    ) -> Operation:
        if rate is not None and type(rate) not in (int, float):
            raise InvalidArgument(f"rate is {rate!r}; give a number of executions per second")
        request = pb.StartOperationRequest(
            rate=rate, dry_run=dry_run, actor=self._actor, request_id=request_id_of(request_id), **what
        )
        return _read((await self._transport.call(rpcs.START_OPERATION, request)).operation)

    async def get(self, id: str) -> Operation:
        """One operation, with its progress."""
        request = pb.GetOperationRequest(id=encodable(id))
        return _read((await self._transport.call(rpcs.GET_OPERATION, request)).operation)

    async def wait(self, id: str, *, timeout: Duration | None = None) -> Operation:
        """Wait until the operation is done or stopped. Raises `DeadlineExceeded` after `timeout`."""
        deadline, pause = deadline_of(timeout), 0.005
        while (operation := await self.get(id)).status == OperationStatus.RUNNING:
            if deadline is not None and time.monotonic() >= deadline:
                raise DeadlineExceeded(f"the time to wait for operation {id} ran out; it carries on")
            await self._transport.sleep(pause)
            pause = min(pause * 2, 0.1)
        return operation

    async def stop(self, id: str) -> Operation:
        """Stop an operation. What it has done stays done."""
        request = pb.StopOperationRequest(id=encodable(id), actor=self._actor)
        return _read((await self._transport.call(rpcs.STOP_OPERATION, request)).operation)

    async def list(self) -> AsyncIterator[Operation]:
        """Every operation, newest first."""
        async for page in self._transport.pages(rpcs.LIST_OPERATIONS, pb.ListOperationsRequest()):
            for operation in page.operations:
                yield _read(operation)


class SyncOperations(blocking.Blocking):
    start = blocking.method(Operations.start)
    replay = blocking.method(Operations.replay)
    get = blocking.method(Operations.get)
    wait = blocking.method(Operations.wait)
    stop = blocking.method(Operations.stop)
    list = blocking.iterator(Operations.list)


def _read(message: pb.Operation) -> Operation:
    return Operation(
        id=message.id,
        action="REPLAY" if message.HasField("replay") else wire.ACTIONS.word[message.action.kind],
        filter=keywords_of(message.replay.filter if message.HasField("replay") else message.filter),
        step=message.action.step or None,
        item=tuple(message.action.item),
        test=message.replay.test,
        deployment=message.replay.deployment or None,
        note=message.action.note or None,
        rate=message.rate if message.HasField("rate") else None,
        dry_run=message.dry_run,
        actor=message.actor,
        status=wire.OPERATION_STATUSES.word[message.status],
        total=message.total,
        applied=message.applied,
        refused=message.refused,
        message=message.message or None,
        created_at=message.created_at.ToDatetime(UTC),
        ended_at=wire.time_of(message, "ended_at"),
    )
