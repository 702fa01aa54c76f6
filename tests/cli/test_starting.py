"""What cannot start says why in one line."""

import socket

import pytest

from headrace.errors import SetupError
from headrace_runtime.settings import Settings
from tests.harness.processes import run
from tests.harness.servers import free_port

PASSWORD = "hunter2"
GOOD = "from headrace import Workflow\nflow = Workflow('flow')\n@flow.step\ndef one(ctx): pass\n"


@pytest.fixture
def refusal(tmp_path):
    """Runs a command that must fail, and returns its one line."""
    (tmp_path / "app.py").write_text(GOOD)
    nowhere = f"127.0.0.1:{free_port()}"
    defaults = {"grpc_port": 0, "http_port": 0, "address": nowhere, "nats_url": f"nats://{nowhere}"}

    def refusal(*arguments, **settings):
        done = run(*arguments, cwd=tmp_path, **defaults | settings)
        assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1), done.stderr
        assert done.stderr.startswith("headrace: ")
        assert PASSWORD not in done.stderr
        return done.stderr

    return refusal


def with_password(url):
    return url.replace("headrace@", f"headrace:{PASSWORD}@")


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        ("\nimport not_installed", ["cannot import app.py", "No module named 'not_installed'", "line 2"]),
        ("def (", ["cannot import app.py", "SyntaxError", "line 1"]),
        ("raise SystemExit(0)", ["cannot import app.py", "SystemExit"]),
        (GOOD + "@flow.step\ndef one(ctx): pass", ["two steps named 'one'; rename one", "line 5"]),
        (GOOD + "again = Workflow('flow')", ["two workflows named 'flow'"]),
        (GOOD + "empty = Workflow('empty')", ["'empty' in app.py has no steps"]),
        ("", ["app.py has no workflows"]),
    ],
    ids=["import", "syntax", "exit", "two steps", "two workflows", "no steps", "no workflows"],
)
def test_an_app_that_does_not_load(refusal, tmp_path, code, parts):
    (tmp_path / "app.py").write_text(code)

    message = refusal("worker", "app.py")

    assert [part for part in parts if part not in message] == []


def test_an_app_that_does_not_exist(refusal, tmp_path):
    assert "there is no file missing.py" in refusal("dev", "missing.py")
    assert "there is no such module" in refusal("worker", "missing.flows")
    assert not (tmp_path / ".headrace").exists()


@pytest.mark.parametrize("flag", ["--grpc-port", "--http-port"])
def test_a_port_in_use(refusal, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = refusal("dev", "app", flag, port)

    assert f"port {port} of 127.0.0.1: address already in use" in message
    assert f"choose another with {flag}" in message


def test_a_host_that_is_not_loopback(refusal):
    # The port is taken, so nothing could listen beyond loopback even if the check were gone.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        message = refusal("dev", "app.py", "--host", "0.0.0.0", http_port=taken.getsockname()[1])

    assert "'0.0.0.0' is not a loopback address" in message


def test_a_data_folder_that_is_in_use_or_is_a_file(refusal, dev):
    assert "another process is using the data in" in refusal(
        "dev", "app.py", "--data", dev.folder / ".headrace"
    )
    assert "cannot keep data in app.py" in refusal("dev", "app.py", data="app.py")


def test_a_malformed_setting_is_named_as_it_was_given(refusal):
    assert "--concurrency is wrong" in refusal("worker", "app.py", "--concurrency", "0")
    assert "HEADRACE_EXECUTION_RETENTION is wrong: it is '90'" in refusal(
        "worker", "app.py", execution_retention=90
    )


@pytest.mark.parametrize("command", [["migrate"], ["serve", "intake"]], ids=" ".join)
def test_an_unreachable_database(refusal, command):
    where = f"127.0.0.1:{free_port()}/orders"

    message = refusal(*command, database_url=with_password(f"postgresql://headrace@{where}"))

    assert f"cannot use the database at {where}" in message
    assert "check that PostgreSQL is running" in message


def test_a_missing_or_malformed_url(refusal, database_url):
    assert "HEADRACE_DATABASE_URL is not set" in refusal("serve", "retention")
    malformed = with_password(database_url).replace("postgresql", "mysql")
    assert "HEADRACE_DATABASE_URL is malformed" in refusal("migrate", database_url=malformed)
    assert "HEADRACE_NATS_URL is malformed" in refusal(
        "serve", "intake", database_url=database_url, nats_url=f"nats://me:{PASSWORD}@127.0.0.1:port"
    )


@pytest.mark.parametrize("password", [f"a@{PASSWORD}", f"a/{PASSWORD}"])
def test_a_password_that_would_be_read_as_the_host_or_the_name_is_refused_unseen(monkeypatch, password):
    monkeypatch.setenv("HEADRACE_DATABASE_URL", f"postgresql://me:{password}@127.0.0.1/orders")

    with pytest.raises(SetupError, match=r"HEADRACE_DATABASE_URL is wrong: .*%40") as refused:
        Settings.load()

    assert PASSWORD not in str(refused.value)


@pytest.mark.parametrize("url", ["postgresql://me:a%40b%2F@db/orders", "postgresql://db/orders?user=me@db"])
def test_a_well_formed_url_may_hold_an_at_sign(url):
    assert Settings.load(database_url=url).database_url.get_secret_value() == url


def test_a_schema_must_be_migrated_and_migrating_twice_is_fine(refusal, postgres):
    url = with_password(postgres.url(postgres.create_database()))

    assert "needs migrating; run `headrace migrate`" in refusal("serve", "scheduler", database_url=url)
    first, second = run("migrate", database_url=url), run("migrate", database_url=url)

    assert [(done.returncode, done.stderr) for done in (first, second)] == [(0, ""), (0, "")]
    assert first.stdout.startswith("Migrated the database")
    assert "already has schema" in second.stdout
    assert PASSWORD not in first.stdout + second.stdout


def test_a_schema_from_a_newer_release(refusal, postgres, database_url):
    postgres.sql("UPDATE alembic_version SET version_num = '9999'", database=database_url.rpartition("/")[2])

    for command in (["migrate"], ["serve", "retention"]):
        message = refusal(*command, database_url=with_password(database_url))
        assert "has schema 9999" in message
        assert "upgrade Headrace" in message


def test_a_worker_pointed_at_an_intake(refusal, cluster):
    intake = cluster.start("serve", "intake").ready()

    message = refusal("worker", "app.py", address=intake.address)

    assert f"{intake.address} is not the scheduler; set HEADRACE_SCHEDULER_ADDRESS" in message
