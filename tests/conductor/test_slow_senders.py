"""Neither the gateway nor the console waits for a body for ever."""

import asyncio

import pytest

from headrace_cli.edges import EDGES
from headrace_runtime.edge import Upstream
from headrace_runtime.settings import Settings


@pytest.fixture
def engine():
    return "sqlite"


@pytest.mark.parametrize(("edge", "path"), [("conductor", "/api/workflow"), ("console", "/sign-in")])
async def test_a_sender_that_stalls_or_trickles_gets_408(stack, edge, path):
    settings = Settings(body_timeout="100ms")
    host = await stack._serve(
        settings, [EDGES[edge](settings, Upstream(stack.host.inside, stack.host.inside))]
    )

    async def send(trickle):
        reader, writer = await asyncio.open_connection(*host.http_address.split(":"))
        stack.callback(writer.transport.abort)
        writer.write(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100000\r\n"
            "Content-Type: application/x-www-form-urlencoded\r\n\r\na".encode()
        )
        answer = asyncio.create_task(reader.readuntil(b"did not arrive within 0.1s"))
        while trickle and not answer.done():
            writer.write(b"a")
            await asyncio.sleep(0.01)
        return await answer

    for answer in await asyncio.gather(send(trickle=False), send(trickle=True)):
        assert answer.startswith(b"HTTP/1.1 408")
