"""`make bench-recovery`: how soon work flows after a fault, and what an overload costs."""

import asyncio
import math
import random
import statistics
import time
from contextlib import asynccontextmanager

from benchmarks import flood, on_headrace, suite, workload
from benchmarks.lifecycle import hold
from benchmarks.suite import Figure
from headrace import Client
from tests.faults.traffic import restart, start_worker_on
from tests.harness.proxy import Proxy
from tests.harness.servers import PostgresServer
from tests.harness.stack import eventually

CALLERS, TRIALS = 32, 5


class Callers:
    """They keep the reference workload going, and check each result."""

    def __init__(self, client):
        self._run, self._began = on_headrace.caller(client), [0] * CALLERS

    async def keep_calling(self, caller):
        while True:
            given, expected = workload.counting(caller)
            began = time.perf_counter()
            assert await self._run(None, given) == expected
            self._began[caller] = began

    async def seconds_to_recover(self):
        """From now until every caller has finished the run that it was in, and a whole new one."""
        began = time.perf_counter()
        await eventually(lambda: min(self._began) > began, "every caller to get a result", 60)
        return time.perf_counter() - began


@asynccontextmanager
async def calling(client):
    callers = Callers(client)
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(callers.keep_calling(caller)) for caller in range(CALLERS)]
        await callers.seconds_to_recover()
        yield callers
        for task in tasks:
            task.cancel()


async def at_some_moment():
    await asyncio.sleep(random.uniform(0.5, 1.5))


@asynccontextmanager
async def behind_a_proxy():
    """Services whose connections to PostgreSQL can be broken."""
    with PostgresServer() as postgres, Proxy(postgres.port) as proxy:
        async with on_headrace.running(
            postgres=postgres, database_url=proxy.before(postgres.url())
        ) as services:
            yield services, proxy


async def scheduler_killed(bench):
    """The one that has the worker and the callers. Their address leads to a second one too."""
    seconds = []
    async with on_headrace.running() as services:
        doomed, other = services.scheduler, services.start("serve", "scheduler")
        services.worker.terminate()
        start_worker_on(services, doomed, or_else=other, app=on_headrace.app("headrace"))
        either = f"ipv4:{doomed.address},{other.address}"
        async with (
            Client(**services.addresses | {"scheduler_address": either}) as client,
            calling(client) as callers,
        ):
            for _ in range(bench.count(TRIALS)):
                await at_some_moment()
                doomed.kill()
                seconds.append(await callers.seconds_to_recover())
                await restart(doomed)
                doomed, other = other, doomed
    yield Figure("median seconds", seconds)
    yield Figure("most seconds", max(seconds), at_most=2)


async def database_restarted(bench):
    """After a crash and five seconds away, from when it takes connections again."""
    seconds = []
    async with on_headrace.running() as services, calling(services.client) as callers:
        for _ in range(bench.count(TRIALS)):
            await at_some_moment()
            await asyncio.to_thread(services.postgres.stop)
            await asyncio.sleep(bench.seconds(5))
            await asyncio.to_thread(services.postgres.start)
            seconds.append(await callers.seconds_to_recover())
    yield Figure("median seconds", seconds)
    yield Figure("most seconds", max(seconds), at_most=5)


async def database_silent(bench):
    """From the end of a black hole, and from a failover that leaves the old connections open and mute."""
    after_hole, after_failover = [], []
    async with behind_a_proxy() as (services, proxy), calling(services.client) as callers:
        for _ in range(bench.count(TRIALS)):
            proxy.black_hole()
            await asyncio.sleep(random.uniform(4, 8))
            proxy.restore()
            after_hole.append(await callers.seconds_to_recover())
            await at_some_moment()
            began = time.perf_counter()
            proxy.strand()
            await asyncio.sleep(0.5)
            await services.caller()(None, workload.payload(0))
            first = time.perf_counter() - began
            await callers.seconds_to_recover()
            after_failover.append((first, time.perf_counter() - began))
    yield Figure("most seconds after a black hole", max(after_hole), at_most=5)
    yield Figure(
        "most seconds after a failover, for a new run", max(new for new, _ in after_failover), at_most=5
    )
    yield Figure("the same, for runs whose rows were locked", max(every for _, every in after_failover))


async def nats_down(bench):
    async with on_headrace.running() as services:
        async with calling(services.client) as callers:
            services.nats.stop()
            yield Figure("seconds to recover", await callers.seconds_to_recover())
        yield Figure("runs/s", await workload.rate(services.caller(), bench.seconds(5)))
        yield Figure("median ms", await workload.latency(services.caller(), bench.seconds(3)))


async def release_beside_live(bench):
    """Another deployment's latency, while 60,000 are released at 500 a second."""
    async with on_headrace.running("lifecycle") as services:
        client, count = services.client, bench.count(60_000)

        async def latencies(seconds):
            async def checked(key, payload):
                return await client.run("timed", payload, key=key) > 0

            return (await workload.keep_calling(checked, 1, seconds, lambda n: ({}, True)))[1]

        await hold(client, count)
        usual = await latencies(bench.seconds(10))
        release = await client.deployments.release("flow", 500)
        beside = await latencies(count / 500)
        release = await client.operations.wait(release.id)
    yield Figure("released/s", count / (release.ended_at - release.created_at).total_seconds(), at_least=475)
    for name, of in (("median", statistics.median), ("p99", workload.p99)):
        yield Figure(f"usual {name} ms", of(usual))
        yield Figure(f"{name} ms beside it", of(beside))


async def overload(bench):
    """Ten times what intake can store, with a database so far away that one machine can send that much."""
    for way, size in ((flood.over_http, 64 << 10), (flood.over_grpc, 1 << 10)):
        async with behind_a_proxy() as (services, proxy):
            proxy.slow(0.25)
            # At most one batch, of 500 deliveries or 4 MiB, for each round trip.
            rate, name = 10 * min(500, (4 << 20) // size) * 2, way.__name__
            began = time.perf_counter()
            answers, seconds = await way(services.intake, "flow", size, rate, bench.count(30 * rate))
            served = answers[flood.ACCEPTED] / (time.perf_counter() - began)
            assert answers.keys() <= {flood.ACCEPTED, flood.REFUSED}, answers
            assert await services.client.executions.count() == answers[flood.ACCEPTED]
            yield Figure(f"{name}: stored/s", served)
            yield Figure(f"{name}: sent, to stored", answers.total() / seconds / served, at_least=10)
            for process in (services.intake, services.scheduler, services.worker):
                yield Figure(f"{name}: {process.name} peak MiB", process.peak_mib(), at_most=512)


async def unpaced(bench):
    """A stream that sends as fast as intake reads, with nothing slowed. The backlog grows on disk."""
    async with on_headrace.running() as services:
        answers, seconds = await flood.over_grpc(
            services.intake, "flow", 1 << 10, math.inf, bench.count(500_000)
        )
        assert answers.keys() <= {flood.ACCEPTED, flood.REFUSED}, answers
        yield Figure("sent/s", answers.total() / seconds)
        yield Figure("stored/s", answers[flood.ACCEPTED] / seconds)
        yield Figure("finished/s", await services.client.executions.count(status="SUCCEEDED") / seconds)
        for process in (services.intake, services.scheduler, services.worker):
            yield Figure(f"{process.name} peak MiB", process.peak_mib(), at_most=512)


if __name__ == "__main__":
    faults = (scheduler_killed, database_restarted, database_silent, nats_down)
    suite.main("recovery", __doc__, (*faults, release_beside_live, overload, unpaced))
