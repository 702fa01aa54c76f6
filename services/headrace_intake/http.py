"""Reading a request's body and headers, and refusing over HTTP."""

from collections.abc import Callable

from aiohttp import web

from headrace import wire
from headrace.errors import HeadraceError, InvalidArgument
from headrace_intake.admission import Admission

_STATUSES = {
    "NOT_FOUND": 404,
    "INVALID_ARGUMENT": 400,
    "LIMIT_EXCEEDED": 413,
    "OVERLOADED": 429,
    "UNAVAILABLE": 503,
}


async def read_body(
    request: web.Request, admission: Admission, check_size: Callable[[int, str], None]
) -> bytes:
    """The body, counted as it arrives, so that neither its size nor many at once can exhaust memory."""
    check_size(request.content_length or 0, "the body")
    chunks: list[bytes] = []
    size = 0
    try:
        async for chunk in request.content.iter_any():
            check_size(size + len(chunk), "the body so far")
            admission.reserve(len(chunk))
            size += len(chunk)
            chunks.append(chunk)
    except (web.RequestPayloadError, ConnectionError) as error:
        raise InvalidArgument(f"the body did not arrive whole ({error}); send it again") from None
    finally:
        admission.release(size)
    return b"".join(chunks)


def headers_of(request: web.Request) -> list[tuple[str, str]]:
    return [
        (name.decode("latin-1"), value.decode("utf-8", "backslashreplace"))
        for name, value in request.raw_headers
    ]


def refusal(error: HeadraceError) -> web.Response:
    refused = wire.refusal_of(error)
    status = _STATUSES.get(refused.reason, 500)
    return web.json_response(
        {"reason": refused.reason, "message": refused.message},
        status=status,
        headers={"Retry-After": "1"} if status in (429, 503) else None,
    )
