import os

from headrace import SyncClient
from headrace_cli.serve import _PORTS
from tests.harness.processes import HEADRACE, Cluster
from tests.packaging.installing import ROOT

LINES = (ROOT / "deploy/Procfile").read_text().splitlines()
COMMANDS = dict(line.split(": ", 1) for line in LINES if not line.startswith("#"))


def test_its_commands_run_a_delivery_and_stop_cleanly(tmp_path, database_url, nats, monkeypatch):
    monkeypatch.setenv("PATH", str(HEADRACE.parent), prepend=os.pathsep)
    monkeypatch.setenv("APP", str(ROOT / "examples/hello.py"))
    with Cluster(tmp_path, "sh", database_url=database_url, nats_url=nats.url) as cluster:

        def start(name, **settings):
            # The cluster's flags for its own ports arrive as "$@".
            return cluster.start("-c", f'exec {COMMANDS[name]} "$@"', name, **settings)

        scheduler, _ = map(start, ["scheduler", "retention"])
        intake = start("intake", scheduler_address=scheduler.address)
        start("console", scheduler_address=scheduler.address, intake_address=intake.address)
        start("worker", scheduler_address=scheduler.address)
        assert len(cluster.processes) == len(COMMANDS)
        for process in cluster.processes:
            process.ready()

        with SyncClient(intake_address=intake.address, scheduler_address=scheduler.address) as client:
            assert client.run("hello", {}) == "Hello, world!"

        assert [process.terminate() for process in reversed(cluster.processes)] == [0] * 5


def test_its_worker_looks_for_the_scheduler_on_the_default_port():
    assert f":-127.0.0.1:{_PORTS['scheduler'][0]}}}" in COMMANDS["worker"]
