"""The Compose file: read by Compose itself, and then started as processes."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack
from graphlib import TopologicalSorter

import pytest

from headrace import SyncClient
from tests.harness.servers import NatsServer, PostgresServer, until
from tests.long.kubernetes.containers import Container, new_address
from tests.long.kubernetes.edges import EDGES
from tests.long.kubernetes.node import get
from tests.packaging.installing import ROOT

NAMES = ["POSTGRES_PASSWORD", "NATS_TOKEN", "APP_TOKEN", "OPERATOR_TOKEN", "WORKER_TOKEN", "CONDUCTOR_TOKEN"]
SECRETS = {name: secrets.token_hex(16) for name in NAMES}


def read(variables):
    # With no .env, which may hold the secrets of a real installation.
    command = ["docker-compose", "--file", ROOT / "deploy/compose.yaml", "--env-file", os.devnull]
    env = variables | {"PATH": os.environ["PATH"], "COMPOSE_PROFILES": ",".join(EDGES)}
    return subprocess.run([*command, "config", "--format", "json"], env=env, capture_output=True, text=True)


@pytest.fixture
def services():
    done = read(SECRETS)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("name", NAMES)
def test_no_secret_has_a_default(name):
    done = read(SECRETS | {name: ""})

    assert done.returncode and name in done.stderr


def test_ports_are_published_on_loopback_and_only_the_core_reaches_the_stores(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {
        "127.0.0.1"
    }
    core = {"postgres", "nats", "migrate", "intake", "scheduler", "retention"}
    assert {name for name, service in services.items() if "stores" in service["networks"]} == core
    assert {name for name, service in services.items() if SECRETS["POSTGRES_PASSWORD"] in str(service)} < core
    assert SECRETS["OPERATOR_TOKEN"] not in str(services["worker"])


def test_it_builds_the_images_that_are_tested(services):
    builds = {service["image"]: service["build"] for service in services.values() if "build" in service}

    assert {image: f"{build['context']}/{build['dockerfile']}" for image, build in builds.items()} == {
        "headrace": f"{ROOT}/deploy/Dockerfile",
        "headrace-worker": f"{ROOT}/deploy/worker/Dockerfile",
    }


def is_healthy(container, service):
    assert container.process.poll() is None, container.log()
    kind, *command = (word.replace("127.0.0.1", container.address) for word in service["healthcheck"]["test"])
    assert kind == "CMD"
    return subprocess.run(command, env=container.env, capture_output=True).returncode == 0


def test_its_services_start_in_its_order_run_a_workflow_and_stop_cleanly(services, image, tmp_path):
    with ExitStack() as stack:
        postgres = stack.enter_context(PostgresServer())
        postgres.sql(f"CREATE DATABASE {services.pop('postgres')['environment']['POSTGRES_USER']}")
        nats = stack.enter_context(NatsServer(*services.pop("nats")["command"]))
        addresses = {name: new_address() for name in services}
        swaps = {"postgres:5432": f"127.0.0.1:{postgres.port}", "nats:4222": f"127.0.0.1:{nats.port}"}
        swaps |= {f"{name}:744": f"{address}:744" for name, address in addresses.items()}
        order = TopologicalSorter({name: service["depends_on"] for name, service in services.items()})
        running = {}
        for name in filter(services.get, order.static_order()):
            service = services[name]
            log = tmp_path / f"{name}.log"
            container = Container(
                image, service["command"], service["environment"], log, addresses[name], swaps
            )
            stack.callback(container.kill)
            if "healthcheck" in service:
                until(lambda: is_healthy(container, service), f"{name} to be healthy", 120)  # noqa: B023
                running[name] = container
            else:
                assert container.process.wait(120) == 0, container.log()

        def published(name):
            return [f"{addresses[name]}:{port['target']}" for port in services[name]["ports"]]

        at = {"intake_address": published("intake")[0], "scheduler_address": published("scheduler")[0]}
        with SyncClient(**at, token=SECRETS["APP_TOKEN"]) as client:
            assert client.run("hello", {"name": "Compose"}, timeout="60s") == "Hello, Compose!"
        for name, (port, path) in EDGES.items():
            assert published(name) == [f"{addresses[name]}:{port}"]
            operator = {"Authorization": f"Bearer {SECRETS['OPERATOR_TOKEN']}"}
            assert get(addresses[name], port, path, headers=operator)[0] == 200
        assert "NATS" not in running["scheduler"].log(), "it warns if it cannot reach NATS"

        for name, container in reversed(running.items()):
            container.process.terminate()
            assert container.process.wait(60) == 0, name
