import asyncio

from headrace import Workflow
from headrace.errors import Unavailable
from headrace_scheduler.commit import Commit
from headrace_store import inputs
from headrace_worker import service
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


async def test_a_stopping_worker_waits_for_a_task_that_is_on_its_way(stack, monkeypatch):
    flow, write, stops = Workflow("flow"), Commit.write, []
    flow.step(lambda ctx: ctx.attempt, name="count", heartbeat_timeout="1h")
    monkeypatch.setattr(service, "_CONFIRMATION_SECONDS", 3600)
    worker = await stack.add_worker(flow)

    async def stop_the_worker_first(commit, *arguments, **options):
        if not stops and any(entry.handouts for entry in commit.entries.values()):
            stops.append(asyncio.create_task(worker.stop()))
            # Time enough to exit, for a worker that would.
            await asyncio.wait(stops, timeout=0.5)
            stops.append(stops[0].done())
        await write(commit, *arguments, **options)

    monkeypatch.setattr(Commit, "write", stop_the_worker_first)
    [id] = (await stack.client.deliver("flow", {})).execution_ids
    await eventually(lambda: len(stops) == 2 and stops[0].done(), "the worker to stop")

    assert stops[1] is False
    await stack.add_worker(flow)
    assert (await stack.client.executions.wait(id, timeout="30s")).output == 1
