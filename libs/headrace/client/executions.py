"""`client.executions`"""

import time
from collections.abc import AsyncIterator
from datetime import UTC
from typing import Any, Unpack

from headrace import values, wire
from headrace.client import blocking, rpcs
from headrace.client.actions import Item, action_of, request_id_of
from headrace.client.filters import Filter, Words, filter_of
from headrace.client.reading import (
    execution_of,
    executions_of,
    get_execution,
    get_message,
    rest_after,
    task_of,
)
from headrace.client.transport import Transport
from headrace.durations import Duration, parse_duration
from headrace.errors import DeadlineExceeded, InvalidArgument, InvalidState
from headrace.records import Execution, LogLine, Task
from headrace.statuses import TERMINAL, Action
from headrace.v1 import executions_pb2 as pb

_ENDED = frozenset(wire.STATUSES.numbers(TERMINAL))


class Executions:
    """Each action returns the execution as it left it, or raises `InvalidState` naming the status.

    An action that repeats a `request_id` gets the first answer, and changes nothing.
    """

    def __init__(self, transport: Transport, actor: str) -> None:
        self._transport, self._actor = transport, actor

    async def get(self, id: str) -> Execution:
        """One execution, with its steps, tasks and history. Of more than 1,000 tasks it has only some."""
        return await get_execution(self._transport, id)

    async def wait(self, id: str, status: Words = None, *, timeout: Duration | None = None) -> Execution:
        """Wait until the execution ends, or has the `status` given, and return it.

        Raises `InvalidState` if it ends without reaching `status`, and `DeadlineExceeded` after `timeout`.
        """
        wanted = wire.STATUSES.numbers(status)
        request = pb.WaitExecutionRequest(id=values.encodable(id), statuses=wanted)
        reached = await wait_for(self._transport, request, deadline_of(timeout))
        if wanted and reached.status not in wanted:
            raise InvalidState(
                f"execution {id} ended {wire.STATUSES.word[reached.status]}, so it will not become "
                + " or ".join(wire.STATUSES.words(wanted))
            )
        return await self.get(id)

    async def watch(self, id: str) -> AsyncIterator[Execution]:
        """The execution now and after each change, until it has ended. Changes close together come as one."""
        last = None
        while True:
            message = await get_message(self._transport, id)
            if (execution := await execution_of(self._transport, message, earlier=last)) != last:
                yield (last := execution)
            if message.status in _ENDED:
                return
            await self._transport.sleep(rest_after(message))
            request = pb.WaitExecutionRequest(id=message.id, after_revision=message.revision)
            await self._transport.call(rpcs.WAIT_EXECUTION, request, held=wire.WAIT_SECONDS)

    async def tasks(self, id: str, *, step: str | None = None, status: Words = None) -> AsyncIterator[Task]:
        """All its tasks, oldest first, or those of one `step` and with a `status` given."""
        if step == "":
            raise InvalidArgument("the step is empty; give a name, or leave it out")
        request = pb.ListTasksRequest(
            execution_id=values.encodable(id),
            step=step and values.encodable(step),
            statuses=wire.TASK_STATUSES.numbers(status),
            page_size=1000,
        )
        async for page in self._transport.pages(rpcs.LIST_TASKS, request):
            for task in page.tasks:
                yield task_of(task)

    async def logs(self, id: str) -> list[LogLine]:
        """What its steps wrote to `ctx.log`, oldest first."""
        request = pb.ListLogLinesRequest(execution_id=values.encodable(id), page_size=200)
        return [
            LogLine(line.step, line.task, line.attempt, line.at.ToDatetime(UTC), line.level, line.text)
            async for page in self._transport.pages(rpcs.LIST_LOG_LINES, request)
            for line in page.lines
        ]

    async def count(self, *, limit: int | None = None, **filter: Unpack[Filter]) -> int:
        """How many executions match. It stops at a `limit`, which is quicker when many do."""
        if limit is not None and not (type(limit) is int and 0 < limit < 1 << 32):
            raise InvalidArgument(f"limit is {limit!r:.200}; give a whole number above 0, or leave it out")
        request = pb.CountExecutionsRequest(filter=filter_of(filter), limit=limit)
        return (await self._transport.call(rpcs.COUNT_EXECUTIONS, request)).count

    async def list(self, *, details: bool = True, **filter: Unpack[Filter]) -> AsyncIterator[Execution]:
        """The executions that match, newest first.

        `details=False` is quicker: it leaves output, error, arrangement, steps and history empty.
        """
        request = pb.ListExecutionsRequest(filter=filter_of(filter), details=details)
        async for page in self._transport.pages(rpcs.LIST_EXECUTIONS, request):
            async for execution in executions_of(self._transport, page.executions):
                yield execution

    async def cancel(self, id: str, note: str = "", *, request_id: str | None = None) -> Execution:
        """End a live execution as CANCELLED. On a HELD one, this is a discard."""
        return await self._apply(id, request_id, Action.CANCEL, note=note)

    async def fail(self, id: str, note: str = "", *, request_id: str | None = None) -> Execution:
        """End a live execution as FAILED."""
        return await self._apply(id, request_id, Action.FAIL, note=note)

    async def pause(
        self, id: str, expires_in: Duration | None = None, *, note: str = "", request_id: str | None = None
    ) -> Execution:
        """Let running steps finish, and nothing new start. After `expires_in`, it is cancelled."""
        return await self._apply(id, request_id, Action.PAUSE, note=note, expires_in=expires_in)

    async def unpause(self, id: str, *, request_id: str | None = None) -> Execution:
        """Lift an operator's pause. It never answers a step's pause."""
        return await self._apply(id, request_id, Action.UNPAUSE)

    async def resume(
        self,
        id: str,
        data: Any = None,
        step: str | None = None,
        *,
        item: Item = None,
        request_id: str | None = None,
    ) -> Execution:
        """Answer a step's pause with `data`, as its resume URL would. In a for_each, `item` says whose."""
        return await self._apply(id, request_id, Action.RESUME, step=step, item=item, data=data)

    async def skip(
        self, id: str, step: str, output: Any = None, *, item: Item = None, request_id: str | None = None
    ) -> Execution:
        """Pass over a step, now or when it is reached. Later steps see `output` as its output.

        In a for_each it is passed over once: in the `item` given, or else in the one that is at it or next gets there.
        """
        data = values.encode(output, "output")
        return await self._apply(id, request_id, Action.SKIP, step=step, item=item, data=data)

    async def retry(
        self, id: str, *, paused: bool = False, keep_children: bool = False, request_id: str | None = None
    ) -> Execution:
        """Go on from the unfinished steps of a FAILED or CANCELLED execution, with fresh attempts.

        With `paused`, it waits for `unpause`. With `keep_children`, a step waits for the child that it had,
        which is retried too, and makes no new one.
        """
        return await self._apply(id, request_id, Action.RETRY, paused=paused, keep_children=keep_children)

    async def restart(
        self,
        id: str,
        step: str | None = None,
        *,
        data: Any = None,
        paused: bool = False,
        request_id: str | None = None,
    ) -> Execution:
        """Run an ended execution again, from its first step or from `step`.

        Its steps get `data` as `ctx.restart_data`. With `paused`, it waits for `unpause`.
        """
        return await self._apply(id, request_id, Action.RESTART, step=step, data=data, paused=paused)

    async def delete(self, id: str) -> None:
        """Delete an ended execution for good, with its children and cleanups. Its event stays."""
        await self._transport.call(rpcs.DELETE_EXECUTION, pb.DeleteExecutionRequest(id=values.encodable(id)))

    async def _apply(self, id: str, request_id: str | None, action: Action, **given: Any) -> Execution:
        request = pb.ApplyActionRequest(
            id=values.encodable(id),
            action=action_of(action, **given),
            actor=self._actor,
            request_id=request_id_of(request_id),
        )
        return await execution_of(
            self._transport, (await self._transport.call(rpcs.APPLY_ACTION, request)).execution
        )


