"""An acknowledgement waits a moment for a message that is going anyway."""

import pytest

from headrace.v1.workers_pb2 import Report
from headrace_scheduler import streams
from tests.harness.hand_worker import offer, step

FLOW = offer("flow", step("only"))


@pytest.fixture
def engine():
    return "sqlite"


@pytest.fixture
def endless_wait(monkeypatch):
    monkeypatch.setattr(streams, "_WAIT_FOR_A_LIFT", 3600)


async def next_task(stack, worker):
    await stack.client.deliver("flow", {})
    return await worker.take()


async def test_the_last_acknowledgement_rides_with_the_next_task(stack, connect, endless_wait):
    worker = await connect(FLOW)
    first = await next_task(stack, worker)

    await worker.say(reports=[Report(token=first.token, output=b"1")])
    assert (await stack.client.executions.wait(first.execution_id)).output == 1
    assert worker.acknowledged == []

    await next_task(stack, worker)
    assert worker.acknowledged == [first.token]


async def test_with_no_task_to_follow_each_comes_by_itself(stack, connect):
    worker = await connect(FLOW)
    tasks = [await next_task(stack, worker) for _ in range(2)]

    for task in tasks:
        await worker.complete(task)

    assert worker.acknowledged == [task.token for task in tasks]


async def test_a_draining_worker_is_not_kept_waiting(stack, connect, endless_wait):
    worker = await connect(FLOW)
    task = await next_task(stack, worker)
    await worker.say(draining=True)

    # By the second time it holds nothing, so nothing else makes the scheduler look at its stream.
    for _ in range(2):
        await worker.complete(task)

    assert worker.acknowledged == [task.token] * 2
