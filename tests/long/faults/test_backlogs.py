"""Backlogs at full size. What they do to latency is for the benchmarks."""

import asyncio
import time
from bisect import bisect_right

import pytest

from benchmarks.cloning import DAY, clone
from benchmarks.workload import each
from tests.faults.traffic import APP, Traffic
from tests.harness.stack import eventually

pytestmark = pytest.mark.timeout(3600)


async def fill(client, source, count, **order):
    await each(lambda n: client.deliver(source, {"n": n, **order}), range(count))


async def test_a_queue_of_100_000_is_switched_off_and_discarded_exactly_and_nothing_more_starts(alone):
    alone.settings["concurrency"] = 8
    alone.start("serve", "scheduler")
    alone.start_all(APP)
    async with Traffic(alone, "steady") as traffic:
        client = traffic.client
        await fill(client, "steady", 100_000, gate="gate", at="first")
        (alone.folder / "gate").touch()
        await traffic.at_gate(20)

        await client.deployments.switch_off("steady")
        held = await client.executions.count(status="HELD")
        done = await client.operations.wait((await client.deployments.discard("steady")).id)
        await eventually(
            lambda: not traffic.sql("SELECT 1 FROM timers UNION ALL SELECT 1 FROM jobs"), "the end"
        )

        assert (done.status, done.total, done.applied, done.refused) == ("DONE", held, held, 0)
        assert await client.executions.count(reason="DISCARDED") == held > 50_000
        assert (
            await client.executions.count(status="SUCCEEDED")
            == len(traffic.starts("first"))
            == 100_000 - held
        )
        off_at = (await client.deployments.get("steady")).switched_at.timestamp() * 1e6
        [(last_start,)] = traffic.sql("SELECT max(started_at) FROM tasks WHERE step = 'first'")
        assert last_start <= off_at + 1


async def test_a_release_of_60_000_keeps_to_its_rate_while_another_deployment_runs(alone):
    count, rate = 60_000, 500
    alone.start("serve", "scheduler")
    alone.start_all(APP)
    async with Traffic(alone, "steady") as traffic:
        client = traffic.client
        await client.deployments.switch_off("steady")
        await fill(client, "steady", count)
        await client.deployments.switch_on("steady")

        release = await client.deployments.release("steady", rate)
        live = 0
        while (await client.operations.get(release.id)).status == "RUNNING":
            assert await client.run("limited", {"n": live}, timeout="30s") == 3 * live + 2
            live += 1
        while await client.executions.count(deployment="steady", status=["HELD", "WAITING", "RUNNING"]):
            await asyncio.sleep(1)

        assert await client.executions.count(deployment="steady", status="SUCCEEDED") == count
        released = traffic.sql(
            "SELECT min(at) FROM history JOIN executions ON id = execution_id "
            "WHERE deployment = 'steady' AND history.status = 'WAITING' GROUP BY id ORDER BY 1"
        )
    times = [at for (at,) in released]
    most_in_ten_seconds = max(bisect_right(times, at + 10_000_000) - place for place, at in enumerate(times))
    assert most_in_ten_seconds <= 1.1 * 10 * rate
    assert live > 1, "nothing else finished while the release ran"


async def test_a_million_executions_are_collected_during_steady_intake(alone):
    postgres, long_ago = alone.postgres, time.time_ns() // 1000 - 100 * DAY
    alone.start_all(APP).retention.terminate()
    async with Traffic(alone, "steady") as traffic:
        await traffic.client.executions.wait(id := await traffic.send())
        await asyncio.to_thread(clone, postgres, [id], 1_000_000, long_ago - DAY, long_ago)
        assert await traffic.client.executions.count() == 1_000_001
        [newest] = postgres.sql("SELECT id FROM events ORDER BY id DESC OFFSET 1 LIMIT 1")

        alone.retention.start()
        while postgres.sql("SELECT 1 FROM events WHERE id = %s", newest):
            await asyncio.gather(asyncio.sleep(0.2), *(traffic.send() for _ in range(5)))

        # Exactly what was acknowledged is left, all of it whole.
        assert await traffic.audit() == {}
        assert postgres.sql("SELECT count(*) FROM events") == [(len(traffic.acknowledged),)]
