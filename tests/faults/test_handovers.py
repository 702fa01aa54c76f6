"""Faults at the moments when work changes hands."""

import asyncio
import itertools
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import aiohttp

from tests.faults.app import TIMEOUT_SECONDS
from tests.faults.traffic import APP, Traffic, restart, start_worker_on
from tests.harness.processes import Cluster
from tests.harness.proxy import Proxy
from tests.harness.servers import NatsServer
from tests.harness.stack import eventually


async def test_a_scheduler_killed_between_claiming_and_handing_out_leaks_no_slot(cluster):
    doomed, other = cluster.start("serve", "scheduler"), cluster.start("serve", "scheduler")
    cluster.scheduler, cluster.intake = other, cluster.start("serve", "intake")
    with Proxy(doomed.grpc_port) as proxy:
        start_worker_on(cluster, proxy, or_else=other)
        async with Traffic(cluster, "limited") as traffic:
            proxy.black_hole()
            await asyncio.gather(*(traffic.send() for _ in range(12)))
            claimed = "SELECT id FROM executions WHERE status = 'RUNNING'"
            await eventually(lambda: len(traffic.sql(claimed)) == 2, "both slots to be claimed")
            assert traffic.starts() == []

            doomed.kill()
            proxy.cut()

            assert await traffic.audit() == {}
            running = itertools.accumulate(
                {"first": 1, "second": 0, "third": -1}[start[1]] for start in traffic.starts()
            )
            assert max(running) <= 2
            await eventually(lambda: traffic.sql("SELECT * FROM line") == [], "every slot to be free")


async def test_when_a_scheduler_is_killed_for_good_another_carries_on_with_its_worker(cluster):
    doomed, other = cluster.start("serve", "scheduler"), cluster.start("serve", "scheduler")
    cluster.scheduler, cluster.intake = other, cluster.start("serve", "intake")
    start_worker_on(cluster, doomed, or_else=other)
    async with Traffic(cluster, "steady") as traffic:
        async with traffic.flowing():
            assert "a worker connected" not in other.log()
            doomed.kill()

        assert await traffic.audit() == {}


async def test_a_timeout_keeps_its_time_across_a_restart_of_the_scheduler(cluster):
    cluster.start_all(APP)
    async with Traffic(cluster, "timed") as traffic:
        id = await traffic.send(gate="never")
        await traffic.at_gate(1)
        cluster.worker.freeze()

        cluster.scheduler.kill()
        await asyncio.sleep(TIMEOUT_SECONDS - 1)
        await restart(cluster.scheduler)
        back = datetime.now(UTC)

        async def timed_out():
            return [task async for task in traffic.client.executions.tasks(id, status="TIMED_OUT")]

        [task] = await eventually(timed_out, "the timeout")
        timeout = timedelta(seconds=TIMEOUT_SECONDS)
        # Neither early, nor counted afresh from the restart.
        assert task.started_at + timeout <= task.ended_at < back + timeout - timedelta(seconds=1)
        cluster.worker.thaw()
        assert await traffic.audit() == {"TIMED_OUT": 1}


async def test_commits_whose_outcome_is_unknown_lose_nothing_and_repeat_nothing(proxied, proxy):
    proxied.start_all(APP)
    chance, lost = random.Random(27), Counter()

    def lose_some(chunk):
        # Only writes have statuses in them.
        for status in (b"WAITING", b"RUNNING", b"SUCCEEDED"):
            if status in chunk and b"SELECT" not in chunk and chance.random() < 0.15:
                lost[status, what := chance.choice(["request", "answer"])] += 1
                return what
        return None

    async with Traffic(proxied, "steady") as traffic:
        async with traffic.flowing():
            proxy.trap = lose_some
            await eventually(lambda: len(lost) == 6 and lost.total() >= 25, "every kind of loss", 90)
            proxy.trap = None
        assert await traffic.audit() == {}

        sprung = proxy.spring_at(b"WAITING", "answer")
        again = await traffic.client.executions.restart(traffic.acknowledged[0])
        assert sprung.is_set() and again.restarts == 1


async def test_restarting_intake_and_nats_in_a_burst_gives_each_key_one_execution_a_deployment(
    database_url, tmp_path
):
    receipts, failures, over = {}, Counter(), asyncio.Event()

    async def keep_sending(http, url, numbers):
        while not over.is_set():
            n = next(numbers)
            while n not in receipts:
                try:
                    async with http.post(url, json={"n": n}, headers={"Idempotency-Key": str(n)}) as answer:
                        receipts[n] = (await answer.json())["execution_ids"]
                except aiohttp.ClientError:
                    failures[n] += 1
                    await asyncio.sleep(0.05)

    async def progress():
        goal = len(receipts) + 60
        await eventually(lambda: len(receipts) >= goal, "more receipts")

    with NatsServer() as nats, Cluster(tmp_path, database_url=database_url, nats_url=nats.url) as cluster:
        intake = cluster.start_all(APP).intake
        async with aiohttp.ClientSession(raise_for_status=True) as http, asyncio.TaskGroup() as group:
            numbers = itertools.count()
            for _ in range(20):
                group.create_task(
                    keep_sending(http, f"http://127.0.0.1:{intake.http_port}/hooks/twins", numbers)
                )
            await progress()
            intake.kill()
            nats.stop()
            await restart(intake)
            await asyncio.to_thread(nats.start)
            await progress()
            over.set()

        async with Traffic(cluster, "twins") as traffic:
            await asyncio.gather(
                *(traffic.client.executions.wait(id) for ids in receipts.values() for id in ids)
            )
            stored = traffic.sql(
                "SELECT key, deployment, x.id, status FROM executions x JOIN events e ON e.id = x.event_id"
            )

    assert failures
    assert sorted((int(key), name, status) for key, name, _, status in stored) == sorted(
        itertools.product(receipts, ("one_twin", "other_twin"), ["SUCCEEDED"])
    )
    assert {(int(key), id) for key, _, id, _ in stored} == {(n, id) for n in receipts for id in receipts[n]}
