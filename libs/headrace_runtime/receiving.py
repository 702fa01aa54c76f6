"""Reading the body of an HTTP request, within limits of size and time."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from headrace.bodies import CheckSize
from headrace.errors import DeadlineExceeded, InvalidArgument


class LateBody(DeadlineExceeded):
    """The sender was too slow, which HTTP tells apart from a slow server."""


async def read_body(
    request: web.Request,
    seconds: float,
    check_size: CheckSize,
    on_chunk: Callable[[bytes], None] | None = None,
) -> bytes:
    """Its size is checked as declared, and then as it arrives. `on_chunk` can refuse it too, by raising."""
    check_size(request.content_length or 0, "the body")
    chunks, size = [], 0
    async with arriving(request, seconds):
        while chunk := await request.content.readany():
            check_size(size := size + len(chunk), "the body so far")
            if on_chunk:
                on_chunk(chunk)
            chunks.append(chunk)
    return b"".join(chunks)


@asynccontextmanager
async def arriving(request: web.Request, seconds: float) -> AsyncIterator[None]:
    """Around the reading of a body, so that a sender who stalls cannot hold its memory for ever."""
    try:
        async with asyncio.timeout(None if request.content.is_eof() else seconds):
            yield
    except TimeoutError:
        raise LateBody(f"the body did not arrive within {seconds:g}s; send it again") from None
    except (web.RequestPayloadError, ConnectionError) as error:
        raise InvalidArgument(f"the body did not arrive whole ({error}); send it again") from None
