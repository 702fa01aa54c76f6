import asyncio
import json

import aiohttp
import pytest

from headrace_conductor.service import Gateway
from headrace_runtime.edge import Upstream
from headrace_runtime.settings import Settings
from tests.conductor.stock import Engine, Stock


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


@pytest.fixture(scope="module")
def engine_settings():
    return {}


@pytest.fixture(scope="module")
def clock_stands():
    return True


@pytest.fixture(scope="module")
def shared(postgres, nats, engine_settings, clock_stands):
    """The services and a gateway, for all of a module's tests."""
    name = postgres.create_database(template=postgres.migrated)
    with Engine(postgres.url(name), nats.url, clock_stands, **engine_settings) as engine:
        yield engine
    postgres.sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="module")
def shared_stock(shared):
    return Stock(shared.url)


@pytest.fixture
def stock(shared, shared_stock):
    """conductor-python's clients. What a test leaves running or registered is gone before the next."""
    yield shared_stock
    shared.cancel_all()
    for definition in shared_stock.metadata.get_all_task_defs():
        shared_stock.metadata.unregister_task_def(definition.name)
    for definition in shared_stock.metadata.get_all_workflow_defs():
        shared_stock.metadata.unregister_workflow_def(definition.name, definition.version)


@pytest.fixture
async def rest(gateway):
    async with aiohttp.ClientSession() as session:
        yield Rest(session, f"{gateway.url}/api")
