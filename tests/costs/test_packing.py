"""Quick steps stay together, where they share messages and commits. Others use every worker."""

import asyncio

import pytest

from headrace import Workflow
from headrace.v1.workers_pb2 import Report
from headrace_scheduler import packing
from tests.harness.hand_worker import offer, step
from tests.harness.stack import eventually

FLOW = offer("flow", step("only"))
QUICK, SLOW = 20, 50_000


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A loaded machine must not make a worker or a replica look silent."""
    monkeypatch.setattr(packing, "_PROMPT", 600_000_000)
    monkeypatch.setattr(packing, "_TRUST", 600_000_000)


async def burst(stack, workers, count):
    """How many tasks each worker has, after so many more deliveries."""
    total = count + sum(len(worker.tasks) for worker in workers)
    await asyncio.gather(*(stack.client.deliver("flow", {}) for _ in range(count)))
    await eventually(lambda: sum(len(worker.tasks) for worker in workers) == total, "the tasks")
    return [len(worker.tasks) for worker in workers]


async def finish(workers, took):
    for worker in workers:
        tokens, worker.tasks = {task.token for task in worker.tasks}, []
        await worker.say(
            reports=[Report(token=token, output=b"1", ran_microseconds=took) for token in tokens]
        )
        await eventually(lambda: tokens <= set(worker.acknowledged), "acknowledgements")  # noqa: B023


async def test_steps_are_packed_only_while_they_are_known_to_be_quick(stack, connect):
    workers = [await connect(FLOW, concurrency=50) for _ in range(3)]

    assert await burst(stack, workers, 30) == [10, 10, 10]
    await finish(workers, QUICK)
    assert await burst(stack, workers, 30) == [30, 0, 0]
    await finish(workers, SLOW)
    assert await burst(stack, workers, 30) == [10, 10, 10]


async def test_one_slow_step_among_many_quick_ones_spreads_its_workflow(stack, connect):
    flow = offer("flow", *(step(f"step{number}") for number in range(6)))
    workers = [await connect(flow, concurrency=50) for _ in range(3)]
    await burst(stack, workers, 1)
    for took in (QUICK, SLOW, QUICK, QUICK, QUICK, QUICK):
        await eventually(lambda: any(worker.tasks for worker in workers), "the next step")
        await finish(workers, took)

    assert await burst(stack, workers, 9) == [3, 3, 3]


async def test_nothing_is_packed_until_a_whole_execution_has_been_seen(stack, connect):
    workers = [await connect(offer("flow", step("first"), step("last")), concurrency=50) for _ in range(3)]
    await burst(stack, workers, 1)
    await finish(workers, QUICK)
    await eventually(lambda: workers[0].tasks, "the last step")

    assert await burst(stack, workers, 8) == [3, 3, 3]


@pytest.mark.parametrize(("slow_every", "packed"), [(50, True), (10, False)])
def test_only_a_rare_slow_run_is_forgiven(slow_every, packed):
    paces = packing.Packing()

    for number in range(1, 200):
        paces.note_step("flow", "only", QUICK if number % slow_every else SLOW, ended=True)

    assert (paces._batch_size("flow") > 100) is packed


async def test_a_worker_that_is_full_or_silent_is_passed_over(stack, connect, monkeypatch):
    workers = [await connect(FLOW, concurrency=10) for _ in range(3)]
    await burst(stack, workers, 1)
    await finish(workers, QUICK)

    assert await burst(stack, workers, 12) == [9, 3, 0]
    monkeypatch.setattr(packing, "_PROMPT", 1)
    assert await burst(stack, workers, 1) == [9, 3, 1]


async def test_a_worker_says_how_long_steps_take_so_heavy_ones_use_all_workers(stack):
    flow = Workflow("flow")

    @flow.step
    async def heavy(ctx):
        await asyncio.sleep(0.005)

    for _ in range(3):
        await stack.add_worker(flow)
    await stack.client.run("flow", None)
    assert stack.schedulers[0]._agenda.dispatch.packing._paces["flow"].slowest > 3000

    await asyncio.gather(*(stack.client.run("flow", None) for _ in range(30)))

    ran = [execution.steps["heavy"].tasks[0].worker async for execution in stack.client.executions.list()]
    assert len(set(ran)) == 3


@pytest.fixture
async def replicas(stack, connect):
    """A worker on each of two replicas. The first replica has the queue in hand."""
    other = await stack.add_scheduler()
    first, second = (scheduler._agenda.dispatch.packing for scheduler in stack.schedulers)
    first.replica, second.replica = "a", "b"
    workers = [await connect(FLOW, concurrency=20)]
    await burst(stack, workers, 1)
    await finish(workers, QUICK)
    workers.append(await connect(FLOW, concurrency=20, address=other.grpc_address))

    async def left_to_the_first():
        await burst(stack, workers, 1)
        await finish(workers, QUICK)
        return second.is_left("flow/")

    await eventually(left_to_the_first, "the second replica to stand back")
    return workers


async def test_other_replicas_claim_nothing_until_the_first_ones_workers_are_full(stack, replicas):
    for _ in range(3):
        assert await burst(stack, replicas, 10) == [10, 0]
        await finish(replicas, QUICK)

    assert min(await burst(stack, replicas, 35)) >= 15


async def test_other_replicas_take_over_when_its_worker_leaves(stack, replicas):
    await replicas[0].close()
    await eventually(lambda: not stack.schedulers[0]._agenda.dispatch.streams, "the worker to be gone")

    assert await burst(stack, replicas, 5) == [0, 5]


async def test_other_replicas_take_over_when_it_says_no_more(stack, replicas, monkeypatch):
    monkeypatch.setattr(packing, "_TRUST", 50_000)
    monkeypatch.setattr(stack.schedulers[0]._agenda.dispatch, "could_claim", lambda: False)

    assert await burst(stack, replicas, 5) == [0, 5]
