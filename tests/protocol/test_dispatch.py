import asyncio

import pytest
from sqlalchemy import select

from headrace_runtime.bus import Bus
from headrace_store.database import Query
from headrace_store.tables import executions
from tests.harness.hand_worker import offer, parallel, step
from tests.harness.stack import eventually

OLD = offer("flow", step("first"), step("old"))
NEW = offer("flow", step("first"), step("new"))


async def test_a_task_waits_for_a_worker_that_offers_its_step(stack, connect):
    old = await connect(OLD)
    await stack.client.deliver("flow", {})
    first = await old.take()
    new = await connect(NEW)
    await old.say(draining=True)
    await old.complete(first, keeps_inputs=True)

    # The waiting task is older than these, and does not block them.
    await stack.client.deliver("flow", {})
    for _ in range(2):
        task = await new.take()
        assert task.execution_id != first.execution_id
        await new.complete(task)

    waiting = await stack.client.executions.get(first.execution_id)
    assert waiting.status == "WAITING"
    assert [str(wait) for wait in waiting.waiting_on] == ["a worker that offers step old (none is connected)"]
    assert old.tasks == new.tasks == []
    task = await (await connect(OLD)).take()
    assert (task.execution_id, task.step) == (first.execution_id, "old")


async def test_new_executions_take_the_new_version_and_started_ones_keep_theirs(stack, connect):
    old = await connect(OLD)
    await stack.client.deliver("flow", {})
    early = await old.take()
    new = await connect(NEW, concurrency=1)
    await stack.client.deliver("flow", {})
    late = await new.take()

    for worker, task in ((old, early), (new, late)):
        await worker.complete(task, keeps_inputs=True)
        await worker.complete(await worker.take())

    before, after = [await stack.client.executions.get(task.execution_id) for task in (early, late)]
    assert (before.status, list(before.steps)) == ("SUCCEEDED", ["first", "old"])
    assert (after.status, list(after.steps)) == ("SUCCEEDED", ["first", "new"])
    assert before.version != after.version == (await stack.client.deployments.get("flow")).version

    await new.close()

    async def rolled_back():
        return (await stack.client.deployments.get("flow")).version == before.version

    await eventually(rolled_back, "the old version to be current again")
    await stack.client.deliver("flow", {})
    task = await old.take()
    assert (await stack.client.executions.get(task.execution_id)).version == before.version


async def test_a_worker_never_holds_more_than_its_concurrency(stack, connect):
    flow = offer("flow", step("a"), parallel(step("b"), step("c")), step("d"))
    worker = await connect(flow, concurrency=3)
    await asyncio.gather(*(stack.client.deliver("flow", {}) for _ in range(8)))
    await eventually(lambda: len(worker.tasks) >= 3, "every slot to be filled")

    for turn in range(8 * 4):
        task = await worker.take()
        assert len(worker.tasks) + 1 <= 3
        await worker.complete(task, keeps_inputs=turn % 3 > 0)

    assert await stack.client.executions.count(status="SUCCEEDED") == 8


async def test_a_backlog_does_not_starve_another_deployment(stack, connect):
    worker = await connect(offer("busy", step("only")), offer("quiet", step("only")), concurrency=1)
    await asyncio.gather(*(stack.client.deliver("busy", {}) for _ in range(300)))
    await stack.client.deliver("quiet", {})

    served = 0
    while (task := await worker.take()).deployment == "busy":
        await worker.complete(task)
        served += 1

    assert served < 20


async def test_a_long_execution_yields_its_slot_to_another_deployment(stack, connect):
    long = offer("long", *(step(f"step{number}") for number in range(100)))
    worker = await connect(long, offer("quiet", step("only")), concurrency=1)
    await stack.client.deliver("long", {})
    task = await worker.take()
    await stack.client.deliver("quiet", {})

    while task.deployment == "long":
        assert task.step != "step99"
        await worker.complete(task, keeps_inputs=True)
        task = await worker.take()


@pytest.mark.parametrize("engine", ["postgres"])
async def test_a_job_skipped_during_a_write_to_its_execution_needs_no_poll(stack, connect, monkeypatch):
    monkeypatch.setattr(Bus, "poll_interval", 600)
    flow = offer("flow", parallel(step("a"), step("b")))
    first = await connect(flow, concurrency=1)
    await stack.client.deliver("flow", {})
    a = await first.take()

    async with stack.db.transaction() as writer:
        await writer.fetch(Query(select(executions.c.id).with_for_update()))
        second = await connect(flow)
        # Long enough for a claim to pass over the job, and for the last poll.
        await asyncio.sleep(1.2)
    await first.say(heartbeats=[a.token])

    await eventually(lambda: second.tasks, "the other branch", 10)
