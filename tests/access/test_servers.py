"""NATS and PostgreSQL that demand a password and TLS, and the real processes on top of them."""

import asyncio
import hmac
import http.client
from contextlib import AsyncExitStack, closing
from urllib.parse import quote, urlsplit

import pytest

from headrace import SyncClient
from headrace.errors import SetupError, Unauthenticated, Unavailable
from headrace.v1.notices_pb2 import Notice
from headrace_runtime import bus, tls
from headrace_runtime.settings import Settings
from headrace_store.postgres import Postgres
from tests.access.tokens import SECRETS, TOKENS, UNKNOWN, bearer
from tests.harness.processes import Cluster
from tests.harness.servers import NatsServer, PostgresServer, free_port
from tests.harness.stack import eventually

PASSWORD = "hush@/:,%word"
APP = """
from pathlib import Path

from headrace import Source, Workflow

flow = Workflow("flow", source=Source("flow", provider="github", secret_env="FLOW_SECRET"))

@flow.step
def size(ctx):
    return len(ctx.event.body)

@flow.step
def ask(ctx):
    if ctx.resumed is None:
        ctx.log.info("asking")
        Path("url").write_text(ctx.resume_url)
        ctx.pause()
    return [ctx.outputs["size"], ctx.resumed.json()]
"""


@pytest.fixture(scope="module")
def nats_url(pems):
    flags = ["--user", "app", "--pass", PASSWORD, "--tls", "--tlscert", pems["cert"], "--tlskey", pems["key"]]
    with NatsServer(*flags) as server:
        yield lambda password=PASSWORD: f"tls://app:{quote(password, safe='')}@127.0.0.1:{server.port}"


@pytest.fixture(scope="module")
def secure_url(pems):
    files = {
        "server.crt": pems["cert"].read_bytes(),
        "server.key": pems["key"].read_bytes(),
        "pg_hba.conf": b"host all headrace 127.0.0.1/32 trust\nhostssl all app 127.0.0.1/32 scram-sha-256\n",
    }
    with PostgresServer(files, ssl="on") as server:
        server.sql(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
        server.sql("CREATE DATABASE app OWNER app")

        def url(password=PASSWORD, ca="ca", mode="verify-full"):
            where = f"127.0.0.1:{server.port}/app?sslmode={mode}&sslrootcert={pems[ca]}"
            return f"postgresql://app:{quote(password, safe='')}@{where}"

        Postgres(url()).migrate()
        yield url


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOW_SECRET", "hush-signing")
    (tmp_path / "app.py").write_text(APP)
    return tmp_path


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        ({"password": "hush-wrong"}, "password authentication failed"),
        ({"ca": "other_ca"}, "certificate verify failed"),
        ({"mode": "disable"}, "no encryption"),
    ],
)
async def test_postgres_refusing_is_explained_without_the_password(secure_url, wrong, says):
    db = Postgres(secure_url(**wrong))

    with pytest.raises(SetupError, match=says) as opening:
        await db.open()
    with pytest.raises(SetupError, match=says) as migrating:
        db.migrate()

    assert "hush" not in f"{opening.value} {migrating.value}"


async def test_notices_cross_nats_with_a_password_and_tls(nats_url, pems):
    ends, heard = [bus.NatsBus(nats_url(), tls.nats_context(Settings(nats_ca=pems["ca"]))) for _ in "ab"], []
    ends[1].subscribe(bus.WORK, heard.append)
    async with AsyncExitStack() as stack:
        for end in ends:
            stack.callback(asyncio.create_task(end.run()).cancel)
        await eventually(lambda: all(end.connected for end in ends), "NATS")

        ends[0].publish(bus.WORK, Notice(timer_at=7))

        assert await eventually(lambda: heard, "the notice") == [Notice(timer_at=7)]


@pytest.mark.parametrize(
    ("password", "ca", "says"),
    [("hush-wrong", "ca", "Authorization Violation"), (PASSWORD, "other_ca", "certificate verify failed")],
)
async def test_nats_refusing_is_logged_without_the_password(nats_url, pems, capsys, password, ca, says):
    end = bus.NatsBus(nats_url(password), tls.nats_context(Settings(nats_ca=pems[ca])))
    running = asyncio.create_task(end.run())

    logged = await eventually(lambda: capsys.readouterr().err, "a warning")
    running.cancel()

    assert says in logged
    assert "hush" not in logged


