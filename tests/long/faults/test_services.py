import asyncio
import re

from tests.faults.app import LEASE_SECONDS
from tests.faults.traffic import APP, Traffic, restart
from tests.harness.processes import Cluster


async def test_killing_the_scheduler_and_intake_under_load_loses_nothing_and_repeats_nothing(cluster):
    cluster.start_all(APP)
    async with Traffic(cluster, "steady") as traffic:
        async with traffic.flowing():
            for process in (cluster.scheduler, cluster.intake, cluster.scheduler):
                process.kill()
                await restart(process)
                await traffic.progress()

        assert await traffic.audit() == {}


async def test_leases_get_grace_after_the_scheduler_was_away_for_longer_than_they_last(cluster):
    cluster.start_all(APP)
    async with Traffic(cluster, "brief") as traffic:
        await traffic.send(gate="gate")
        await traffic.at_gate(1)

        cluster.scheduler.kill()
        await asyncio.sleep(LEASE_SECONDS)
        await restart(cluster.scheduler)
        (cluster.folder / "gate").touch()

        assert await traffic.audit() == {}


async def test_each_service_stops_cleanly_under_load_and_when_idle(cluster):
    cluster.start_all(APP)
    async with Traffic(cluster, "steady") as traffic:
        async with traffic.flowing():
            for process in (cluster.intake, cluster.scheduler, cluster.worker):
                assert await asyncio.to_thread(process.terminate) == 0, process.log()
                await restart(process)
                await traffic.progress()
        assert await traffic.audit() == {}

        # The worker goes last, so it has no scheduler to take leave of.
        for process in cluster.processes:
            assert await asyncio.to_thread(process.terminate) == 0, process.log()
            assert "Traceback" not in process.log()
            assert not re.search(r'\[error|"level": ?"error"', process.log())


async def test_dev_killed_in_the_middle_of_a_step_carries_on_when_started_again(tmp_path):
    with Cluster(tmp_path, data=tmp_path / "data") as cluster:
        dev = cluster.start_dev(APP).worker
        async with Traffic(cluster, "steady") as traffic:
            await asyncio.gather(*(traffic.send(gate="never") for _ in range(10)))
            await traffic.at_gate(10)

            dev.kill()
            await restart(dev)

            assert await traffic.audit() == {"TIMED_OUT": 10}
            assert len(traffic.starts("first")) == 10
            async with traffic.flowing():
                assert await asyncio.to_thread(dev.terminate) == 0
                await restart(dev)
            assert await traffic.audit() == {"TIMED_OUT": 10}
