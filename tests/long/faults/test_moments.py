"""Faults at chosen moments of one execution."""

import asyncio

import pytest

from tests.faults.app import LEASE_SECONDS
from tests.faults.traffic import APP, STEPS, Traffic, restart
from tests.harness.stack import eventually

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize("service", ["intake", "scheduler", "worker", "retention"])
async def test_killing_a_service_at_each_step_boundary_leaves_nothing_unfinished(proxied, proxy, service):
    victim = getattr(proxied.start_all(APP), service)
    numbers = iter(range(7_000_001_000, 8_000_000_000, 1000))

    async def kill_once_stored(traffic, n, value, table):
        """The commit that has this value goes through, and the service dies before anyone hears of it."""
        sprung = proxy.spring_at(b"%d" % value, "hold answer")
        sending = asyncio.create_task(traffic.send(n))
        await eventually(sprung.is_set, "the commit")
        column = {"events": "body", "tasks": "output"}[table]
        stored = f"SELECT 1 FROM {table} WHERE position('{value}'::bytea IN {column}) > 0"
        await eventually(lambda: traffic.sql(stored), "the commit to go through")
        victim.kill()
        proxy.restore()
        await restart(victim)
        await sending

    async with Traffic(proxied, "brief") as traffic:
        # Intake's first insert may be turned down for stale routes, and then its answer must not be held.
        await traffic.send(next(numbers))
        await kill_once_stored(traffic, n := next(numbers), n, "events")
        await traffic.audit()
        for step, (times, plus) in zip(STEPS, [(1, 1), (2, 2), (3, 2)], strict=True):
            id = await traffic.send(next(numbers), gate=step, at=step)
            await eventually(
                lambda at=(id, step): at in [start[:2] for start in traffic.starts()], "the step"
            )
            victim.kill()
            (proxied.folder / step).touch()
            await restart(victim)
            await traffic.audit()

            await kill_once_stored(traffic, n := next(numbers), times * n + plus, "tasks")
            others = await traffic.audit()

    assert set(others) <= {"TIMED_OUT"}
    assert service != "worker" or others["TIMED_OUT"] >= len(STEPS)


@pytest.mark.parametrize("then", ["goes on", "is cut off", "outlasts its locks"])
async def test_a_timer_pass_stalled_before_its_write_while_a_step_completes_makes_no_second_task(
    cluster, proxy, database_url, then
):
    stalled = cluster.start("serve", "scheduler", database_url=proxy.before(database_url))
    other = cluster.start_all(APP).scheduler
    sprung = proxy.spring_at(b"TIMED_OUT", "hold")
    async with Traffic(cluster, "timed") as traffic:
        id = await traffic.send(gate="gate")
        await traffic.at_gate(1)
        # So that the timer is the stalled one's to fire.
        other.freeze()
        await eventually(sprung.is_set, "the timer pass to decide")
        stalled.freeze()
        other.thaw()
        (cluster.folder / "gate").touch()

        if then == "outlasts its locks":
            await traffic.client.executions.wait(id, timeout="60s")
        else:
            await asyncio.sleep(1)
        if then == "is cut off":
            proxy.cut()
        proxy.restore()
        stalled.thaw()
        await traffic.send()

        await traffic.audit()
        steps = (await traffic.client.executions.get(id)).steps

    assert [task.status for task in steps["second"].tasks] in (["COMPLETED"], ["TIMED_OUT", "COMPLETED"])
    assert steps["second"].output["attempt"] == len(steps["second"].tasks)
    assert len(steps["third"].tasks) == 1


async def test_the_timeout_of_a_step_that_blocks_the_loop_for_three_leases_still_fires(cluster):
    cluster.start_all(APP)
    async with Traffic(cluster, "patient") as traffic:
        id = await traffic.send(gate="gate", blocking=True)

        async def timed_out():
            return [task async for task in traffic.client.executions.tasks(id, status="TIMED_OUT")]

        [task] = await eventually(timed_out, "the timeout")
        assert task.error.type != "WorkerLost"
        assert (task.ended_at - task.started_at).total_seconds() >= 3 * LEASE_SECONDS
        assert len(traffic.starts("second")) == 1
        (cluster.folder / "gate").touch()

        await traffic.audit()
