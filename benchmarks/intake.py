"""`make bench-intake`: signed webhooks over HTTP into one intake, while a worker runs what they start."""

import asyncio
import hmac
import json
import os
import statistics
import time
import uuid
from collections import Counter
from itertools import cycle
from pathlib import Path

import aiohttp

from benchmarks import on_headrace
from headrace import Client

APP = Path(__file__).with_name("intake_app.py")
PAYLOADS = Path(".bench/github/node_modules/@octokit/webhooks-examples/api.github.com/index.json")
SECRET = "the benchmark's secret"
MILLION = 1_000_000
DAYS_100 = 100 * 86_400_000_000


class Sender:
    def __init__(self, http, cluster):
        self._http, self._url = http, f"http://127.0.0.1:{cluster.intake.http_port}/hooks/signed"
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

    async def flood(self, bodies, senders=64, seconds=10):
        began = time.perf_counter()

        async def send():
            while time.perf_counter() - began < seconds:
                await self.post(next(bodies))

        await asyncio.gather(*(send() for _ in range(senders)))
        return {"per_s": len(self.latencies) / (time.perf_counter() - began), **self.percentiles()}

    async def steadily(self, bodies, rate, until):
        """On a fixed schedule, with latency counted from when each was due."""
        self.latencies, due = [], time.perf_counter()
        async with asyncio.TaskGroup() as group:
            while not until.done():
                group.create_task(self.post(next(bodies), due))
                due += 1 / rate
                await asyncio.sleep(due - time.perf_counter())
        return self.percentiles()

    def percentiles(self):
        assert set(self.statuses) == {202}, self.statuses
        return {
            "p50_ms": statistics.median(self.latencies),
            "p99_ms": statistics.quantiles(self.latencies, n=100)[-1],
        }


def small_bodies():
    return (json.dumps({"pad": os.urandom(506).hex()}).encode() for _ in cycle([0]))


async def small(sender, client, _):
    figures = await sender.flood(small_bodies())
    assert await client.executions.count(deployment="signed") == len(sender.latencies)
    return figures


async def github(sender, client, _):
    bodies = [
        json.dumps(body).encode() for event in json.loads(PAYLOADS.read_text()) for body in event["examples"]
    ]
    figures = await sender.flood(cycle(bodies))
    assert await client.executions.count(deployment="signed") == len(sender.latencies)
    return figures | {"mean_kib": statistics.mean(map(len, bodies)) / 1024}


async def largest(sender, client, cluster):
    """Twenty bodies of 25 MiB at once."""
    body = os.urandom(25 << 20)
    await asyncio.gather(*(sender.post(body) for _ in range(20)))
    assert set(sender.statuses) <= {202, 429}
    assert await client.executions.count(deployment="signed") == sender.statuses[202]
    return {
        "stored": sender.statuses[202],
        "told_to_retry": sender.statuses[429],
        "intake_mib": cluster.intake.peak_mib(),
    }


def seed_expired(postgres, id):
    """A million copies of one finished run, with its event, tasks and history, from 100 days ago."""
    new_id = "lpad(to_hex(n), 32, '0')"
    changes = {
        "events": {"id": new_id, "key": "md5(n::text)::bytea", "execution_ids": new_id}
        | {name: f"{name} - {DAYS_100} + n" for name in ("received_at", "due_from")},
        "executions": {"id": new_id, "event_id": new_id, "ended_at": f"ended_at - {DAYS_100} + n"},
        "tasks": {"execution_id": new_id},
        "history": {"execution_id": new_id},
    }
    originals = {
        "events": "execution_ids",
        "executions": "id",
        "tasks": "execution_id",
        "history": "execution_id",
    }
    for table, changed in changes.items():
        columns = postgres.sql(
            "SELECT column_name FROM information_schema.columns WHERE table_name = %s", [table]
        )
        names = [name for (name,) in columns]
        postgres.sql(
            f"INSERT INTO {table} ({', '.join(names)}) SELECT {', '.join(changed.get(name, name) for name in names)} "
            f"FROM generate_series(1, {MILLION}) n, (SELECT * FROM {table} WHERE {originals[table]} = '{id}') original"
        )
    postgres.sql("VACUUM ANALYZE")
    postgres.sql("CHECKPOINT")


async def collecting(sender, client, cluster):
    """A million executions and then their events, beside 500 deliveries a second."""
    cluster.retention.terminate()
    [id] = (await client.deliver("flow", {"n": 0, "pad": os.urandom(500).hex()})).execution_ids
    await client.executions.wait(id)
    seed_expired(cluster.postgres, id)

    async def until_gone(table):
        newest = f"SELECT 1 FROM {table} WHERE id = lpad(to_hex({MILLION}), 32, '0')"
        while await asyncio.to_thread(cluster.postgres.sql, newest):
            await asyncio.sleep(1)

    await sender.steadily(small_bodies(), 500, asyncio.create_task(asyncio.sleep(2)))
    figures = {
        "usual_p99_ms": (await sender.steadily(small_bodies(), 500, asyncio.create_task(asyncio.sleep(20))))[
            "p99_ms"
        ]
    }
    began = time.perf_counter()
    cluster.retention.start().ready()
    for table in ("executions", "events"):
        during = await sender.steadily(small_bodies(), 500, asyncio.create_task(until_gone(table)))
        figures |= {
            f"{table}_per_s": MILLION / (time.perf_counter() - began),
            f"{table}_p99_ms": during["p99_ms"],
        }
        began = time.perf_counter()
    assert await client.executions.count(deployment="flow") == 1
    return figures


def main():
    async def drive(measure, cluster):
        connector = aiohttp.TCPConnector(limit=0)
        async with Client(**cluster.addresses) as client, aiohttp.ClientSession(connector=connector) as http:
            await client.sources.put("signed", secrets=SECRET)
            return await measure(Sender(http, cluster), client, cluster)

    on_headrace.report("intake", (small, github, largest, collecting), APP, drive)


if __name__ == "__main__":
    main()
