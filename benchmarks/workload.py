"""The reference workload, and how every engine is measured on it.

A run takes a JSON payload of 1 KiB through three trivial steps, each stored durably before the next
begins. A caller starts a run, waits for its result, checks it, and starts another.

The peers' environment imports this, so it uses the standard library alone.
"""

import asyncio
import statistics
import string
import uuid
from time import perf_counter

STEPS = 3
CROWDS = (32, 256)
LENGTHS = (1, 30, 300)
TURNS = 5
_LETTERS = string.ascii_letters + string.digits + "+/"


def payload(n):
    return {"n": n, "pad": uuid.uuid4().hex * 31}


def counting(n, steps=STEPS):
    """A payload, and the output that it must give."""
    return payload(n), n + steps


def rotated(text, places=1):
    """Other base64 of the same length, so that no engine can compress an output against its input."""
    return text.translate(str.maketrans(_LETTERS, _LETTERS[places:] + _LETTERS[:places]))


def p99(values):
    return sorted(values)[len(values) * 99 // 100]


async def keep_calling(run, callers, seconds, case=counting):
    """`run(key, payload)` makes one run. Returns the runs per second, and each run's latency in ms."""
    latencies = []
    began = perf_counter()

    async def call():
        while (sent := perf_counter()) - began < seconds:
            given, expected = case(len(latencies))
            if (result := await run(uuid.uuid4().hex, given)) != expected:
                raise AssertionError(f"a run gave {result!r:.100} in place of {expected!r:.100}")
            latencies.append((perf_counter() - sent) * 1000)

    await asyncio.gather(*(call() for _ in range(callers)))
    return len(latencies) / (perf_counter() - began), latencies


async def rate(run, seconds, callers=CROWDS[-1], case=counting):
    """Runs per second, after a warm-up."""
    # A full crowd opens connections, which is no part of a rate. Smaller ones have runs too long to spare.
    await keep_calling(run, callers if callers == CROWDS[-1] else min(callers, 8), seconds / 6, case)
    return (await keep_calling(run, callers, seconds, case))[0]


async def latency(run, seconds):
    """One caller's median, in ms."""
    return statistics.median((await keep_calling(run, 1, seconds))[1])


async def measure(run, seconds, meter=dict):
    """Throughput is that of the better crowd; latency is one caller's.

    `meter()` gives running totals by name, whose growth is reported for each run.
    """
    costs = {}

    async def metered(callers, seconds):
        before = meter()
        rate, latencies = await keep_calling(run, callers, seconds)
        for name, total in meter().items():
            costs[f"{name} a run, {callers} calling"] = (total - before[name]) / len(latencies)
        return rate, latencies

    await keep_calling(run, 8, seconds / 6)
    _, alone = await metered(1, seconds / 2)
    few, _ = await keep_calling(run, CROWDS[0], seconds)
    many, _ = await metered(CROWDS[1], seconds)
    return {
        "runs/s": max(few, many),
        f"runs/s, {CROWDS[0]} calling": few,
        f"runs/s, {CROWDS[1]} calling": many,
        "median ms": statistics.median(alone),
        "p99 ms": p99(alone),
    } | costs


async def each(call, items, at_once=500):
    results = []
    for start in range(0, len(items), at_once):
        results += await asyncio.gather(*map(call, items[start : start + at_once]))
    return results
