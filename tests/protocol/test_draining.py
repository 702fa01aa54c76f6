import asyncio

from headrace import Workflow
from headrace.errors import Unavailable
from headrace_store import inputs
from tests.harness.stack import eventually


async def test_a_stopping_worker_hands_back_a_task_whose_input_has_not_come(stack, monkeypatch):
    flow, asked = Workflow("flow"), []
    flow.step(lambda ctx: [len(ctx.event.body), ctx.attempt], name="measure")

    async def unavailable(db, id):
        asked.append(id)
        raise Unavailable("the database is unavailable")

    worker = await stack.add_worker(flow)
    with monkeypatch.context() as patch:
        patch.setattr(inputs, "content", unavailable)
        await stack.client.deliver("flow", b"x" * 300_000)
        await eventually(lambda: asked, "the worker to ask for the body")

        stopping = asyncio.create_task(worker.stop())
        await eventually(stopping.done, "the worker to stop", 10)

    await stack.add_worker(flow)
    assert (await stack.client.executions.wait(asked[0])).output == [300_000, 1]
