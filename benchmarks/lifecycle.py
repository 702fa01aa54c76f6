"""`make bench-lifecycle`: timers, holding and hooks, on the same services as the reference workload."""

import asyncio
import statistics
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

import aiohttp

from benchmarks import on_headrace, workload
from headrace import Client

APP = Path(__file__).with_name("lifecycle_app.py")
BACKLOG = 100_000


async def each(call, items, at_once=500):
    results = []
    for start in range(0, len(items), at_once):
        results += await asyncio.gather(*map(call, items[start : start + at_once]))
    return results


async def hold(client, count):
    """A backlog of the reference workload."""
    await client.deployments.switch_off("flow")
    await each(lambda n: client.deliver("flow", {"n": n, "pad": uuid.uuid4().hex * 31}), range(count))
    await client.deployments.switch_on("flow")


async def reference(client, _):
    figures = await workload.measure(lambda key, payload: client.run("flow", payload, key=key))
    return {"runs_per_s": figures["runs_per_s"], "p50_ms": figures["p50_ms"]}


async def timers(client, _):
    """10,000 starts due over 10 s. Lateness is from the due time until the step is entered."""
    first = time.time() + 5
    due = [first + number / 1000 for number in range(10_000)]
    receipts = await each(lambda at: client.deliver("timed", {}, at=datetime.fromtimestamp(at, UTC)), due)
    assert time.time() < first
    await asyncio.sleep(due[-1] + 1 - time.time())
    entered = {
        execution.id: execution.output async for execution in client.executions.list(deployment="timed")
    }
    late = [
        (entered[receipt.execution_ids[0]] - at) * 1000 for receipt, at in zip(receipts, due, strict=True)
    ]
    return {
        "least_ms": min(late),
        "p50_ms": statistics.median(late),
        "p99_ms": statistics.quantiles(late, n=100)[-1],
    }


async def discard(client, cluster):
    await hold(client, BACKLOG)
    before, began = cluster.scheduler.peak_mib(), time.perf_counter()
    operation = await client.operations.wait((await client.deployments.discard("flow")).id)
    seconds = time.perf_counter() - began
    assert (
        operation.total == operation.applied == await client.executions.count(reason="DISCARDED") == BACKLOG
    )
    return {
        "seconds": seconds,
        "scheduler_mib_before": before,
        "scheduler_mib_after": cluster.scheduler.peak_mib(),
    }


async def release(client, _):
    """From asking until the last execution has succeeded."""
    await hold(client, BACKLOG)
    began = time.perf_counter()
    newest = await anext(client.executions.list(deployment="flow", details=False))
    await client.deployments.release("flow")
    await client.executions.wait(newest.id)
    while await client.executions.count(deployment="flow", status=["HELD", "WAITING", "RUNNING"]):
        await asyncio.sleep(0.02)
    seconds = time.perf_counter() - began
    assert await client.executions.count(status="SUCCEEDED") == BACKLOG
    return {"runs_per_s": BACKLOG / seconds}


async def release_at_rates(client, _):
    """Ten seconds at each rate, by the times in the executions' histories."""
    figures = {}
    for rate in (20, 500, 2000):
        since = datetime.now(UTC)
        await hold(client, rate * 10)
        await client.operations.wait((await client.deployments.release("flow", rate)).id)
        times = [execution.history[1].at async for execution in client.executions.list(since=since)]
        figures[f"asked_{rate}"] = (len(times) - 1) / (max(times) - min(times)).total_seconds()
    return figures


async def resume(client, _):
    """From sending the POST until the step is entered again, one at a time."""
    waits = []
    async with aiohttp.ClientSession() as http:
        for _ in range(500):
            [id] = (await client.deliver("approval", {})).execution_ids
            await client.executions.wait(id, "PAUSED")
            [line] = await client.executions.logs(id)
            sent = time.time()
            async with http.post(line.text, json={"approved": True}, raise_for_status=True):
                waits.append(((await client.executions.wait(id)).output - sent) * 1000)
    return {"p50_ms": statistics.median(waits), "p99_ms": statistics.quantiles(waits, n=100)[-1]}


async def switch_off(client, cluster):
    """Until a queue that no worker was serving is all HELD."""
    cluster.worker.terminate()
    await each(lambda n: client.deliver("flow", {"n": n}), range(BACKLOG))
    began = time.perf_counter()
    await client.deployments.switch_off("flow")
    seconds = time.perf_counter() - began
    assert await client.executions.count(status="HELD") == BACKLOG
    return {"seconds": seconds}


def main():
    async def drive(measure, cluster):
        async with Client(**cluster.addresses) as client:
            return await measure(client, cluster)

    measures = (reference, timers, discard, release, release_at_rates, resume, switch_off)
    on_headrace.report("lifecycle", measures, APP, drive)


if __name__ == "__main__":
    main()
