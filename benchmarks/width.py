"""`make bench-all`: speed on large databases, under long load, at other shapes and through every interface.

Where a row compares with Restate, Restate runs the same shape in the same measure.
"""

import asyncio
import base64
import compileall
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from itertools import accumulate, cycle, product
from pathlib import Path
from xml.etree import ElementTree

import psycopg

from benchmarks import on_headrace, on_restate, suite, workload
from benchmarks.million import row1_million, row3_idle, row9_lookups
from benchmarks.suite import Figure, ratios
from benchmarks.ways_in import row6_sync, row7_http_grpc
from headrace import Client
from tests.harness.processes import Cluster


async def row2_soak(bench):
    """Ten minutes. A snapshot is opened after five, and is still open at the end."""
    async with on_headrace.running() as services:
        await workload.keep_calling(services.caller(), 8, bench.seconds(1))
        with psycopg.connect(services.postgres.url(), application_name="old snapshot") as old:
            old.isolation_level, rates = psycopg.IsolationLevel.REPEATABLE_READ, []
            for minute in range(1, 11):
                if minute == 6:
                    seen = old.execute("SELECT count(*) FROM executions").fetchone()
                rates.append((await workload.keep_calling(services.caller(), 256, bench.seconds(60)))[0])
                yield Figure(f"runs/s, minute {minute}", rates[-1])
            assert old.execute("SELECT count(*) FROM executions").fetchone() == seen
        yield Figure("last minute to first", rates[-1] / rates[0], at_least=0.85)


async def beside_restate(bench, shapes, at_least, rates):
    """`shapes` has a workflow, a number of callers and a case for each name. Headrace's go into `rates`.

    Shapes and engines all take turns, so that a machine whose speed drifts slows them alike.
    """
    ours, theirs = defaultdict(list), defaultdict(list)
    async with on_headrace.running("width") as services, on_restate.running(bench) as restate:
        for _, (name, (workflow, *load)) in product(range(workload.TURNS), shapes.items()):
            for taken, engine in ((ours, services), (theirs, restate)):
                taken[name].append(await workload.rate(engine.caller(workflow), bench.seconds(3), *load))
    for name in shapes:
        rates.append(statistics.median(ours[name]))
        yield Figure(f"runs/s, {name}", ours[name])
        yield Figure(f"runs/s, {name}, Restate", theirs[name])
        yield Figure(f"{name}, to Restate", ratios(ours[name], theirs[name]), at_least=at_least)


async def row4_sizes(bench):
    """The payload and each of the three outputs are different random base64 of the given size."""
    noise = base64.b64encode(os.urandom(48 << 20)).decode()
    expected = workload.rotated(noise, workload.STEPS)

    def shape(size, callers):
        def case(_):
            # With its quotes, an output is exactly that size.
            start = random.randrange(len(noise) - size)
            return {"text": noise[start : start + size - 2]}, expected[start : start + size - 2]

        return "text", callers, case

    small, middling, large = 100, 100 << 10, 2 << 20
    shapes, rates = {"100 B": shape(small, 256), "100 KiB": shape(middling, 32), "2 MiB": shape(large, 8)}, []
    async for figure in beside_restate(bench, shapes, 1, rates):
        yield figure
    costs = [
        (1 / rate - 1 / rates[0]) / (size - small) for rate, size in ((rates[1], middling), (rates[2], large))
    ]
    yield Figure("cost of a further byte, 2 MiB to 100 KiB", costs[1] / costs[0], at_most=1.2)


async def row5_lengths(bench):
    def shape(length):
        return f"steps_{length}", bench.count(256), lambda n: workload.counting(n, length)

    shapes, rates = {f"length {length}": shape(length) for length in workload.LENGTHS}, []
    async for figure in beside_restate(bench, shapes, 3, rates):
        yield figure
    costs = [1e6 / rate / length for rate, length in zip(rates, workload.LENGTHS, strict=True)]
    for name, cost in zip(shapes, costs, strict=True):
        yield Figure(f"µs a step, {name}", cost)
    yield Figure("cost of a step, length 300 to 30", costs[2] / costs[1], at_most=1.2)


async def row8_sleepers(bench):
    """From the first delivery until the last result, on one worker with a concurrency of 10,000."""
    count = bench.count(10_000)
    async with on_headrace.running("width", concurrency=10_000) as services:
        began = time.perf_counter()
        spans = await asyncio.gather(*(services.client.run("sleeper", {}) for _ in range(count)))
        seconds = time.perf_counter() - began
        assert all(ended - entered > 0.99 for entered, ended in spans)
        yield Figure(f"seconds for {count:,}", seconds, at_most=10)
        changes = sorted((at, change) for span in spans for at, change in zip(span, (1, -1), strict=True))
        yield Figure("most asleep at once", max(accumulate(change for _, change in changes)))
        yield Figure("worker peak MiB", services.worker.peak_mib())


