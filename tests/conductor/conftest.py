import asyncio
import json

import aiohttp
import pytest

from headrace_conductor.service import Gateway
from headrace_runtime.edge import Upstream
from headrace_runtime.settings import Settings


class Rest:
    """The gateway's API by plain HTTP."""

    def __init__(self, session, url):
        self._session, self.url = session, url

    async def call(self, method, path, body=None, expect=(200, 204), **query):
        async with self._session.request(method, self.url + path, json=body, params=query) as answer:
            text = await answer.text()
            assert answer.status in (expect if isinstance(expect, tuple) else (expect,)), text
            return json.loads(text) if answer.content_type == "application/json" else text

    async def start(self, tasks, input=None, **fields):
        await self.call("PUT", "/metadata/workflow", [{"name": "flow", "tasks": tasks, **fields}])
        return await self.call("POST", "/workflow/flow", input or {})

    async def get(self, id):
        return await self.call("GET", f"/workflow/{id}")

    async def ended(self, id):
        while (workflow := await self.get(id))["status"] == "RUNNING":
            await asyncio.sleep(0.02)
        return workflow

    async def take(self, task_type):
        while not (tasks := await self.call("GET", f"/tasks/poll/batch/{task_type}", timeout=1000)):
            pass
        return tasks[0]

    async def finish(self, task_type, output=None, status="COMPLETED"):
        task = await self.take(task_type)
        await self.call("POST", "/tasks", {"taskId": task["taskId"], "status": status, "outputData": output})
        return task


@pytest.fixture
def engine():
    return "postgres"


@pytest.fixture
async def gateway(stack, settings):
    """The host of a gateway in front of the `stack`."""
    given = Settings(**settings)
    return await stack._serve(given, [Gateway(given, Upstream(stack.host.inside, stack.host.inside))])


@pytest.fixture
async def rest(gateway):
    async with aiohttp.ClientSession() as session:
        yield Rest(session, f"{gateway.url}/api")
