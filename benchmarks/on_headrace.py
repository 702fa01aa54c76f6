"""The reference workload on Headrace: four processes, PostgreSQL and NATS, all with default settings."""

import json
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import uvloop

from benchmarks import workload
from headrace import Client
from tests.harness.processes import Cluster
from tests.harness.servers import NatsServer, PostgresServer

APP = Path(__file__).with_name("headrace_app.py")


@contextmanager
def services(app=APP):
    with tempfile.TemporaryDirectory() as folder, PostgresServer() as postgres, NatsServer() as nats:
        for setting in ("fsync", "synchronous_commit"):
            assert postgres.sql(f"SHOW {setting}") == [("on",)]
        with Cluster(folder, database_url=postgres.url(), nats_url=nats.url) as cluster:
            cluster.run("migrate").check_returncode()
            cluster.postgres = postgres
            yield cluster.start_all(app)


def measure():
    async def drive(cluster):
        async with Client(**cluster.addresses) as client:
            return await workload.measure(lambda key, payload: client.run("flow", payload, key=key))

    with services() as cluster:
        figures = uvloop.run(drive(cluster))
        return figures | {f"{process.name}_mib": process.peak_mib() for process in cluster.processes}


def report(title, measures, app, drive):
    """Take each measure, or those named on the command line, on services of its own."""
    results = {}
    for measure in measures:
        if (name := measure.__name__) in (sys.argv[1:] or [name]):
            with services(app) as cluster:
                results[name] = uvloop.run(drive(measure, cluster))
            print(
                f"{name:18}",
                *(f"{what} {value:,.2f}" for what, value in results[name].items()),
                sep="  ",
                flush=True,
            )
    Path(".bench").mkdir(exist_ok=True)
    Path(f".bench/{title}.json").write_text(json.dumps(results, indent=2))
