"""`make bench-intake`: signed webhooks over HTTP into one intake, while a worker runs what they start."""

import asyncio
import hmac
import json
import os
import statistics
import time
import uuid
from collections import Counter
from contextlib import asynccontextmanager
from itertools import cycle
from pathlib import Path

import aiohttp

from benchmarks import on_headrace, suite, workload
from benchmarks.cloning import DAY, clone
from benchmarks.suite import Figure

PAYLOADS = Path(".bench/github/node_modules/@octokit/webhooks-examples/api.github.com/index.json")
SECRET = "the benchmark's secret"


class Sender:
    def __init__(self, http, services):
        self._http, self._url = http, f"http://127.0.0.1:{services.intake.http_port}/hooks/signed"
        self.latencies, self.statuses = [], Counter()

    async def post(self, body, began=None):
        began = began or time.perf_counter()
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": "push",
            "X-GitHub-Delivery": uuid.uuid4().hex,
            "X-Hub-Signature-256": f"sha256={hmac.digest(SECRET.encode(), body, 'sha256').hex()}",
        }
        async with self._http.post(self._url, data=body, headers=headers) as response:
            await response.read()
        self.statuses[response.status] += 1
        self.latencies.append((time.perf_counter() - began) * 1000)

    async def flood(self, bodies, seconds, senders=64):
        began = time.perf_counter()

        async def send():
            while time.perf_counter() - began < seconds:
                await self.post(next(bodies))

        await asyncio.gather(*(send() for _ in range(senders)))
        return len(self.latencies) / (time.perf_counter() - began)

    async def steadily(self, bodies, rate, until):
        """On a fixed schedule, with latency counted from when each was due."""
        self.latencies, due = [], time.perf_counter()
        async with asyncio.TaskGroup() as group:
            while not until.done():
                group.create_task(self.post(next(bodies), due))
                due += 1 / rate
                await asyncio.sleep(due - time.perf_counter())
        return self.p99()

    def p99(self):
        assert set(self.statuses) == {202}, self.statuses
        return workload.p99(self.latencies)


@asynccontextmanager
async def sending():
    connector = aiohttp.TCPConnector(limit=0)
    async with on_headrace.running("intake") as services, aiohttp.ClientSession(connector=connector) as http:
        await services.client.sources.put("signed", secrets=SECRET)
        yield (sender := Sender(http, services)), services
        assert await services.client.executions.count(deployment="signed") == sender.statuses[202]


def small_bodies():
    return (json.dumps({"pad": os.urandom(506).hex()}).encode() for _ in cycle([0]))


async def small(bench):
    async with sending() as (sender, _):
        yield Figure("deliveries/s", await sender.flood(small_bodies(), bench.seconds(10)), at_least=2000)
        yield Figure("median ms", statistics.median(sender.latencies))
        yield Figure("p99 ms", sender.p99(), at_most=100)


async def github(bench):
    bodies = [
        json.dumps(body).encode() for event in json.loads(PAYLOADS.read_text()) for body in event["examples"]
    ]
    async with sending() as (sender, _):
        yield Figure("deliveries/s", await sender.flood(cycle(bodies), bench.seconds(10)))
        yield Figure("median ms", statistics.median(sender.latencies))
        yield Figure("p99 ms", sender.p99())
        yield Figure("mean KiB", statistics.mean(map(len, bodies)) / 1024)


async def largest(bench):
    """Twenty bodies of 25 MiB at once."""
    body = os.urandom(25 << 20)
    async with sending() as (sender, services):
        await asyncio.gather(*(sender.post(body) for _ in range(bench.count(20))))
        assert set(sender.statuses) <= {202, 429}
        yield Figure("stored", sender.statuses[202])
        yield Figure("told to retry", sender.statuses[429])
        yield Figure("intake peak MiB", services.intake.peak_mib(), at_most=1024)


async def collecting(bench):
    """A million copies of a run from 100 days ago, and then their events, beside 500 deliveries a second."""
    count, long_ago = bench.count(1_000_000), time.time_ns() // 1000 - 100 * DAY
    async with sending() as (sender, services):
        client, postgres = services.client, services.postgres
        services.retention.terminate()
        [id] = (await client.deliver("flow", {"n": 0, "pad": os.urandom(500).hex()})).execution_ids
        await client.executions.wait(id)
        clone(postgres, [id], count, long_ago - DAY, long_ago)
        newest = {
            table: postgres.sql(f"SELECT id FROM {table} ORDER BY id DESC OFFSET 1 LIMIT 1")[0]
            for table in ("executions", "events")
        }

        async def until_gone(table):
            while await asyncio.to_thread(
                postgres.sql, f"SELECT 1 FROM {table} WHERE id = %s", newest[table]
            ):
                await asyncio.sleep(1)

        def during(work):
            return sender.steadily(small_bodies(), 500, asyncio.create_task(work))

        await during(asyncio.sleep(bench.seconds(2)))
        yield Figure("usual p99 ms", usual := await during(asyncio.sleep(bench.seconds(20))))
        began = time.perf_counter()
        services.retention.start().ready()
        for table in newest:
            p99 = await during(until_gone(table))
            yield Figure(f"{table}/s", count / (time.perf_counter() - began), at_least=5000)
            yield Figure(f"p99 beside {table}, to usual", p99 / usual, at_most=2)
            began = time.perf_counter()
        assert await client.executions.count(deployment="flow") == 1


if __name__ == "__main__":
    suite.main("intake", __doc__, (small, github, largest, collecting))
