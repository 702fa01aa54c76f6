"""Measures on one shared database of a million parked and a million finished executions.

To make it quickly, one real execution of each kind is run, with a small payload, and its rows are cloned in
SQL with fresh time-ordered ids and times over the past 30 days. Then come VACUUM ANALYZE and a restart on
PostgreSQL's default settings. The rare kinds are not cloned.
"""

import asyncio
import statistics
import time
from collections import Counter, defaultdict
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

from benchmarks import on_headrace, workload
from benchmarks.cloning import DAY, clone
from benchmarks.suite import Figure
from tests.harness.servers import PostgresServer

PAGE = 100
# For each build: deployment, status, and how many in every 60 executions.
KINDS = {
    "v1": [("flow", "SUCCEEDED", 12), ("orders", "SUCCEEDED", 4), ("approval", "PAUSED", 10)],
    "v2": [
        ("flow", "SUCCEEDED", 12),
        ("orders", "FAILED", 2),
        ("reminder", "DELAYED", 10),
        ("flow", "HELD", 10),
    ],
    "canary": [("rare", "FAILED", 0)],
}


async def database(bench):
    if "million" not in bench.shared:
        began, postgres = time.perf_counter(), bench.enter_context(PostgresServer())
        ids, count = await _originals(postgres), bench.count(2_000_000)
        now = time.time_ns() // 1000
        _restart(postgres, "SET shared_buffers = '2GB'", "SET max_wal_size = '20GB'")
        clone(postgres, ids, count, now - 30 * DAY, now - DAY // 24)
        _restart(postgres, "RESET ALL")
        assert postgres.sql("SELECT count(*) FROM executions")[0][0] > count
        print(f"  Made {count:,} executions in {time.perf_counter() - began:.0f} s.", flush=True)
        bench.shared["million"] = postgres
    return bench.shared["million"]


def _restart(postgres, *changes):
    for statement in (*(f"ALTER SYSTEM {change}" for change in changes), "CHECKPOINT"):
        postgres.sql(statement)
    postgres.stop()
    postgres.start()


async def _originals(postgres):
    ids = []
    async with on_headrace.running("million", postgres) as services:
        client, worker = services.client, services.worker
        for build, kinds in KINDS.items():
            worker.terminate()
            worker = services.start("worker", on_headrace.app("million"), build=build).ready()
            for deployment, status, share in kinds:
                if status == "HELD":
                    await client.deployments.switch_off(deployment)
                [id] = (
                    await client.deliver(deployment, {"n": -1 if status == "FAILED" else 1})
                ).execution_ids
                await client.executions.wait(id, status)
                await client.deployments.switch_on(deployment)
                ids += [id] * share
        await client.run("rare", {"n": 1}, test=True)
        [id] = (await client.deliver("approval", {})).execution_ids
        await client.executions.cancel(id)
        worker.terminate()
    return ids


async def row3_idle(bench):
    """Retention passes come more often than by default, so that one falls in the time that is measured."""
    async with on_headrace.running("million", await database(bench), retention_interval="15s") as services:
        assert await services.client.run("flow", workload.payload(0)) == workload.STEPS
        await asyncio.sleep(bench.seconds(2))
        before, began = services.cpu(), time.perf_counter()
        await asyncio.sleep(bench.seconds(15))
        after, seconds = services.cpu(), time.perf_counter() - began
        assert all(process.popen.poll() is None for process in services.processes)
        shares = {name.split()[0]: (after[name] - before[name]) / seconds / 10_000 for name in after}
        del shares["client"], shares["all"]
        for name, share in shares.items():
            yield Figure(f"% of a core, {name}", share)
        yield Figure("% of a core, all of those together", sum(shares.values()), at_most=2)


async def _timed(call, check, repeats=5, seconds=1):
    """Each call's time in ms. A slow one is repeated less often."""
    times = []
    while len(times) < repeats and sum(times) < seconds * 1000:
        began = time.perf_counter()
        result = await call(len(times))
        times.append((time.perf_counter() - began) * 1000)
        assert check(result), f"{result!r:.300}"
    return times


async def row9_lookups(bench):
    """Through `Client`. A page is the first 100 executions, with their details."""
    postgres = await database(bench)
    async with on_headrace.running("million", postgres) as services:
        executions = services.client.executions
        ids = [id for (id,) in postgres.sql("SELECT id FROM executions ORDER BY random() LIMIT 50")]
        times = await _timed(lambda n: executions.get(ids[n]), lambda found: found.id in ids, len(ids))
        yield Figure("get, ms", times, at_most=20)

        async def page(filter):
            found = []
            async with aclosing(executions.list(**filter)) as listed:
                async for execution in listed:
                    found.append(execution)
                    if len(found) == PAGE:
                        break
            return found

        [rare, *_], [common, *_] = await page({"deployment": "rare"}), await page({"deployment": "orders"})
        for name, filter in _filters(await executions.get(ids[0]), ids, common, rare).items():
            times = await _timed(
                lambda _, filter=filter: page(filter),
                lambda found, filter=filter: found and all(_matches(one, filter) for one in found),
            )
            yield Figure(f"list, {name}, ms", times, at_most=50)

        totals = Counter(dict(postgres.sql("SELECT status, count(*) FROM executions GROUP BY status")))
        for status in ("SUCCEEDED", "HELD", "PAUSED", "DELAYED", "FAILED", "CANCELLED", "RUNNING"):
            times = await _timed(
                lambda _, status=status: executions.count(status=status), totals[status].__eq__
            )
            yield Figure(f"count, {status} ({totals[status]:,}), ms", times, at_most=200)


def _filters(any_one, ids, common, rare):
    def ago(**period):
        return datetime.now(UTC) - timedelta(**period)

    both = {
        "deployment": ("flow", "rare"),
        "status": ("SUCCEEDED", "CANCELLED"),
        "reason": ("FINISHED", "CANCELLED_BY_OPERATOR"),
        "workflow_status": ("RUNNING", "TERMINATED"),
        "since": (ago(days=20), rare.created_at),
        "until": (ago(days=15), ago(days=29, hours=23)),
        "failed_step": ("charge", "refund"),
        "version": (common.version, rare.version),
        "build": ("v1", "canary"),
        "is_test": (False, True),
    }
    return {
        "no filter": {},
        **{
            f"{kind} {name}": {name: value}
            for name, values in both.items()
            for kind, value in zip(("common", "rare"), values, strict=True)
        },
        "deployment and common status": {"deployment": "flow", "status": "HELD"},
        "deployment and rare status": {"deployment": "approval", "status": "CANCELLED"},
        "a day two weeks ago": {"since": ago(days=15), "until": ago(days=14)},
        "key": {"key": any_one.key},
        "ids": {"ids": ids},
    }


def _matches(execution, filter):
    builds = {task.build for step in execution.steps.values() for task in step.tasks}
    special = {
        "since": lambda at: execution.created_at >= at,
        "until": lambda at: execution.created_at < at,
        "build": builds.__contains__,
        "ids": lambda ids: execution.id in ids,
    }
    return all(
        special[name](value) if name in special else getattr(execution, name) == value
        for name, value in filter.items()
    )


async def row1_million(bench):
    """The reference workload in alternating rounds, on this database and on an empty one."""
    async with (
        on_headrace.running("million", await database(bench)) as full,
        on_headrace.running("million") as empty,
    ):
        sides = {"full": full, "empty": empty}
        rates, latencies = ({side: [] for side in sides} for _ in range(2))
        costs = defaultdict(list)
        for _ in range(21):
            for side, services in sides.items():
                await workload.keep_calling(services.caller(), 256, bench.seconds(0.3))
                before = services.meter()
                rate, runs = await workload.keep_calling(services.caller(), 256, bench.seconds(2))
                after = services.meter()
                for name in ("scheduler CPU µs", "PostgreSQL CPU µs", "WAL bytes"):
                    costs[f"{name} a run, {side}"].append((after[name] - before[name]) / len(runs))
                rates[side].append(rate)
                latencies[side].append(await workload.latency(services.caller(), bench.seconds(0.5)))
        for name, taken in sorted(costs.items()):
            yield Figure(name, taken)
        for name, taken, bound in (
            ("runs/s", rates, {"at_least": 0.9}),
            ("median ms", latencies, {"at_most": 1.1}),
        ):
            for side in sides:
                yield Figure(f"{name}, {side}", taken[side])
            ratio = statistics.median(taken["full"]) / statistics.median(taken["empty"])
            yield Figure(f"{name}, full to empty", ratio, **bound)
        for large, small in zip(full.processes, empty.processes, strict=True):
            yield Figure(
                f"{large.name} peak MiB, full to empty", large.peak_mib() / small.peak_mib(), at_most=1.1
            )