class SyncExecutions(blocking.Blocking):
    get = blocking.method(Executions.get)
    wait = blocking.method(Executions.wait)
    watch = blocking.iterator(Executions.watch)
    tasks = blocking.iterator(Executions.tasks)
    logs = blocking.method(Executions.logs)
    count = blocking.method(Executions.count)
    list = blocking.iterator(Executions.list)
    cancel = blocking.method(Executions.cancel)
    fail = blocking.method(Executions.fail)
    pause = blocking.method(Executions.pause)
    unpause = blocking.method(Executions.unpause)
    resume = blocking.method(Executions.resume)
    skip = blocking.method(Executions.skip)
    retry = blocking.method(Executions.retry)
    restart = blocking.method(Executions.restart)
    delete = blocking.method(Executions.delete)


def deadline_of(timeout: Duration | None) -> float | None:
    return None if timeout is None else time.monotonic() + parse_duration(timeout, "timeout").total_seconds()


async def wait_for(
    transport: Transport, request: pb.WaitExecutionRequest, deadline: float | None
) -> pb.WaitExecutionResponse:
    while True:
        try:
            reached = await transport.call(
                rpcs.WAIT_EXECUTION, request, deadline=deadline, held=wire.WAIT_SECONDS
            )
        except DeadlineExceeded as error:
            raise DeadlineExceeded(
                f"the time to wait for execution {request.id} ran out; it carries on"
            ) from error
        if reached.status in _ENDED or reached.status in request.statuses:
            return reached
