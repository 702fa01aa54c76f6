"""What happens while another commit is open, held open by the test."""

import asyncio

import pytest
from sqlalchemy import text

from headrace_runtime.bus import Bus
from headrace_store import catalog, transitions
from headrace_store.database import Query
from tests.harness.hand_worker import offer, step
from tests.harness.stack import eventually
from tests.races.contests import deliver

FLOW = offer("flow", step("only"))
BLOCKED = Query(
    text("SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
)


@pytest.fixture
def no_polls(monkeypatch):
    monkeypatch.setattr(Bus, "poll_interval", 600)


@pytest.mark.parametrize("rate", [None, 1e-3])
async def test_a_job_that_a_claim_skipped_for_an_operations_lock_needs_no_poll(
    no_polls, stack, connect, rate
):
    worker = await connect(FLOW, concurrency=1)
    await deliver(stack.client, 1)
    busy = await worker.take()
    refusing, locked, free = await deliver(stack.client, 3)

    async with stack.db.transaction() as holder:
        await holder.fetch(transitions.LOAD_AND_LOCK, ids=[locked])
        # It changes nothing: neither has a step to resume.
        await stack.client.operations.start("resume", ids=[refusing, locked], rate=rate)
        await eventually(lambda: stack.db.fetch(BLOCKED), "the operation to lock one and wait for the other")
        await worker.complete(busy)
        task = await worker.take()
        assert task.execution_id == free
        await worker.complete(task)
        # Each claim that finds less than it asked for takes the queue to be empty.
        roomy = await connect(FLOW)
        await deliver(stack.client, 1)
        await eventually(lambda: worker.tasks + roomy.tasks, "a task")

    def taken():
        return {task.execution_id for task in worker.tasks + roomy.tasks}

    await eventually(lambda: {refusing, locked} <= taken(), "the skipped jobs", seconds=10)


async def test_starting_an_operation_does_not_wait_for_open_commits_with_intake_behind_it(stack, connect):
    await connect(FLOW)

    async with stack.db.transaction("read"), asyncio.timeout(8):
        operation = await stack.client.operations.start("cancel", deployment="flow")

    assert operation.status == "DONE"


async def test_history_does_not_run_backwards_for_a_commit_that_read_the_clock_too_early(stack, connect):
    worker = await connect(FLOW, concurrency=1)
    await deliver(stack.client, 1)
    busy, now = await worker.take(), stack.db.now()
    stack.db.stopped_at = now + 1_000_000
    [id] = await deliver(stack.client, 1)

    stack.db.stopped_at = now
    await worker.complete(busy)
    await worker.complete(await worker.take())

    times = [change.at for change in (await stack.client.executions.get(id)).history]
    assert len(times) == 3
    assert times == sorted(times)


async def test_intake_and_dispatch_wait_for_a_switch_that_is_moving_and_then_obey_it(stack, connect):
    worker = await connect(FLOW, concurrency=1)
    await deliver(stack.client, 2)
    busy = await worker.take()

    async def blocked(count):
        return len(await stack.db.fetch(BLOCKED)) >= count

    async with stack.db.transaction() as holder:
        await holder.fetch(catalog.LOCK)
        switching = asyncio.create_task(stack.client.deployments.switch_off("flow"))
        await eventually(lambda: blocked(1), "the switch to stop halfway", seconds=8)
        delivering = asyncio.create_task(deliver(stack.client, 1))
        await worker.complete(busy)
        await eventually(lambda: blocked(3), "intake and dispatch to wait for the switch", seconds=8)
    await asyncio.gather(switching, delivering)

    assert await stack.client.executions.count(status="HELD") == 2
    assert worker.tasks == []
