import asyncio

from headrace import Concurrency, Retry, Workflow
from headrace_runtime.settings import Settings
from headrace_scheduler.audit import audit
from headrace_store import tables
from tests.harness.stack import eventually
from tests.races.contests import attempt, deliver, winners
from tests.races.test_limits import finished, until_all_is_free
from tests.store.rows import rows_of


def delegating(name, **terms):
    flow = Workflow(name)
    flow.step(lambda ctx: ctx.delegate(**terms), name="work", retry=Retry(attempts=1))
    return flow


async def test_two_replicas_keep_to_a_limit_that_deployments_and_pools_share(stack, second, clients):
    running, most, done = set(), [], []

    async def serve(pools):
        while True:
            for task in await pools.poll(["one", "two"]):
                running.add(task.token)
                most.append(len(running))
                await asyncio.sleep(0.01)
                running.remove(task.token)
                done.append(task.execution_id)
                await pools.complete(task)

    for name, address in (("one", None), ("two", second)):
        flow = delegating(name, pool=name, limits_name="both", concurrency=Concurrency(3))
        await stack.add_worker(flow, address=address)
    for client in clients * 4:
        stack.callback(asyncio.create_task(serve(client.pools)).cancel)

    receipts = await asyncio.gather(*(stack.client.deliver(name, {}) for name in ["one", "two"] * 25))
    await finished(stack.client, ids := [receipt.execution_ids[0] for receipt in receipts])

    assert 1 < max(most) <= 3 and sorted(done) == sorted(ids)
    await until_all_is_free(stack.db)


async def test_of_a_worker_and_a_caller_who_finish_one_task_one_wins(stack, clients):
    one, other = (client.pools for client in clients)
    await stack.add_worker(delegating("flow", pool="gpu"))
    await deliver(stack.client, 10)

    for _ in range(10):
        [task] = await one.poll("gpu")
        won = await asyncio.gather(one.complete(task, 0), other.complete(task.address, 1))

        assert sorted(won) == [False, True]
        assert (await stack.client.executions.get(task.execution_id)).output == won.index(True)


async def test_a_delete_and_a_retry_exclude_each_other(stack, clients):
    one, other = (client.executions for client in clients)
    kid = Workflow("kid")
    kid.step(lambda ctx: ctx.pause(), name="wait")
    await stack.add_worker(delegating("flow", child="kid"), kid)
    ids = await deliver(stack.client, 12)

    async def race(place, id):
        await eventually(lambda: one.count(parent=id), "its child")
        await one.cancel(id)
        await eventually(lambda: one.count(parent=id, status="CANCELLED"), "its child to end")
        lead = (place - 6) / 500
        results = await asyncio.gather(
            attempt(one.delete(id), lead), attempt(other.retry(id, keep_children=True), -lead)
        )
        assert len(winners(results)) == 1
        if results[0] is not None:
            await eventually(lambda: one.count(parent=id, status="PAUSED"), "its child to be retried")
        return results[0] is not None

    retried = await asyncio.gather(*(race(place, id) for place, id in enumerate(ids)))

    assert await one.count() == 2 * sum(retried)
    assert (await audit(stack.db, Settings())).problems == []


async def test_a_worker_that_polls_one_replica_after_another_stays_live(stack, clients):
    async def rows():
        return [row[:2] for row in await rows_of(stack.db, tables.workers)]

    seen = []
    for client, scheduler in zip(clients, stack.schedulers, strict=True):
        await client.pools.poll("gpu", wait="0s", worker="roamer")
        await scheduler.poll()
        seen.append(await rows())

    # So either replica renews it.
    assert seen[0] == seen[1] != []
