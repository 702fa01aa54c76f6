"""The transport of `Client`, on grpc.aio."""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf.message import Message

from headrace.client.calls import Calls
from headrace.client.rpcs import Response, Rpc
from headrace.client.transport import Transport
from headrace.credentials import Credentials
from headrace.durations import Duration
from headrace.errors import HeadraceError, InvalidState

# Each alarm looks at every open call.
_BETWEEN_ALARMS = 0.02


class _Stream:
    def __init__(self, transport: Transport, rpc: Rpc[Any], channel: grpc.aio.Channel) -> None:
        self.calls = Calls(rpc)
        self.to_send = asyncio.Event()
        self.deadlines: dict[int, float] = {}
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = math.inf
        self._transport, self._rpc = transport, rpc
        self._call = rpc.stream(channel)(metadata=transport.credentials.metadata)
        self.task = asyncio.create_task(self._receive())

    def retire(self) -> None:
        self.calls.retired = True
        self.to_send.set()

    def expire(self, call_id: int, seconds: float) -> None:
        """Fail the call unless it is out of `deadlines` by then. A timer for each would cost a tenth of a call."""
        self.deadlines[call_id] = deadline = time.monotonic() + seconds
        if deadline < self._alarm_at:
            self._set_alarm(deadline)

    def _set_alarm(self, at: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm_at, loop = at, self.task.get_loop()
        self._alarm = loop.call_later(at - time.monotonic(), self._fail_late) if at < math.inf else None

    def _fail_late(self) -> None:
        now = time.monotonic()
        for call_id in [call_id for call_id, deadline in self.deadlines.items() if deadline <= now]:
            del self.deadlines[call_id]
            self.calls.fail(call_id, self._transport.late(self._rpc))
        self._set_alarm(max(min(self.deadlines.values(), default=math.inf), now + _BETWEEN_ALARMS))

    async def _send(self) -> None:
        # The receiving side reports why the stream broke.
        with suppress(grpc.RpcError, asyncio.InvalidStateError):
            while await self.to_send.wait():
                self.to_send.clear()
                while self.calls.unsent:
                    await self._call.write(self.calls.take())
                if self.calls.retired:
                    await self._call.done_writing()
                    return

    async def _receive(self) -> None:
        sending = asyncio.create_task(self._send())
        error: HeadraceError = self._transport.hung_up(self._rpc)
        try:
            while (message := await self._call.read()) is not grpc.aio.EOF:
                self.calls.settle(message)
        except grpc.RpcError as failed:
            error = self._transport.error_of(self._rpc, failed)
        finally:
            sending.cancel()
            self._call.cancel()
            self.calls.break_off(error)
            self._set_alarm(math.inf)


class AsyncTransport(Transport):
    def __init__(
        self, addresses: dict[str, str], credentials: Credentials, timeout: Duration, retry_for: Duration
    ) -> None:
        super().__init__(addresses, credentials, timeout, retry_for)
        self._channels: dict[str, grpc.aio.Channel] = {}
        self._streams: dict[Rpc[Any], _Stream] = {}
        self._receiving: set[asyncio.Task[None]] = set()
        self._loop: asyncio.AbstractEventLoop | None = None

    async def close(self) -> None:
        self.closed = True
        for channel in self._channels.values():
            await channel.close()
        await asyncio.gather(*self._receiving, return_exceptions=True)

    def _own_loop(self) -> asyncio.AbstractEventLoop:
        # Bound on first use, so that a client can be made at import time.
        loop = asyncio.get_running_loop()
        self._loop = self._loop or loop
        if loop is not self._loop:
            raise InvalidState("this Client belongs to another event loop; make one for each loop")
        return loop

    def _channel(self, rpc: Rpc[Any]) -> grpc.aio.Channel:
        address = self.addresses[rpc.host]
        if address not in self._channels:
            self._channels[address] = self.credentials.channel(address)
        return self._channels[address]

    async def _unary(self, rpc: Rpc[Response], request: Message, seconds: float) -> Response:
        self._own_loop()
        try:
            response: Response = await rpc.unary(self._channel(rpc))(
                request, timeout=seconds, metadata=self.credentials.metadata
            )
        except grpc.RpcError as failed:
            raise self.error_of(rpc, failed) from None
        except asyncio.CancelledError:
            # Closing a channel cancels its calls, which must not pass for their callers being cancelled.
            if self.closed and (caller := asyncio.current_task()) and not caller.cancelling():
                raise self.hung_up(rpc) from None
            raise
        return response

    async def _batched(self, rpc: Rpc[Response], request: Message, size: int, seconds: float) -> Response:
        loop = self._own_loop()
        stream = self._streams.get(rpc)
        if stream is None or stream.calls.spent:
            if stream:
                stream.retire()
            stream = self._streams[rpc] = _Stream(self, rpc, self._channel(rpc))
            self._receiving.add(stream.task)
            stream.task.add_done_callback(self._receiving.discard)
        answer: asyncio.Future[Response] = loop.create_future()
        call_id = stream.calls.add(request, size, answer)
        stream.to_send.set()
        stream.expire(call_id, seconds)
        try:
            return await answer
        finally:
            stream.deadlines.pop(call_id, None)
            stream.calls.forget(call_id)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
