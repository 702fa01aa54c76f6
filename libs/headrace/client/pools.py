"""`client.pools`"""

import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from headrace import values, wire
from headrace.client import blocking, rpcs
from headrace.client.transport import Transport
from headrace.durations import Duration, parse_duration
from headrace.errors import NotFound, TerminalError
from headrace.limits import check_count
from headrace.names import check_name
from headrace.v1 import workers_pb2 as pb


@dataclass(slots=True)
class PoolTask:
    """One attempt at a delegated task. It is the poller's for as long as it sends heartbeats."""

    token: str
    """Names this hold on the attempt."""
    address: str
    """Names the attempt, whoever holds it."""
    pool: str
    input: Any
    execution_id: str
    deployment: str
    step: str
    attempt: int
    idempotency_key: str
    is_test: bool
    lease: timedelta
    """It is taken away after this long with no heartbeat."""


class Pools:
    """Does the tasks that steps delegate. A `task` is a `PoolTask`, its token, or its address.

    `heartbeat`, `complete` and `fail` return False, and change nothing, if it was already closed or taken away.
    """

    def __init__(self, transport: Transport, actor: str) -> None:
        self._transport, self._actor = transport, actor

    async def poll(
        self, pool: str | Iterable[str], *, count: int = 1, wait: Duration = "20s", worker: str | None = None
    ) -> list[PoolTask]:
        """Take up to `count` tasks. If there is none, wait for one, for at most 20 seconds.

        `worker` is recorded with them; the default is the client's actor.
        """
        request = pb.PollTasksRequest(
            worker=values.encodable(worker) if worker else self._actor[:200],
            pools=[check_name(name, "pool") for name in ([pool] if isinstance(pool, str) else pool)],
            count=check_count(count, "count", 1, 1000),
            wait=parse_duration(wait, "wait"),
        )
        polled = await self._transport.call(rpcs.POLL_TASKS, request, held=wire.WAIT_SECONDS)
        return [await self._read(task) for task in polled.tasks]

    async def heartbeat(self, task: PoolTask | str) -> bool:
        """Renew a task's lease. Send one every third of it, and stop work if this returns False."""
        token = _token_of(task)
        return await self._report(token, pb.ReportTasksRequest(heartbeats=[token]))

    async def complete(self, task: PoolTask | str, output: Any = None) -> bool:
        """Finish a task, and so its step, with this output."""
        report = pb.Report(token=_token_of(task), output=values.encode(output, "output"))
        return await self._report(report.token, pb.ReportTasksRequest(reports=[report]))

    async def fail(self, task: PoolTask | str, error: BaseException | str, *, output: Any = None) -> bool:
        """Fail an attempt. It is retried if it has attempts left, unless the error is a `TerminalError`.

        An optional step that fails for good has `output` as its output.
        """
        failure = (
            wire.failure_message(type(error).__name__, str(error), "".join(traceback.format_exception(error)))
            if isinstance(error, BaseException)
            else wire.failure_message("Error", str(error), "")
        )
        report = pb.Report(
            token=_token_of(task), error_output=None if output is None else values.encode(output, "output")
        )
        (report.terminal_error if isinstance(error, TerminalError) else report.error).CopyFrom(failure)
        return await self._report(report.token, pb.ReportTasksRequest(reports=[report]))

    async def count(self, pool: str) -> int:
        """How many executions have a task that a poll of this pool could take now, test runs aside."""
        request = pb.CountPoolsRequest(pools=[check_name(pool, "pool")])
        return (await self._transport.call(rpcs.COUNT_POOLS, request)).waiting[pool]

    async def _report(self, token: str, request: pb.ReportTasksRequest) -> bool:
        answer = await self._transport.call(rpcs.REPORT_TASKS, request)
        if answer.unknown:
            raise NotFound(f"there is no task {token}; check the execution's id and the task's number")
        return not answer.stale

    async def _read(self, task: pb.Task) -> PoolTask:
        data = task.input.data or b"null"
        if task.input.number and not task.input.HasField("data"):
            request = pb.GetInputRequest(execution_id=task.execution_id, attachment=task.input.number)
            data = (await self._transport.call(rpcs.GET_INPUT, request)).data
        return PoolTask(
            task.token, f"{task.execution_id}.{task.number}", task.pool, values.decode(data, "the input"),
            task.execution_id, task.deployment, task.step, task.attempt, task.idempotency_key, task.is_test,
            timedelta(milliseconds=task.lease_ms),
        )  # fmt: skip


def _token_of(task: PoolTask | str) -> str:
    return task.token if isinstance(task, PoolTask) else values.encodable(task)


class SyncPools(blocking.Blocking):
    poll = blocking.method(Pools.poll)
    heartbeat = blocking.method(Pools.heartbeat)
    complete = blocking.method(Pools.complete)
    fail = blocking.method(Pools.fail)
    count = blocking.method(Pools.count)
