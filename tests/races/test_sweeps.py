"""What no notice told a scheduler of is still found soon."""

import asyncio
import math
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from headrace.names import new_id
from headrace_runtime.bus import Bus, LocalBus
from headrace_runtime.settings import Settings
from headrace_scheduler import service
from headrace_scheduler.agenda import Agenda
from headrace_scheduler.waiters import Lately
from tests.harness.hand_worker import offer, parallel, step
from tests.harness.stack import eventually
from tests.store.rows import add_executions


@pytest.fixture
def engine():
    return "postgres"


@pytest.fixture
async def db(new_db):
    await new_db.open()
    yield new_db
    await new_db.close()


async def test_sweeps_back_off_for_lasting_slowness_and_not_for_a_slow_moment(db, monkeypatch):
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(service, "time", clock)
    scheduler = service.Scheduler(Settings(), db, LocalBus([]))

    async def pause_after(seconds):
        async def poll():
            clock.now += seconds

        monkeypatch.setattr(scheduler._agenda, "poll", poll)
        await scheduler.poll()
        return scheduler._sweep_at - clock.now

    assert await pause_after(0.002) < 1
    pauses = [await pause_after(1.5) for _ in range(8)]
    assert max(pauses[:2]) < 1
    assert pauses[-1] > 20
    assert await pause_after(0.002) < 1


async def test_an_outage_ends_the_pause_between_sweeps(stack, connect, monkeypatch):
    monkeypatch.setattr(Bus, "poll_interval", 0.01)
    worker, [scheduler] = await connect(offer("flow", step("a"))), stack.schedulers

    async def fail():
        stack.db.outage = "it is away"
        pings.append(None)

    pings = []
    with monkeypatch.context() as outage:
        outage.setattr(stack.db, "ping", fail)
        await eventually(lambda: pings, "the outage")
        scheduler._sweep_at = math.inf
        await add_executions(stack.db, 1)
        pings.clear()
        await eventually(lambda: pings, "the outage to go on")
    stack.db.outage = None

    await eventually(lambda: worker.tasks, "the job that no notice told of", 5)


def test_a_new_replica_assumes_nothing_of_executions_older_than_itself():
    older = f"{time.time_ns() // 1000 - 100_000:014x}{new_id()[14:]}"

    assert Lately().may_have_ended(older)


@pytest.mark.parametrize("replicas", [1, 3])
async def test_no_job_or_timer_needs_a_sweep(stack, connect, monkeypatch, replicas):
    async def nothing(_):
        pass

    async def work(worker):
        while True:
            await worker.complete(task := await worker.take())
            done.append(task.token)

    monkeypatch.setattr(Agenda, "poll", nothing)
    flow, done = offer("flow", parallel(step("a"), step("b")), step("c")), []
    addresses = [stack.address] + [(await stack.add_scheduler()).grpc_address for _ in range(replicas - 1)]
    for address in addresses:
        worker = await connect(flow, concurrency=3, address=address)
        stack.callback(asyncio.create_task(work(worker)).cancel)

    now = datetime.now(UTC)
    await asyncio.gather(
        *(
            stack.client.deliver("flow", {}, priority=n % 3, at=now + timedelta(milliseconds=n % 5 * 100))
            for n in range(100)
        )
    )

    await eventually(lambda: len(done) == 300, "every step", 10)
