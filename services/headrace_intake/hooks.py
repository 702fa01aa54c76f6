"""The resume and cancel URLs of paused steps. Only POST acts, because mail and chat scanners fetch links."""

import asyncio

import grpc
from aiohttp import web

from headrace import values, wire
from headrace.errors import HeadraceError, NotFound, Overloaded, Unavailable
from headrace.v1.hooks_pb2 import CallHookRequest
from headrace.v1.hooks_pb2_grpc import HookServiceStub
from headrace_intake import hook_pages, http
from headrace_intake.admission import Admission
from headrace_runtime.logs import Trouble
from headrace_runtime.service import Peer

_SECONDS = 15
# A call may meet a scheduler that is stopping, or a connection that is closing. Repeating one is safe.
_PAUSES = (0.05, 0.2, 0.75)


class Hooks:
    def __init__(
        self, scheduler: Peer, admission: Admission, receiver: http.Receiver, data_limit: int
    ) -> None:
        self._address, self._metadata = scheduler.address, scheduler.credentials.metadata
        self._admission, self._receiver, self._data_limit = admission, receiver, data_limit
        self._channel = scheduler.credentials.channel(scheduler.address)
        self._stub = HookServiceStub(self._channel)
        self._trouble = Trouble("hook calls reach the scheduler again")

    async def close(self, _: web.Application) -> None:
        await self._channel.close()

    async def confirm(self, request: web.Request) -> web.Response:
        """The same page for any token, so that it tells nothing."""
        return hook_pages.confirmation(request.match_info["verb"])

    async def call(self, request: web.Request) -> web.Response:
        verb = request.match_info["verb"]
        from_browser = "text/html" in request.headers.get("Accept", "")
        try:
            await self._pass_on(request, cancel=verb == "cancel")
        except HeadraceError as error:
            refusal = http.refusal(error)
            return hook_pages.refused(refusal.status, str(error)) if from_browser else refusal
        return (
            hook_pages.done(verb) if from_browser else web.json_response({"result": hook_pages.RESULTS[verb]})
        )

    async def _pass_on(self, request: web.Request, cancel: bool) -> None:
        headers, body, size = await self._receiver.receive(request, self._check_size)
        # A browser puts the URL itself there, and with it the token.
        headers.pop("referer", None)
        token = values.encodable(request.match_info["token"])
        self._admission.reserve(size)
        try:
            await self._call(CallHookRequest(token=token, cancel=cancel, body=body, headers=headers))
            self._trouble.set(None)
        except HeadraceError as error:
            if isinstance(error, NotFound | Overloaded | ValueError):
                raise
            # Whoever holds a link need not learn where the scheduler is.
            self._trouble.set(f"a hook call failed: {error}")
            raise Unavailable("the call could not be stored just now; try again shortly") from None
        finally:
            self._admission.release(size)

    async def _call(self, request: CallHookRequest) -> None:
        for pause in (*_PAUSES, None):
            try:
                await self._stub.CallHook(request, timeout=_SECONDS, metadata=self._metadata)
                return
            except grpc.RpcError as failed:
                error = wire.error_of_call(failed, "scheduler", self._address)
            if pause is None or type(error) is not Unavailable:
                raise error
            await asyncio.sleep(pause)

    def _check_size(self, size: int, what: str) -> None:
        values.check_size(size, self._data_limit, what)
