"""Headrace as separate services with default settings, on private PostgreSQL and NATS servers."""

import asyncio
import re
import sys
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from benchmarks import meters
from headrace import Client
from tests.harness.processes import Cluster
from tests.harness.servers import NatsServer, PostgresServer


def app(name):
    return Path(__file__).with_name(f"{name}_app.py")


def caller(client, source="flow"):
    return lambda key, payload: client.run(source, payload, key=key)


class Services(Cluster):
    def caller(self, source="flow"):
        return caller(self.client, source)

    def cpu(self):
        pids = {}
        for process in self.processes:
            pid = process.popen.pid
            pids[f"{process.name} {pid}" if process.name in pids else process.name] = pid
        return meters.cpu(pids | {"NATS": self.nats.process.pid, "PostgreSQL": self.postgres.process.pid})

    def meter(self):
        return self.cpu() | meters.storage(self.postgres)

    async def drained(self, deployment):
        while await self.client.executions.count(deployment=deployment, status=["WAITING", "RUNNING"]):
            await asyncio.sleep(0.25)

    def __exit__(self, *_):
        super().__exit__()
        for process in self.processes:
            lines = re.findall(r"^.*\b(?:warning|error|Traceback)\b.*", process.log(), re.MULTILINE)
            # The worker starts together with its scheduler, and may be the quicker.
            if lines := [line for line in lines if "cannot reach the scheduler" not in line]:
                print(f"  {process.name} logged {len(lines)} such as: {lines[0]:.400}", file=sys.stderr)


@asynccontextmanager
async def running(name="headrace", postgres=None, dev=False, **settings):
    """Services for the workflows in NAME_app.py, with a `client`. The database is new unless one is given."""
    async with AsyncExitStack() as stack:
        services = Services(stack.enter_context(tempfile.TemporaryDirectory()), **settings)
        if dev:
            stack.enter_context(services).start_dev(app(name))
        else:
            services.postgres = postgres = postgres or stack.enter_context(PostgresServer())
            services.nats = stack.enter_context(NatsServer())
            for setting in ("fsync", "synchronous_commit"):
                assert postgres.sql(f"SHOW {setting}") == [("on",)]
            services.settings = {"database_url": postgres.url(), "nats_url": services.nats.url} | settings
            migrated = services.run("migrate")
            assert migrated.returncode == 0, migrated.stderr
            stack.enter_context(services).start_all(app(name))
        services.client = await stack.enter_async_context(Client(**services.addresses))
        yield services
