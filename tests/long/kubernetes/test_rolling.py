"""Installing and upgrading the chart for real, with its pods as processes."""

import asyncio
import secrets
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import trustme

from headrace import Client
from headrace.errors import Unauthenticated
from tests.harness.stack import eventually
from tests.long.kubernetes.edges import EDGES
from tests.long.kubernetes.node import Node, get

ROLES = {"app": "deliver+operate", "worker": "work", "conductor": "work+deliver+operate", "metrics": "read"}
TOKENS = {name: secrets.token_hex() for name in ROLES}
ENTRIES = {name: f"{name}:{roles}:{TOKENS[name]}" for name, roles in ROLES.items()}
APP = str(Path(__file__).with_name("app.py"))


def values(tag, **more):
    return {
        "image": f"headrace:{tag}",
        "publicUrl": "https://hooks.example.com",
        "workers": {"orders": {"image": f"orders:{tag}", "app": APP}},
        **{name: {"enabled": True, "replicas": 1} for name in EDGES},
        **more,
    }


def bearer(name):
    return {"Authorization": f"Bearer {TOKENS[name]}"}


@pytest.fixture
def namespace(control_plane):
    return control_plane.new_namespace()


@pytest.fixture
def put_secret(control_plane, namespace):
    def put(name, data):
        secret = {"metadata": {"name": name}, "stringData": data}
        control_plane.api(f"/api/v1/namespaces/{namespace}/secrets", "POST", secret)

    return put


@pytest.fixture
def running(control_plane, namespace, put_secret, image, tmp_path, postgres, nats):
    """A node for a namespace that has the Secret, of an empty database."""
    data = {
        "database-url": postgres.url(postgres.create_database()),
        "nats-url": nats.url,
        "tokens": ",".join(ENTRIES.values()),
        "worker-token": TOKENS["worker"],
        "conductor-token": TOKENS["conductor"],
        "worker-metrics-tokens": ENTRIES["metrics"],
    }
    put_secret("headrace", data)

    @asynccontextmanager
    async def running():
        services = [f"flows-{name}" for name in ("intake", "scheduler", *EDGES)]
        async with (
            Node(control_plane, namespace, image, tmp_path, services) as node,
            asyncio.TaskGroup() as group,
        ):
            tending = group.create_task(node.run())
            yield node
            tending.cancel()

    return running


@pytest.fixture
def deploy(control_plane, namespace):
    return lambda values: asyncio.to_thread(control_plane.deploy, namespace, values, "--wait", "--timeout=5m")


def client_of(node, token=TOKENS["app"], **options):
    intake, scheduler = node.addresses["flows-intake"], node.addresses["flows-scheduler"]
    return Client(
        intake_address=f"{intake}:7440", scheduler_address=f"{scheduler}:7441", token=token, **options
    )


def check_pages(node, scheme):
    for name, (port, path) in EDGES.items():
        address, host = node.addresses[f"flows-{name}"], {"Host": f"flows-{name}:{port}"}
        assert get(address, port, path, scheme, host | bearer("app"))[0] == 200
        assert get(address, port, path, scheme, host)[0] in (303, 401)
    for pod in node.pods.values():
        if pod.ready:
            own_scheme = pod.spec["readinessProbe"]["httpGet"]["scheme"]
            metrics = pod.container.address, pod.ports["http"], "/metrics", own_scheme
            assert (get(*metrics, bearer("metrics"))[0], get(*metrics)[0]) == (200, 401)


async def test_an_upgrade_replaces_every_pod_with_no_call_failed_and_no_step_cut_short(
    running, deploy, image, tmp_path
):
    files = {path: stat.st_mtime for path, stat in image.files().items()}
    async with running() as node, client_of(node) as client:
        done = await deploy(values(1))
        assert done.returncode == 0, done.stderr + node.logs()
        assert "PodSecurity" not in done.stderr
        old = list(node.pods.values())
        expected = {"migrate": 1, "intake": 2, "scheduler": 2, "retention": 1, "worker-orders": 2}
        assert Counter(pod.component for pod in old) == expected | dict.fromkeys(EDGES, 1)
        await asyncio.to_thread(check_pages, node, "HTTP")
        async with client_of(node, token="") as stranger:
            with pytest.raises(Unauthenticated):
                await stranger.executions.count()

        starts, gate, upgraded = tmp_path / "starts", tmp_path / "gate", asyncio.Event()
        slow = asyncio.create_task(client.run("orders", {"starts": str(starts), "gate": str(gate)}))
        await eventually(starts.exists, "the slow step to start")

        async def keep_running():
            builds = []
            while not upgraded.is_set():
                builds.append(await client.run("orders", {"starts": str(starts)}))
                await asyncio.sleep(0.05)
            return builds

        callers = asyncio.gather(*(keep_running() for _ in range(3)))
        done = await deploy(values(2))
        assert done.returncode == 0, done.stderr + node.logs()

        def staying():
            return [pod.component for pod in old if pod.exit_code is None]

        await eventually(lambda: staying() == ["worker-orders"], "all but the busy worker to stop", 180)
        gate.touch()
        assert await slow == "orders:1"
        await eventually(lambda: not staying(), "the busy worker to stop")
        upgraded.set()

        builds = await callers
        assert [its_own[-1] for its_own in builds] == ["orders:2"] * 3
        assert {pod.exit_code for pod in old} == {0}
        started = Counter(starts.read_text().split())
        assert (len(started), set(started.values())) == (sum(map(len, builds)) + 1, {1})
    assert {path: stat.st_mtime for path, stat in image.files().items()} == files, "the root is read-only"


async def test_with_a_certificate_everything_speaks_tls(running, deploy, put_secret, tmp_path):
    async with running() as node:
        authority = trustme.CA()
        issued = authority.issue_cert(*node.addresses.values())
        pems = {
            "ca.crt": authority.cert_pem,
            "tls.crt": issued.cert_chain_pems[0],
            "tls.key": issued.private_key_pem,
        }
        put_secret("inner", {name: pem.bytes().decode() for name, pem in pems.items()})
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")

        done = await deploy(values(1, tlsSecretName="inner", defaults={"replicas": 1}))

        assert done.returncode == 0, done.stderr + node.logs()
        async with client_of(node, tls=tmp_path / "ca.pem") as client:
            assert await client.run("orders", {"starts": str(tmp_path / "starts")}) == "orders:1"
        await asyncio.to_thread(check_pages, node, "HTTPS")
        assert [file.name for file in tmp_path.glob("flows-worker-*/tls/*")] == ["ca.crt"]


async def test_a_migration_that_fails_stops_the_release(
    running, deploy, put_secret, postgres, control_plane, namespace
):
    put_secret("wrong", {"url": postgres.url("missing")})
    async with running() as node:
        done = await deploy(values(1, secrets={"databaseUrl": {"name": "wrong", "key": "url"}}))

        assert done.returncode == 1 and "flows-migrate" in done.stderr
        assert '"missing" does not exist' in node.logs()
        assert control_plane.items(namespace, "deployments", "apis/apps/v1") == {}
