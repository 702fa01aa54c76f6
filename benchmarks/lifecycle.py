"""`make bench-lifecycle`: timers, holding and hooks, on the same services as the reference workload."""

import asyncio
import statistics
import time
from datetime import UTC, datetime

import aiohttp

from benchmarks import on_headrace, suite, workload
from benchmarks.suite import Figure
from benchmarks.workload import each

BACKLOG = 100_000


async def hold(client, count):
    """A backlog of the reference workload."""
    await client.deployments.switch_off("flow")
    await each(lambda n: client.deliver("flow", workload.payload(n)), range(count))
    await client.deployments.switch_on("flow")


async def timers(bench):
    """10,000 starts due over 10 s. Lateness is from the due time until the step is entered."""
    async with on_headrace.running("lifecycle") as services:
        client, first = services.client, time.time() + 5
        due = [first + number / 1000 for number in range(bench.count(10_000))]
        receipts = await each(lambda at: client.deliver("timed", {}, at=datetime.fromtimestamp(at, UTC)), due)
        assert time.time() < first
        await asyncio.sleep(due[-1] + 1 - time.time())
        entered = {execution.id: execution.output async for execution in client.executions.list()}
    late = [
        (entered[receipt.execution_ids[0]] - at) * 1000 for receipt, at in zip(receipts, due, strict=True)
    ]
    yield Figure("least ms late", min(late), at_least=0)
    yield Figure("median ms late", statistics.median(late))
    yield Figure("p99 ms late", workload.p99(late), at_most=100)


async def discard(bench):
    async with on_headrace.running("lifecycle") as services:
        client, count = services.client, bench.count(BACKLOG)
        await hold(client, count)
        yield Figure("scheduler peak MiB before", services.scheduler.peak_mib())
        began = time.perf_counter()
        operation = await client.operations.wait((await client.deployments.discard("flow")).id)
        seconds = time.perf_counter() - began
        assert (
            operation.total == operation.applied == await client.executions.count(reason="DISCARDED") == count
        )
        yield Figure("scheduler peak MiB after", services.scheduler.peak_mib())
        yield Figure(f"seconds for {count:,}", seconds, at_most=20)


async def release(bench):
    """From asking until the last execution has succeeded."""
    async with on_headrace.running("lifecycle") as services:
        client, count = services.client, bench.count(BACKLOG)
        usual = await workload.rate(services.caller(), bench.seconds(6))
        before = await client.executions.count(status="SUCCEEDED")
        await hold(client, count)
        began = time.perf_counter()
        newest = await anext(client.executions.list(deployment="flow", details=False))
        await client.deployments.release("flow")
        await client.executions.wait(newest.id)
        while await client.executions.count(deployment="flow", status=["HELD", "WAITING", "RUNNING"]):
            await asyncio.sleep(0.02)
        rate = count / (time.perf_counter() - began)
        assert await client.executions.count(status="SUCCEEDED") == before + count
        yield Figure("runs/s", rate)
        yield Figure("to the reference workload", rate / usual, at_least=1)


async def release_at_rates(bench):
    """Ten seconds at each rate, by the times in the executions' histories."""
    async with on_headrace.running("lifecycle") as services:
        client = services.client
        for rate in (20, 500, 2000):
            since = datetime.now(UTC)
            await hold(client, bench.count(rate * 10))
            await client.operations.wait((await client.deployments.release("flow", rate)).id)
            times = [execution.history[1].at async for execution in client.executions.list(since=since)]
            reached = (len(times) - 1) / (max(times) - min(times)).total_seconds()
            yield Figure(f"released/s, asked for {rate:,}", reached)
            yield Figure(f"% off, asked for {rate:,}", abs(reached / rate - 1) * 100, at_most=5)


async def resume(bench):
    """From sending the POST until the step is entered again, one at a time."""
    waits = []
    async with on_headrace.running("lifecycle") as services, aiohttp.ClientSession() as http:
        client = services.client
        for _ in range(bench.count(500)):
            [id] = (await client.deliver("approval", {})).execution_ids
            await client.executions.wait(id, "PAUSED")
            [line] = await client.executions.logs(id)
            sent = time.time()
            async with http.post(line.text, json={"approved": True}, raise_for_status=True):
                waits.append(((await client.executions.wait(id)).output - sent) * 1000)
        usual = await workload.latency(services.caller(), bench.seconds(3))
    yield Figure("median ms", statistics.median(waits))
    yield Figure("p99 ms", workload.p99(waits))
    yield Figure("median, to the reference workload's", statistics.median(waits) / usual, at_most=1)


async def switch_off(bench):
    """Until a queue that no worker was serving is all HELD."""
    async with on_headrace.running("lifecycle") as services:
        client, count = services.client, bench.count(BACKLOG)
        services.worker.terminate()
        await each(lambda n: client.deliver("flow", {"n": n}), range(count))
        began = time.perf_counter()
        await client.deployments.switch_off("flow")
        seconds = time.perf_counter() - began
        assert await client.executions.count(status="HELD") == count
        yield Figure(f"seconds for {count:,}", seconds)


if __name__ == "__main__":
    suite.main("lifecycle", __doc__, (timers, discard, release, release_at_rates, resume, switch_off))
