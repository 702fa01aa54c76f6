"""Sending work to a cluster, and auditing what became of it."""

import asyncio
import itertools
import json
import sqlite3
from collections import Counter
from contextlib import asynccontextmanager, closing
from pathlib import Path

import psycopg

from benchmarks.workload import each
from headrace import Client
from tests.harness.stack import eventually

APP = Path(__file__).with_name("app.py")
STEPS = ("first", "second", "third")
_AFTER_AN_ENDING = """
    SELECT later.* FROM history ending JOIN history later USING (execution_id)
    WHERE ending.status IN ('SUCCEEDED', 'FAILED', 'CANCELLED') AND later.number > ending.number
"""


class Traffic:
    def __init__(self, cluster, workflow):
        self._cluster, self._workflow = cluster, workflow
        self.client = Client(**cluster.addresses, retry_for="60s")
        self._numbers = itertools.count()
        self.acknowledged = {}
        """The execution of each number, which is also its key."""

    async def __aenter__(self):
        await self.client.__aenter__()
        return self

    async def __aexit__(self, *error):
        await self.client.__aexit__(*error)

    async def send(self, n=None, **order):
        n = next(self._numbers) if n is None else n
        receipt = await self.client.deliver(self._workflow, {"n": n, **order}, key=str(n))
        [self.acknowledged[n]] = receipt.execution_ids
        return self.acknowledged[n]

    @asynccontextmanager
    async def flowing(self):
        """Keeps executions in flight from before the block until after it."""
        stop = asyncio.Event()

        async def keep_running():
            while not stop.is_set():
                await self.client.executions.wait(await self.send(), timeout="60s")

        async with asyncio.TaskGroup() as group:
            for _ in range(20):
                group.create_task(keep_running())
            await self.progress()
            yield
            await self.progress()
            stop.set()

    async def progress(self):
        goal = len(self.acknowledged) + 40
        await eventually(lambda: len(self.acknowledged) >= goal, "more executions to finish", 60)

    def starts(self, step=None):
        """The execution, step, attempt and process of each start."""
        path = self._cluster.folder / "starts"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        starts = [(id, name, int(attempt), int(pid)) for id, name, attempt, pid in map(str.split, lines)]
        return [start for start in starts if step in (None, start[1])]

    async def at_gate(self, count):
        await eventually(lambda: len(self.starts("second")) >= count, "steps to reach their gate")

    def sql(self, query):
        if url := getattr(self._cluster, "direct_url", self._cluster.settings.get("database_url")):
            connection = psycopg.connect(url)
        else:
            connection = sqlite3.connect(self._cluster.folder / "data" / "headrace.db")
        with closing(connection):
            return connection.execute(query).fetchall()

    async def audit(self):
        """Wait for every execution, check the record, and return how many tasks have each other status."""
        ids = self.acknowledged
        await each(lambda id: self.client.executions.wait(id, timeout="60s"), list(ids.values()), at_once=50)

        assert self.sql("SELECT * FROM jobs") == self.sql("SELECT * FROM timers") == []
        stored = self.sql("SELECT key, x.id, status FROM executions x JOIN events e ON e.id = x.event_id")
        assert sorted(stored) == sorted((str(n).encode(), id, "SUCCEEDED") for n, id in ids.items())
        completed = self.sql(
            "SELECT execution_id, step, attempt, output FROM tasks WHERE status = 'COMPLETED'"
        )
        assert sorted(row[:2] for row in completed) == sorted(itertools.product(ids.values(), STEPS))
        results = {id: json.loads(output) for id, step, _, output in completed if step == "third"}
        assert results == {id: 3 * n + 2 for n, id in ids.items()}
        endings = self.sql("SELECT execution_id FROM history WHERE status = 'SUCCEEDED'")
        assert sorted(endings) == sorted((id,) for id in ids.values())
        assert self.sql(_AFTER_AN_ENDING) == []
        starts = Counter(start[:3] for start in self.starts())
        assert [attempt for attempt, count in starts.items() if count > 1] == []
        assert {row[:3] for row in completed} <= set(starts)
        for process in self._cluster.processes:
            assert "Traceback" not in process.log(), process.log()
        return dict(
            self.sql("SELECT status, count(*) FROM tasks WHERE status != 'COMPLETED' GROUP BY status")
        )


def start_worker_on(cluster, scheduler, or_else, app=APP):
    """Its address leads to whichever of the two is up, as a load balancer's would."""
    or_else.ready().freeze()
    worker = cluster.start("worker", app, scheduler_address=f"ipv4:{scheduler.address},{or_else.address}")
    worker.ready()
    or_else.thaw()
    return worker


async def restart(process):
    await asyncio.to_thread(process.start().ready)
