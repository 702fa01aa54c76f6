"""POST /hooks/{source}"""

from aiohttp import web

from headrace import wire
from headrace.errors import HeadraceError, InvalidArgument
from headrace_intake.admission import Admission
from headrace_intake.committer import Committer
from headrace_runtime import rpc

_STATUSES = {
    "NOT_FOUND": 404,
    "INVALID_ARGUMENT": 400,
    "LIMIT_EXCEEDED": 413,
    "OVERLOADED": 429,
    "UNAVAILABLE": 503,
}


class Hooks:
    def __init__(self, committer: Committer, admission: Admission) -> None:
        self._committer, self._admission = committer, admission

    async def deliver(self, request: web.Request) -> web.Response:
        try:
            receipt = await rpc.answer(self._submit, (request, await self._read(request)))
        except HeadraceError as error:
            return _refusal(error)
        return web.json_response(
            {
                "event_id": receipt.event_id,
                "execution_ids": receipt.execution_ids[:],
                "duplicate": receipt.duplicate,
            },
            status=202,
        )

    def _submit(self, delivery: tuple[web.Request, bytes], reply: rpc.Reply) -> None:
        request, body = delivery
        headers = [
            (name.decode("latin-1"), value.decode("utf-8", "backslashreplace"))
            for name, value in request.raw_headers
        ]
        key = next((value for name, value in headers if name.lower() == "idempotency-key"), "")
        self._committer.submit(request.match_info["source"], key, headers, body, reply)

    async def _read(self, request: web.Request) -> bytes:
        """The body, counted as it arrives, so that neither its size nor many at once can exhaust memory."""
        self._admission.check_body(request.content_length or 0)
        chunks: list[bytes] = []
        size = 0
        try:
            async for chunk in request.content.iter_any():
                self._admission.check_body(size + len(chunk), "the body so far")
                self._admission.reserve(len(chunk))
                size += len(chunk)
                chunks.append(chunk)
        except (web.RequestPayloadError, ConnectionError) as error:
            raise InvalidArgument(f"the body did not arrive whole ({error}); send it again") from None
        finally:
            self._admission.release(size)
        return b"".join(chunks)


def _refusal(error: HeadraceError) -> web.Response:
    refusal = wire.refusal_of(error)
    status = _STATUSES.get(refusal.reason, 500)
    return web.json_response(
        {"reason": refusal.reason, "message": refusal.message},
        status=status,
        headers={"Retry-After": "1"} if status in (429, 503) else None,
    )
