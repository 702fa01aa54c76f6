import asyncio
import json
from typing import NamedTuple

import aiohttp
import pytest

from headrace import Retry, Workflow


class Answer(NamedTuple):
    status: int
    json: dict
    headers: dict


@pytest.fixture
async def post(stack):
    """Posts to a source, or to a whole URL, with no headers but those given and those that HTTP needs."""
    async with aiohttp.ClientSession(skip_auto_headers=["Content-Type"]) as session:

        async def post(source, body, headers=None):
            url = source if "/" in source else f"{stack.url}/hooks/{source}"
            async with session.post(url, data=body, headers=headers) as response:
                return Answer(response.status, await response.json(), response.headers)

        yield post


@pytest.fixture
def begin(stack):
    """Sends the start of a request. Returns the writer, and a task for the answer."""

    async def answer(reader):
        status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines)
        body = await reader.readexactly(int(headers["Content-Length"]))
        return Answer(int(status.split()[1]), json.loads(body), headers)

    async def begin(source, headers, start=b""):
        reader, writer = await asyncio.open_connection(*stack.host.http_address.split(":"))
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        writer.write(f"POST /hooks/{source} HTTP/1.1\r\nHost: test\r\n{lines}\r\n".encode() + start)
        task = asyncio.create_task(answer(reader))
        stack.callback(writer.transport.abort)
        stack.callback(task.cancel)
        return writer, task

    return begin


@pytest.fixture
def workflow():
    """Makes a workflow whose output is its event's JSON."""

    def workflow(name, **options):
        made = Workflow(name, **options)
        made.step(name="read", retry=Retry(attempts=1))(lambda ctx: ctx.event.json())
        return made

    return workflow


@pytest.fixture
def stored(stack):
    """The stored events that match, newest first."""

    async def stored(**filter):
        return [event async for event in stack.client.events.list(**filter)]

    return stored


@pytest.fixture
def refusals(stack):
    async def refusals(source):
        found = (await stack.client.sources.get(source)).refusals
        return {cause: refused.count for cause, refused in found.items()}

    return refusals


@pytest.fixture
def ran(stack):
    """Waits for executions, and returns their deployments."""

    async def ran(ids):
        ended = [await stack.client.executions.wait(id) for id in ids]
        assert all(execution.status == "SUCCEEDED" for execution in ended)
        return sorted(execution.deployment for execution in ended)

    return ran
