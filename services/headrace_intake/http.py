"""Reading a request's body and headers, and refusing over HTTP."""

from typing import NamedTuple

from aiohttp import web

from headrace import wire
from headrace.bodies import CheckSize, Meter
from headrace.errors import HeadraceError
from headrace_intake.admission import Admission, kept_headers
from headrace_runtime.receiving import read_body

_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "DEADLINE_EXCEEDED": 408,
    "LIMIT_EXCEEDED": 413,
    "OVERLOADED": 429,
    "UNAVAILABLE": 503,
}


class Received(NamedTuple):
    headers: dict[str, str]
    body: bytes
    size: int
    """Roughly the memory that it takes."""


class Receiver:
    def __init__(self, admission: Admission, seconds: float) -> None:
        self._admission, self._seconds = admission, seconds

    async def receive(self, request: web.Request, check_size: CheckSize) -> Received:
        """The body is counted as it arrives, so that neither its size nor many at once can exhaust memory."""
        headers, overhead = kept_headers(
            (name.decode("latin-1"), value.decode("utf-8", "backslashreplace"))
            for name, value in request.raw_headers
        )
        meter, size = Meter(headers, check_size), 0

        def count(chunk: bytes) -> None:
            nonlocal size
            meter.add(chunk, "the body so far")
            self._admission.reserve(len(chunk))
            size += len(chunk)

        try:
            body = await read_body(request, self._seconds, check_size, count)
        finally:
            self._admission.release(size)
        return Received(headers, body, size + overhead)


def refusal(error: HeadraceError) -> web.Response:
    refused = wire.refusal_of(error)
    status = _STATUSES.get(refused.reason, 500)
    response = web.json_response({"reason": refused.reason, "message": refused.message}, status=status)
    if status in (429, 503):
        response.headers["Retry-After"] = "1"
    elif status == 408:
        response.force_close()
    return response
