import aiohttp
import pytest

from headrace import Workflow


@pytest.fixture
def deploy(stack):
    """Starts a worker for a workflow of the steps given, and returns the worker's host."""

    async def deploy(*steps, name="flow", source=None, retry=None, **settings):
        workflow = Workflow(name, source=source)
        for step in steps:
            workflow.step(retry=retry)(step)
        return await stack.add_worker(workflow, **settings)

    return deploy


@pytest.fixture
def finish(stack):
    """Delivers, and returns the ended execution."""

    async def finish(data=None, source="flow", **options):
        [id] = (await stack.client.deliver(source, data, **options)).execution_ids
        return await stack.client.executions.wait(id)

    return finish


@pytest.fixture
async def post(stack):
    """Posts to a hook, and returns the status and the JSON of the answer."""
    async with aiohttp.ClientSession(stack.url) as session:

        async def post(data, source="flow", headers=None):
            async with session.post(f"/hooks/{source}", data=data, headers=headers) as response:
                return response.status, await response.json()

        yield post
