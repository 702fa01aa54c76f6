"""`make bench-structure`: loops, children, limits and fairness, on the services of the reference workload."""

import asyncio
import statistics
import time
from itertools import cycle, pairwise

from benchmarks import on_headrace, suite, workload
from benchmarks.suite import Figure

BACKLOG = 100_000


async def over_items(client, source, count, steps):
    began = time.perf_counter()
    outputs = await client.run(source, count)
    rate = count / (time.perf_counter() - began)
    assert outputs == list(range(steps, count + steps)), outputs[:10]
    return rate


async def for_each(bench):
    """From the delivery until the caller has all outputs, at the default concurrency."""
    async with on_headrace.running("structure") as services:
        await over_items(services.client, "items", 200, 1)
        for full, repeats in ((1000, 5), (10_000, 1), (100_000, 1)):
            count = bench.count(full)
            rates = [await over_items(services.client, "items", count, 1) for _ in range(repeats)]
            yield Figure(f"items/s, {count:,} items", rates, at_least=2000)
            yield Figure(f"scheduler peak MiB, {count:,} items", services.scheduler.peak_mib(), at_most=500)


async def repeat(bench):
    """From one step being entered until the next is. Short loops before and after the long one even out drift."""
    earlier, window = bench.count(10_000), bench.count(300)
    async with on_headrace.running("structure") as services:

        async def gaps(skipped, taken):
            times = await services.client.run("loop", skipped + taken)
            assert len(times) == skipped + taken + 1
            return [(after - before) * 1000 for before, after in pairwise(times[skipped:])]

        async def short_loops():
            return [gap for _ in range(bench.count(15)) for gap in await gaps(10, 10)]

        await gaps(100, 1)
        early = await short_loops()
        late = statistics.median(await gaps(earlier, window))
        early = statistics.median(early + await short_loops())
        yield Figure("ms a step, after 10", early)
        yield Figure(f"ms a step, after {earlier:,}", late)
        yield Figure("late to early", late / early, at_most=1.2)


async def blocked(bench):
    """The reference workload in turns, here and on services with nothing blocked.

    One paused execution holds each key's only slot.
    """
    keys, count = bench.count(10_000), bench.count(BACKLOG)
    async with on_headrace.running("structure") as services, on_headrace.running("structure") as clear:
        client = services.client
        began = time.perf_counter()
        receipts = await workload.each(
            lambda n: client.deliver("gated", {"key": n % keys}), range(keys + count)
        )
        for receipt in receipts[:: -max(1, count // 50)][:50]:
            while not is_blocked(await client.executions.get(receipt.execution_ids[0])):
                await asyncio.sleep(0.1)
        while await client.executions.count(deployment="gated", status="PAUSED") < keys:
            await asyncio.sleep(0.25)
        yield Figure(f"seconds to block {count:,} on {keys:,} keys", time.perf_counter() - began)
        before, after = [], []
        for _ in range(7):
            for rates, side in ((before, clear), (after, services)):
                rates.append(await workload.rate(side.caller(), bench.seconds(2)))
        yield Figure("runs/s with none blocked", before)
        yield Figure("runs/s beside them", after)
        assert await client.executions.count(deployment="gated", status="WAITING") == count
        yield Figure(
            "beside them to none blocked", statistics.median(after) / statistics.median(before), at_least=0.9
        )
        yield Figure("scheduler peak MiB", services.scheduler.peak_mib())


def is_blocked(execution):
    return execution.status == "PAUSED" or [wait.kind for wait in execution.waiting_on] == ["LIMIT"]


async def fairness(bench):
    """From before a delivery until its step is entered, while the worker is busy with another deployment's backlog."""
    count = bench.count(BACKLOG)
    async with on_headrace.running("structure") as services:
        client = services.client
        await client.run("timed", {})
        services.worker.terminate()
        await workload.each(lambda n: client.deliver("flow", workload.payload(n)), range(count))
        services.worker.start().ready()
        waits, began = [], time.perf_counter()
        while time.perf_counter() - began < bench.seconds(8):
            await asyncio.sleep(0.02)
            sent = time.time()
            waits.append((await client.run("timed", {}) - sent) * 1000)
        left = await client.executions.count(deployment="flow", status="WAITING")
        assert 0 < left < count, f"{left:,} of {count:,} are waiting, so no backlog was being worked off"
        yield Figure("median ms until entered", waits, at_most=100)
        yield Figure("p99 ms until entered", workload.p99(waits), at_most=100)
        yield Figure(f"backlog left of {count:,}", left)


async def children(bench):
    """Each child is a reference run."""
    async with on_headrace.running("structure") as services:
        yield Figure(
            "children/s, one a parent", await workload.rate(services.caller("parent"), bench.seconds(4))
        )
        count = bench.count(5000)
        rate = await over_items(services.client, "brood", count, workload.STEPS)
        yield Figure(f"children/s, for_each over {count:,}", rate)


async def limited(bench):
    """The reference workload from 256 callers, under a limit on the workflow."""

    def keyed(n):
        return workload.payload(n) | {"key": next(keys)}, n + workload.STEPS

    keys = cycle(range(100))
    async with on_headrace.running("structure") as services:
        for source, limit in {
            "flow": "no limit",
            "by_key": "1 at once for each of 100 keys",
            "together": "100 at once",
            "paced": "a rate that is never reached",
        }.items():
            rate = await workload.rate(services.caller(source), bench.seconds(3), case=keyed)
            yield Figure(f"runs/s, {limit}", rate)


if __name__ == "__main__":
    suite.main("structure", __doc__, (for_each, repeat, blocked, fairness, children, limited))
