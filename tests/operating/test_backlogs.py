"""Backlogs of more than one batch, on the real clock."""

import asyncio

from tests.harness.hand_worker import offer, step
from tests.harness.stack import eventually

FLOW = offer("flow", step("only"))


async def deliver(client, count):
    receipts = await asyncio.gather(*(client.deliver("flow", {}) for _ in range(count)))
    return sorted(receipt.execution_ids[0] for receipt in receipts)


async def leave(client, worker):
    async def gone():
        return (await client.deployments.get("flow")).workers == 0

    await worker.close()
    await eventually(gone, "the worker to leave")


async def test_a_long_queue_behind_a_busy_worker_is_held_and_discarded_exactly(stack, connect):
    client, worker = stack.client, await connect(FLOW, concurrency=1)
    await deliver(client, 601)
    task = await worker.take()

    await client.deployments.switch_off("flow")
    assert await client.executions.count(status="HELD") == 600
    done = await client.operations.wait((await client.deployments.discard("flow")).id, timeout="30s")
    await worker.complete(task)

    assert (done.total, done.applied, done.refused) == (600, 600, 0)
    assert await client.executions.count(reason="DISCARDED") == 600
    assert await client.executions.count(status="SUCCEEDED") == 1
    assert worker.tasks == []


async def test_a_released_backlog_runs_oldest_first_and_takes_turns_with_live_deliveries(stack, connect):
    client = stack.client
    await leave(client, await connect(FLOW))
    await client.deployments.switch_off("flow")
    backlog = await deliver(client, 250)
    await client.deployments.switch_on("flow")
    await client.operations.wait((await client.deployments.release("flow")).id, timeout="30s")
    live = await deliver(client, 3)

    worker, taken = await connect(FLOW, concurrency=1), []
    for _ in range(10):
        task = await worker.take()
        taken.append(task.execution_id)
        await worker.complete(task)

    assert [id for id in taken if id in live] == live
    assert [id for id in taken if id not in live] == backlog[:7]
