"""`client.deliver` and `client.run`"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from headrace import traces, values, wire
from headrace.client import rpcs
from headrace.client.executions import deadline_of, wait_for
from headrace.client.reading import get_execution
from headrace.client.receipts import only_execution
from headrace.client.transport import Transport
from headrace.durations import Duration, check_time
from headrace.errors import ExecutionFailed, InvalidArgument
from headrace.names import new_id
from headrace.priorities import check_priority
from headrace.records import Receipt
from headrace.statuses import ExecutionStatus
from headrace.v1.executions_pb2 import WaitExecutionRequest
from headrace.v1.intake_pb2 import DeliverRequest

_SUCCEEDED = wire.STATUSES.number[ExecutionStatus.SUCCEEDED]


class Deliveries:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def deliver(
        self,
        source: str,
        data: Any,
        *,
        key: str | None = None,
        headers: Mapping[str, str] | None = None,
        type: str | None = None,
        at: datetime | None = None,
        test: bool = False,
        priority: int = 0,
    ) -> Receipt:
        """Send `data` to a source, and return once it is stored.

        Bytes go as they are; anything else goes as JSON. A `key` that the source has seen gets the
        first receipt again, marked `duplicate`. Nothing starts before `at`. With `test`, it starts test runs.
        A higher `priority`, from -100 to 100, goes first within a queue and at a limit.
        """
        request = _request(source, data, key, headers, type, check_time(at, "at"), test, priority)
        stored = await self._transport.call(rpcs.DELIVER, request)
        # Only this client's own resend can repeat a key that it made up.
        return Receipt(
            stored.event_id,
            stored.execution_ids[:],
            stored.duplicate and key is not None,
            stored.note or None,
        )

    async def run(
        self,
        source: str,
        data: Any,
        *,
        key: str | None = None,
        headers: Mapping[str, str] | None = None,
        type: str | None = None,
        test: bool = False,
        priority: int = 0,
        timeout: Duration | None = None,
    ) -> Any:
        """Deliver, wait for the execution to end, and return its output.

        Raises `ExecutionFailed` if it does not succeed, and `DeadlineExceeded` after `timeout`.
        """
        deadline = deadline_of(timeout)
        stored = await self._transport.call(
            rpcs.DELIVER, _request(source, data, key, headers, type, None, test, priority), deadline=deadline
        )
        id = only_execution(stored, source)
        ended = await wait_for(self._transport, WaitExecutionRequest(id=id), deadline)
        if ended.status != _SUCCEEDED:
            raise ExecutionFailed(await get_execution(self._transport, id))
        return values.decode_strictly(ended.output, "the output")


def _request(
    source: str,
    data: Any,
    key: str | None,
    headers: Mapping[str, str] | None,
    type: str | None,
    at: datetime | None,
    test: bool,
    priority: int,
) -> DeliverRequest:
    check_priority(priority)
    if key is None:
        key = new_id()
    elif not (key and isinstance(key, str)):
        raise InvalidArgument(f"key is {key!r}; give text that is not empty, or leave it out")
    body = values.body_of(data)
    try:
        headers = traces.with_context(headers, traces.current())
        return DeliverRequest(
            source=source, body=body, key=key, headers=headers, type=type, at=at, test=test, priority=priority
        )
    except (TypeError, ValueError) as error:
        raise InvalidArgument(
            f"the source, key, type and headers must be valid Unicode text: {error}"
        ) from None
