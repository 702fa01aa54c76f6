import asyncio
from collections import Counter
from contextlib import asynccontextmanager

from headrace import Workflow
from headrace_store.tables import executions, history
from tests.harness.stack import eventually
from tests.races.contests import attempt, deliver, finish, leftovers, winners
from tests.store.rows import rows_of


async def add_workers(stack, second):
    """One for each scheduler. Returns the list of the executions that they start."""
    flow, started = Workflow("flow"), []

    @flow.step
    async def only(ctx):
        started.append(ctx.execution_id)

    for address in (stack.address, second):
        await stack.add_worker(flow, address=address, concurrency=2)
    return started


async def ever_started(db):
    return {id for id, version in await rows_of(db, executions.c.id, executions.c.version) if version}


async def more_of(growing, count):
    goal = len(growing) + count
    await eventually(lambda: len(growing) >= goal, "more traffic")


@asynccontextmanager
async def traffic(client):
    """Deliveries come without a break. Yields the executions acknowledged so far."""
    acknowledged, stop = [], asyncio.Event()

    async def keep_delivering():
        while not stop.is_set():
            acknowledged.extend(await deliver(client, 2))

    async with asyncio.TaskGroup() as group:
        for _ in range(3):
            group.create_task(keep_delivering())
        yield acknowledged
        stop.set()


async def test_nothing_starts_once_switching_off_has_returned_and_a_discard_counts_the_rest(
    stack, second, clients
):
    started = await add_workers(stack, second)
    delivered, discarded = [], 0

    for client in clients * 2:
        await client.deployments.switch_on("flow")
        async with traffic(stack.client) as acknowledged:
            await more_of(started, 10)
            await client.deployments.switch_off("flow")
            at_the_switch = await ever_started(stack.db)
            assert await client.executions.count(status="WAITING") == 0
            await more_of(acknowledged, 30)
        delivered += acknowledged
        done = await finish(client, await client.deployments.discard("flow"))
        discarded += done.applied

        assert await ever_started(stack.db) == at_the_switch
        assert (done.total, done.refused) == (done.applied, 0)
        assert (
            discarded
            == len(delivered) - len(at_the_switch)
            == await client.executions.count(reason="DISCARDED")
        )

    await asyncio.gather(*(stack.client.executions.wait(id, timeout="30s") for id in at_the_switch))
    assert sorted(started) == sorted(at_the_switch)
    assert await leftovers(stack.db) == []


async def test_no_release_outlives_a_switch_off_that_it_raced(stack, second, clients):
    await add_workers(stack, second)
    await stack.client.deployments.switch_off("flow")
    ids = await deliver(stack.client, 600)

    for offset in (-0.004, -0.002, -0.001, 0, 0.001, 0.002, 0.004, 0.02):
        await clients[0].deployments.switch_on("flow")
        release, _ = await asyncio.gather(
            attempt(clients[0].deployments.release("flow", rate=2000), -offset),
            attempt(clients[1].deployments.switch_off("flow"), offset),
        )

        for operation in winners([release]):
            assert (await clients[0].operations.get(operation.id)).status != "RUNNING"
        assert await clients[0].executions.count(status="HELD") == len(ids) - len(
            await ever_started(stack.db)
        )


async def test_two_operations_over_the_same_executions_share_them_out(stack, second, clients):
    started = await add_workers(stack, second)
    await stack.client.deployments.switch_off("flow")
    ids = await deliver(stack.client, 400)
    await stack.client.deployments.switch_on("flow")

    operations = await asyncio.gather(
        clients[0].deployments.release("flow", rate=1000), clients[1].deployments.discard("flow", rate=1000)
    )
    release, discard = [await finish(stack.client, operation) for operation in operations]
    await asyncio.gather(*(stack.client.executions.wait(id, timeout="60s") for id in ids))

    assert release.applied + discard.applied == len(ids)
    assert release.applied == len(started) == len(set(started))
    assert discard.applied == await stack.client.executions.count(reason="DISCARDED")
    rows = await rows_of(stack.db, history.c.execution_id, history.c.actor)
    assert Counter(id for id, actor in rows if "(operation" in actor) == Counter(ids)


async def test_simultaneous_repeats_of_a_request_store_one_operation(stack, second, clients):
    await add_workers(stack, second)

    operations = await asyncio.gather(
        *(client.operations.start("cancel", deployment="flow", request_id="once") for client in clients * 5)
    )

    assert {operation.id for operation in operations} == {
        one.id async for one in stack.client.operations.list()
    }
    assert len({operation.id for operation in operations}) == 1
