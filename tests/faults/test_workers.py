import asyncio
import signal

from headrace import Client
from tests.faults.app import LEASE_SECONDS
from tests.faults.traffic import APP, Traffic
from tests.harness.stack import eventually


async def test_on_several_schedulers_and_workers_each_attempt_starts_once(cluster):
    replicas = [cluster.start("serve", "scheduler") for _ in range(2)]
    cluster.settings["concurrency"] = 8
    workers = [cluster.start("worker", APP, scheduler_address=replica.address) for replica in replicas]
    cluster.start_all(APP)

    async with Traffic(cluster, "steady") as traffic:
        await asyncio.gather(*(traffic.send() for _ in range(500)))

        assert await traffic.audit() == {}
        assert {pid for *_, pid in traffic.starts()} == {
            each.popen.pid for each in (*workers, cluster.worker)
        }


async def test_the_tasks_of_a_killed_worker_are_retried_elsewhere(cluster):
    cluster.start_all(APP)
    async with Traffic(cluster, "brief") as traffic:
        ids = await asyncio.gather(*(traffic.send(gate="never") for _ in range(20)))
        await traffic.at_gate(20)
        other = cluster.start("worker", APP)

        cluster.worker.kill()

        assert (await traffic.audit())["TIMED_OUT"] >= 20
        assert {id for id, _, _, pid in traffic.starts("second") if pid == other.popen.pid} == set(ids)
        assert len(traffic.starts("first")) == 20


async def test_a_worker_frozen_past_its_lease_changes_nothing_when_it_thaws(cluster):
    frozen = cluster.start_all(APP).worker
    async with Traffic(cluster, "brief") as traffic:
        id = await traffic.send(gate="gate")
        await traffic.at_gate(1)
        frozen.freeze()
        # With fewer free slots than the frozen one, it would be the second choice.
        other = cluster.start("worker", APP, concurrency=1)
        finished = await traffic.client.executions.wait(id, timeout="60s")
        assert [task.status for task in finished.steps["second"].tasks] == ["TIMED_OUT", "COMPLETED"]
        assert other.terminate() == 0

        (cluster.folder / "gate").touch()
        frozen.thaw()
        await traffic.send()

        await traffic.audit()
        assert await traffic.client.executions.get(id) == finished
        assert finished.steps["second"].output["attempt"] == 2


async def test_a_step_that_blocks_the_loop_for_three_leases_starts_once(cluster):
    cluster.start_all(APP)
    async with Traffic(cluster, "brief") as traffic:
        await traffic.send(block=3 * LEASE_SECONDS)

        assert await traffic.audit() == {}
        assert len(traffic.starts("second")) == 1


async def test_a_worker_told_to_stop_finishes_a_step_longer_than_its_lease_and_takes_no_more(cluster):
    stopping = cluster.start_all(APP).worker
    async with Traffic(cluster, "brief") as traffic:
        id = await traffic.send(gate="gate")
        await traffic.at_gate(1)

        stopping.popen.send_signal(signal.SIGTERM)
        await eventually(lambda: "waiting for running steps" in stopping.log(), "the drain")
        await traffic.send()
        await asyncio.sleep(1.5 * LEASE_SECONDS)
        cluster.start("worker", APP)
        assert (stopping.http("GET", "/healthz")[0], stopping.http("GET", "/readyz")[0]) == (200, 503)
        (cluster.folder / "gate").touch()

        assert stopping.popen.wait(30) == 0
        assert await traffic.audit() == {}
        its_starts = [start[:2] for start in traffic.starts() if start[3] == stopping.popen.pid]
        assert its_starts == [(id, "first"), (id, "second")]


async def test_a_step_that_kills_its_worker_fails_alone(cluster):
    worker = cluster.start_all(APP).worker
    async with Client(**cluster.addresses) as client:
        receipts = await asyncio.gather(*(client.deliver("crashing", {"crash": n == 0}) for n in range(5)))
        ending = asyncio.gather(*(client.executions.wait(receipt.execution_ids[0]) for receipt in receipts))
        while not ending.done():
            if worker.popen.poll() is not None:
                worker.start()
            await asyncio.sleep(0.05)

    culprit, *neighbours = ending.result()
    assert (culprit.status, culprit.error.type) == ("FAILED", "WorkerLost")
    assert [execution.status for execution in neighbours] == ["SUCCEEDED"] * 4
    assert any(len(execution.steps["maybe_crash"].tasks) > 1 for execution in neighbours)
