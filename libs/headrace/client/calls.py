"""The bookkeeping of one batched stream."""

import copy
import time
from collections import deque
from itertools import count
from typing import Any, Protocol

from google.protobuf.message import Message

from headrace import wire
from headrace.client.rpcs import Rpc
from headrace.errors import HeadraceError

# A stream stays with one replica. Its successor takes the channel's newest connection, and so may move.
_STREAM_SECONDS = 30.0


class Promise(Protocol):
    def done(self) -> bool: ...
    def set_result(self, result: Any, /) -> None: ...
    def set_exception(self, exception: BaseException, /) -> None: ...


class Calls:
    """Calls that are waiting to be sent, or for their answers."""

    def __init__(self, rpc: Rpc[Any]) -> None:
        assert rpc.batch
        self._request = rpc.batch[0]
        self._ids = count(1)
        self._promises: dict[int, Promise] = {}
        self.unsent: deque[tuple[int, Message, int]] = deque()
        self.broken: HeadraceError | None = None
        self.retired = False
        """No call will be added. Once all are sent and answered, the stream ends."""
        self._retire_at = time.monotonic() + _STREAM_SECONDS

    @property
    def spent(self) -> bool:
        return self.broken is not None or time.monotonic() > self._retire_at

    def add(self, request: Message, size: int, promise: Promise) -> int:
        call_id = next(self._ids)
        self._promises[call_id] = promise
        self.unsent.append((call_id, request, size))
        if self.broken:
            self.fail(call_id, self.broken)
        return call_id

    def forget(self, call_id: int) -> None:
        self._promises.pop(call_id, None)

    def take(self) -> Any:
        """The next message: whatever has gathered since the last one."""
        message = self._request()
        add, room = message.calls.add, wire.MESSAGE_BYTES
        while self.unsent and room > 0:
            call_id, request, size = self.unsent.popleft()
            if call_id in self._promises:
                add(id=call_id, request=request)
                room -= size
        return message

    def settle(self, message: Any) -> None:
        for answer in message.answers:
            promise = self._promises.pop(answer.id, None)
            if promise is None or promise.done():
                continue
            if answer.HasField("refusal"):
                promise.set_exception(wire.error_of_refusal(answer.refusal.reason, answer.refusal.message))
            else:
                promise.set_result(answer.response)

    def fail(self, call_id: int, error: HeadraceError) -> None:
        promise = self._promises.pop(call_id, None)
        if promise is not None and not promise.done():
            promise.set_exception(copy.copy(error))

    def break_off(self, error: HeadraceError) -> None:
        self.broken = error
        for call_id in list(self._promises):
            self.fail(call_id, error)