async def row10_fleet(bench):
    """Every worker offers every deployment. Workers and callers are spread evenly over the schedulers.

    It takes turns with one of each, and is idle meanwhile.
    """
    seconds, deployments, workers = bench.seconds(5), max(10, bench.count(1000)), max(3, bench.count(20))
    async with (
        on_headrace.running() as single,
        on_headrace.running("fleet", bench_deployments=deployments) as services,
        AsyncExitStack() as stack,
    ):
        others = [services.start("serve", "scheduler") for _ in range(2)]
        addresses = [services.scheduler.address, *(scheduler.ready().address for scheduler in others)]
        fleet = on_headrace.app("fleet")
        for first in range(1, workers, 4):
            numbers = range(first, min(first + 4, workers))
            for worker in [
                services.start("worker", fleet, scheduler_address=addresses[n % 3]) for n in numbers
            ]:
                worker.ready()
        assert len([deployment async for deployment in services.client.deployments.list()]) == deployments
        clients = [
            await stack.enter_async_context(Client(**services.addresses | {"scheduler_address": address}))
            for address in addresses
        ]
        busy = cycle(product([f"flow_{n * deployments // 10}" for n in range(10)], clients))

        def run(key, payload):
            source, client = next(busy)
            return client.run(source, payload, key=key)

        def used():
            cpu = services.cpu()
            return cpu["all CPU µs"] - cpu["client CPU µs"]

        rates, usual, idling = [], [], []
        for _ in range(workload.TURNS):
            rates.append(await workload.rate(run, seconds))
            before, began = used(), time.perf_counter()
            usual.append(await workload.rate(single.caller(), seconds))
            idling.append((used() - before) / (time.perf_counter() - began) / 10_000)
        yield Figure("runs/s, one of each", usual)
        yield Figure("% of a core that the idle fleet took from it", idling)
        yield Figure(f"runs/s, {deployments:,} deployments, {workers} workers, 3 schedulers", rates)
        yield Figure("fleet to one of each", ratios(rates, usual), at_least=0.8)


async def row11_commands(bench):
    def timed(expected, *arguments):
        began = time.perf_counter()
        done = services.run(*arguments)
        assert done.returncode == 0 and expected in done.stdout, done
        return time.perf_counter() - began

    def until_ready():
        with tempfile.TemporaryDirectory() as folder, Cluster(folder) as cluster:
            began = time.perf_counter()
            cluster.start_dev(on_headrace.app("headrace"))
            return time.perf_counter() - began

    # Installing a wheel compiles it, and a checkout may never have been.
    for folder in ("libs", "services"):
        compileall.compile_dir(folder, quiet=1)
    repeats = range(bench.count(5))
    async with on_headrace.running(dev=True) as services:
        [id] = (await services.client.deliver("flow", {"n": 0})).execution_ids
        await services.client.executions.wait(id)
        yield Figure("--help, seconds", [timed("Usage", "--help") for _ in repeats], at_most=0.2)
        times = [timed("SUCCEEDED", "executions", "get", id) for _ in repeats]
        yield Figure("executions get, seconds", times, at_most=0.5)
    yield Figure("dev in a new folder until ready, seconds", [until_ready() for _ in repeats], at_most=2)


async def row12_dev(bench):
    """A test's time is pytest's, with set-up and tear-down. The first also imports the engine."""
    async with on_headrace.running(dev=True) as services:
        ours = await workload.measure(services.caller(), bench.seconds(3))
    async with on_restate.running(bench) as restate:
        theirs = await workload.measure(restate.caller(), bench.seconds(3))
    for name in ("runs/s", "median ms"):
        yield Figure(f"{name}, dev", ours[name])
        yield Figure(f"{name}, Restate", theirs[name])
    yield Figure("runs/s, dev to Restate", ours["runs/s"] / theirs["runs/s"], at_least=1)

    with tempfile.NamedTemporaryFile() as report:
        pytest = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--junitxml={report.name}"]
        done = subprocess.run(
            [*pytest, Path(__file__).with_name("fixture_case.py")], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout
        cases = ElementTree.parse(report.name).iter("testcase")
        (_, first), *rest = ((case.get("name"), float(case.get("time")) * 1000) for case in cases)
    yield Figure("the first test, ms", first)
    for kind in ("plain", "async"):
        yield Figure(f"a later {kind} test, ms", [ms for name, ms in rest if kind in name], at_most=100)


# Row 1 adds to the database of rows 3 and 9, so it comes after them.
MEASURES = (
    *(row4_sizes, row5_lengths, row6_sync, row7_http_grpc, row8_sleepers, row10_fleet, row11_commands),
    *(row12_dev, row2_soak, row3_idle, row9_lookups, row1_million),
)

if __name__ == "__main__":
    suite.main("width", __doc__, MEASURES, on_restate.add_options)
