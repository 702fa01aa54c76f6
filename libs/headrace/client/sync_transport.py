"""The transport of `SyncClient`, on plain gRPC and threads.

Its coroutines block instead of suspending, so `blocking.finish` runs them with no event loop.
"""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

import grpc
from google.protobuf.message import Message

from headrace.client.calls import Calls
from headrace.client.rpcs import Response, Rpc
from headrace.client.transport import Transport
from headrace.credentials import Credentials
from headrace.durations import Duration
from headrace.errors import HeadraceError


class _Stream:
    def __init__(self, transport: Transport, rpc: Rpc[Any], channel: grpc.Channel) -> None:
        self.calls = Calls(rpc)
        self.changed = threading.Condition()
        self._transport, self._rpc = transport, rpc
        self.call = rpc.stream(channel)(self._messages(), metadata=transport.credentials.metadata)
        threading.Thread(target=self._receive, name="headrace-client", daemon=True).start()

    def retire(self) -> None:
        with self.changed:
            self.calls.retired = True
            self.changed.notify()

    def _messages(self) -> Iterator[Any]:
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self.calls.unsent or self.calls.broken or self.calls.retired)
                if self.calls.broken or not self.calls.unsent:
                    return
                message = self.calls.take()
            yield message

    def _receive(self) -> None:
        error: HeadraceError = self._transport.hung_up(self._rpc)
        try:
            for message in self.call:
                self.calls.settle(message)
        except grpc.RpcError as failed:
            error = self._transport.error_of(self._rpc, failed)
        finally:
            with self.changed:
                self.calls.break_off(error)
                self.changed.notify()


class SyncTransport(Transport):
    def __init__(
        self,
        addresses: dict[str, str],
        credentials: Credentials,
        timeout: Duration,
        retry_for: Duration,
        channel: grpc.Channel | None,
    ) -> None:
        super().__init__(addresses, credentials, timeout, retry_for)
        self._given = channel
        self._channels: dict[str, grpc.Channel] = {}
        self._streams: dict[Rpc[Any], _Stream] = {}
        self._open: list[_Stream] = []
        """With the retired ones that still owe answers."""
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:
            self.closed = True
            for stream in self._open:
                stream.call.cancel()
            for channel in self._channels.values():
                channel.close()

    def _channel(self, rpc: Rpc[Any]) -> grpc.Channel:
        if self._given:
            return self._given
        # Opened on first use, so that a client made at import time survives a server's fork.
        address = self.addresses[rpc.host]
        with self._lock:
            if address not in self._channels:
                self._channels[address] = self.credentials.channel(address, grpc)
            return self._channels[address]

    async def _unary(self, rpc: Rpc[Response], request: Message, seconds: float) -> Response:
        try:
            response: Response = rpc.unary(self._channel(rpc))(
                request, timeout=seconds, metadata=self.credentials.metadata
            )
        except grpc.RpcError as failed:
            raise self.error_of(rpc, failed) from None
        return response

    async def _batched(self, rpc: Rpc[Response], request: Message, size: int, seconds: float) -> Response:
        answer: Future[Response] = Future()
        with self._lock:
            stream = self._streams.get(rpc)
            if stream is None or stream.calls.spent:
                if stream:
                    stream.retire()
                stream = self._streams[rpc] = _Stream(self, rpc, self._channel(rpc))
                self._open = [old for old in self._open if not old.calls.broken] + [stream]
            with stream.changed:
                call_id = stream.calls.add(request, size, answer)
                stream.changed.notify()
        try:
            return answer.result(seconds)
        except TimeoutError:
            raise self.late(rpc) from None
        finally:
            stream.calls.forget(call_id)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
