"""Answering gRPC calls: errors as statuses, and one handler behind a unary call and its batched stream."""

import asyncio
import functools
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import grpc

from headrace import wire
from headrace.errors import HeadraceError, Unavailable
from headrace_runtime.logs import log

Context = grpc.aio.ServicerContext[Any, Any]
Reply = Callable[[Any], None]
"""Takes a call's response, or the `HeadraceError` that refuses it. Called once."""
Handler = Callable[[Any, Reply], None]
_Method = TypeVar("_Method", bound=Callable[..., Coroutine[Any, Any, Any]])

_MOST_UNSENT = 10_000


def stopping() -> Unavailable:
    return Unavailable("the service is stopping; try again shortly")


def internal_error() -> HeadraceError:
    """Log the exception being handled, and return what callers may be told of it."""
    log.exception("a request failed unexpectedly")
    return HeadraceError("the request failed unexpectedly; the service's log has the cause")


def refusing(method: _Method) -> _Method:
    """Turn a method's `HeadraceError` into its status, with an ErrorInfo."""

    @functools.wraps(method)
    async def wrapper(self: object, request: Any, context: Context) -> Any:
        try:
            return await method(self, request, context)
        except HeadraceError as error:
            status = wire.status_of(error)
        except grpc.aio.BaseError:
            # The caller hung up.
            return None
        except Exception:
            status = wire.status_of(internal_error())
        await context.abort(status.code, status.details, status.trailing_metadata)
        return None

    return wrapper  # type: ignore[return-value]


class Answer:
    """One call's reply, to wait for."""

    def __init__(self) -> None:
        self._result: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

    def reply(self, result: Any) -> None:
        if not self._result.done():
            self._result.set_result(result)

    async def result(self) -> Any:
        if isinstance(result := await self._result, HeadraceError):
            raise result
        return result


async def answer(handler: Handler, request: Any) -> Any:
    """Put one call to a handler, and wait for its reply."""
    answer = Answer()
    handler(request, answer.reply)
    return await answer.result()


class BatchedStreams:
    """Serves the batched form of a call."""

    def __init__(self, handler: Handler, response: type[Any]) -> None:
        self._handler, self._response = handler, response
        self._wakes: set[asyncio.Event] = set()
        self._closed = False

    def close(self) -> None:
        """End each stream, once the answers that it has are sent."""
        self._closed = True
        for wake in self._wakes:
            wake.set()

    async def serve(self, context: Context) -> None:
        unsent: deque[tuple[int, Any]] = deque()
        wake, sent = asyncio.Event(), asyncio.Event()
        owed = 0

        def reply(call_id: int, result: Any) -> None:
            nonlocal owed
            owed -= 1
            unsent.append((call_id, result))
            wake.set()

        async def receive() -> None:
            nonlocal owed
            while (message := await context.read()) is not grpc.aio.EOF:
                owed += len(message.calls)
                for call in message.calls:
                    try:
                        self._handler(call.request, functools.partial(reply, call.id))
                    except HeadraceError as error:
                        reply(call.id, error)
                while len(unsent) > _MOST_UNSENT:
                    sent.clear()
                    await sent.wait()

        receiving = asyncio.create_task(receive())
        receiving.add_done_callback(lambda _: wake.set())
        self._wakes.add(wake)
        try:
            while True:
                wake.clear()
                while unsent:
                    await context.write(self._take(unsent))
                    sent.set()
                if self._closed:
                    raise stopping()
                # A caller that has finished sending still gets its answers.
                if receiving.done() and not (receiving.result() or owed):
                    return
                await wake.wait()
        finally:
            self._wakes.discard(wake)
            receiving.cancel()

    def _take(self, unsent: deque[tuple[int, Any]]) -> Any:
        message = self._response()
        add, room = message.answers.add, wire.MESSAGE_BYTES
        while unsent and room > 0:
            call_id, result = unsent.popleft()
            if isinstance(result, HeadraceError):
                room -= add(id=call_id, refusal=wire.refusal_of(result)).ByteSize()
            else:
                room -= add(id=call_id, response=result).ByteSize()
        return message