@pytest.mark.parametrize("start", [Cluster.start_dev, Cluster.start_all])
def test_a_workflow_runs_over_tls_with_tokens_and_no_secret_is_logged(
    folder, pems, secure_url, nats_url, start
):
    settings = {
        "database_url": secure_url(),
        "nats_url": nats_url(),
        "nats_ca": pems["ca"],
        "tls_cert": pems["cert"],
        "tls_key": pems["key"],
        "tls_ca": pems["ca"],
        "tokens": TOKENS,
        # The worker's, in an environment that every process shares.
        "token": SECRETS["work"],
    }
    # Too large to travel with its task, so that the worker has to fetch it.
    body = b" " * 200_000
    signed = {"X-Hub-Signature-256": "sha256=" + hmac.new(b"hush-signing", body, "sha256").hexdigest()}
    with Cluster(folder, **settings) as cluster:
        start(cluster, "app.py")
        intake = cluster.intake

        assert intake.http("POST", "/hooks/flow", b"{}", signed | bearer(UNKNOWN))[0] == 401
        assert intake.http("POST", "/hooks/flow", body, signed)[0] == 202
        with SyncClient(**cluster.addresses, token=SECRETS["operate"], tls=pems["ca"]) as client:
            assert "hush" not in repr(client.sources.put("other", provider="github", secrets="hush-stored"))
            [execution] = client.executions.list(deployment="flow")
            client.executions.wait(execution.id, "PAUSED", timeout="30s")
            hook = urlsplit((folder / "url").read_text())
            assert (hook.scheme, hook.port) == ("https", intake.http_port)
            assert intake.http("POST", hook.path, b'"yes"')[0] == 200
            assert client.executions.wait(execution.id, timeout="30s").output == [len(body), "yes"]
        for token, trust, error in [
            (UNKNOWN, pems["ca"], Unauthenticated),
            (SECRETS["read"], pems["other_ca"], Unavailable),
            (SECRETS["read"], False, Unavailable),
        ]:
            client = SyncClient(**cluster.addresses, token=token, tls=trust, retry_for="0s")
            with client, pytest.raises(error):
                client.executions.count()
        plain = http.client.HTTPConnection("127.0.0.1", intake.http_port, timeout=30)
        with closing(plain), pytest.raises((OSError, http.client.HTTPException)):
            plain.request("GET", hook.path, headers=bearer(SECRETS["read"]))
            plain.getresponse()

        for process in reversed(cluster.processes):
            assert [
                process.http("GET", "/metrics", None, bearer(secret))[0] for secret in ("", SECRETS["read"])
            ] == [401, 200]
            assert process.terminate() == 0
            assert "ready" in process.log()
            for unwanted in ("hush", hook.path.rpartition("/")[2], "Traceback", "cannot reach NATS"):
                assert unwanted not in process.log()


@pytest.mark.parametrize("token", ["", SECRETS["work"]])
def test_intake_does_not_start_without_a_token_for_its_hook_calls(folder, secure_url, nats_url, token):
    settings = {"database_url": secure_url(), "nats_url": nats_url(), "tokens": f"w:work:{SECRETS['work']}"}
    with Cluster(folder, **settings, scheduler_address=f"127.0.0.1:{free_port()}") as cluster:
        intake = cluster.start("serve", "intake", token=token)

        assert intake.popen.wait(30) == 1
        assert "a token with the role deliver" in intake.log()


def test_a_worker_needs_the_work_role_and_keeps_its_metrics_from_strangers(folder):
    with Cluster(folder, tokens=TOKENS) as cluster:
        cluster.start_dev("app.py")
        wrong, right = (
            cluster.start("worker", "app.py", tokens="", token=SECRETS[role]) for role in ("read", "work")
        )

        assert wrong.popen.wait(30) == 1
        assert "needs the role work" in wrong.log()
        status, _, text = right.ready().http("GET", "/metrics")
        assert (status, b"HEADRACE_TOKENS" in text) == (401, True)
