"""The reference workload, and how every engine is measured on it.

A run takes a JSON payload of 1 KiB through three trivial steps, each stored durably before the next
begins. A caller starts a run, waits for its result, checks it, and starts another.
"""

import asyncio
import statistics
import uuid
from time import perf_counter

STEPS = 3
CROWDS = (32, 256)


async def keep_calling(run, callers, seconds):
    """Returns the runs per second, and each run's latency in seconds."""
    latencies = []
    began = perf_counter()

    async def call():
        while (sent := perf_counter()) - began < seconds:
            n = len(latencies)
            result = await run(uuid.uuid4().hex, {"n": n, "pad": uuid.uuid4().hex * 31})
            if result != n + STEPS:
                raise AssertionError(f"a run of {n} gave {result!r}")
            latencies.append(perf_counter() - sent)

    await asyncio.gather(*(call() for _ in range(callers)))
    return len(latencies) / (perf_counter() - began), latencies


async def measure(run, seconds=6.0):
    """`run(key, payload)` makes one run. Throughput is that of the better crowd; latency is one caller's."""
    await keep_calling(run, 8, 1.0)
    _, alone = await keep_calling(run, 1, seconds / 2)
    rates = {callers: (await keep_calling(run, callers, seconds))[0] for callers in CROWDS}
    return {
        "runs_per_s": max(rates.values()),
        **{f"with_{callers}_callers": rate for callers, rate in rates.items()},
        "p50_ms": statistics.median(alone) * 1000,
        "p99_ms": statistics.quantiles(alone, n=100)[-1] * 1000,
    }
