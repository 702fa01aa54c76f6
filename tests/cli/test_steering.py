import json
import subprocess
from datetime import UTC, datetime

import pytest

from headrace import SyncClient
from tests.harness.processes import HEADRACE, Cluster, environment
from tests.harness.servers import until

APP = """
from headrace import Retry, Workflow

approval, polling, flaky = map(Workflow, ["approval", "polling", "flaky"])
first, second = Workflow("first", source="shared"), Workflow("second", source="shared")


@approval.step
def ask(ctx):
    if ctx.resumed is None:
        ctx.log.warning("asking %s", ctx.event.json())
        ctx.pause()
    return ctx.resumed.json()


@approval.step
def record(ctx):
    return [ctx.outputs["ask"]]


@polling.step
async def poll(ctx):
    if ctx.reruns < 20:
        ctx.rerun(1)


@flaky.step(retry=Retry(attempts=30, delay="1ms", backoff="fixed"))
async def call(ctx):
    raise OSError(f"failure {ctx.attempt}")


for workflow in first, second:
    workflow.step(lambda ctx: ctx.is_test, name="tell")
"""


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steering")
    (folder / "app.py").write_text(APP)
    with Cluster(folder) as cluster:
        yield cluster.start_dev("app.py")


@pytest.fixture(scope="module")
def client(dev):
    with SyncClient(**dev.addresses) as client:
        yield client


@pytest.fixture
def paused(client):
    return client.executions.wait(client.deliver("approval", "\x1b[2J").execution_ids[0], "PAUSED").id


def rows(done, code=0):
    assert done.returncode == code, done.stderr
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_cancel_keeps_its_note_and_retry_goes_on(dev, client, paused):
    cancelled = rows(
        dev.run("executions", "cancel", paused.upper(), "--note", "sent\ntwice", actor="on-call")
    )
    again = dev.run("executions", "cancel", paused)
    retried = json.loads(dev.run("executions", "retry", paused, "--json").stdout)

    assert {"Status CANCELLED", "Reason CANCELLED_BY_OPERATOR", "Note sent\\ntwice"} <= {*cancelled}
    assert again.returncode == 1
    assert again.stderr.startswith("headrace: cannot cancel an execution that is CANCELLED")
    assert (retried["history"][-2]["actor"], retried["history"][-1]["cause"]) == ("on-call", "retried")
    client.executions.wait(paused, "PAUSED")


def test_fail_makes_wait_exit_with_1(dev, paused):
    assert "Reason FORCED" in rows(dev.run("executions", "fail", paused, "--note", "stale"))
    assert "Error Forced: stale" in rows(dev.run("executions", "wait", paused), code=1)


def test_an_operators_pause_shows_as_a_wait_until_it_is_lifted(dev, paused):
    during = rows(dev.run("executions", "pause", paused, "--expires-in", "1h", actor="on-call"))
    after = rows(dev.run("executions", "unpause", paused))

    [wait] = [row for row in during if row.startswith("Waiting for an unpause (on-call paused it)")]
    assert ", until " in wait
    [wait] = [row for row in after if row.startswith("Waiting for")]
    assert "the resume or cancel URL of step ask" in wait


def test_resume_passes_a_file_and_restart_runs_a_step_again(dev, client, paused):
    (dev.folder / "answer.json").write_text('{"n": 100000000000000000000000000001}')

    rows(dev.run("executions", "resume", paused, "--data", "@answer.json", "--step", "ask"))
    assert client.executions.wait(paused).output == [{"n": 10**29 + 1}]
    rows(dev.run("executions", "restart", paused, "--step", "record"))
    shown = rows(dev.run("executions", "wait", paused))

    assert "Restarts 1" in shown
    before, after = shown[[row.split(" ")[0] for row in shown].index("record") :][:2]
    assert "{" not in before
    assert after.endswith('[{"n": 100000000000000000000000000001}]')


@pytest.mark.parametrize("text", ['{"ok": true,}', ""])
def test_a_file_that_is_not_json_does_not_use_up_the_pause(dev, client, paused, text):
    for command in (["executions", "resume", paused], ["operations", "start", "resume", "--id", paused]):
        done = dev.run(*command, "--data", "@-", input=text)

        assert done.returncode == 1
        assert done.stderr.startswith("headrace: --data is not JSON: ")
        assert client.executions.get(paused).status == "PAUSED"


def test_skip_gives_later_steps_its_output(dev, client, paused):
    rows(dev.run("executions", "skip", paused, "ask", "--output", '"waived"'))

    assert client.executions.wait(paused).output == ["waived"]


def test_wait_ends_at_the_status_asked_for_or_at_its_timeout(dev, paused):
    late = dev.run("executions", "wait", paused, "--timeout", "50ms")

    assert "Status PAUSED" in rows(dev.run("executions", "wait", paused, "--status", "held,paused"))
    assert late.returncode == 1
    assert "ran out; it carries on" in late.stderr


def test_logs_are_shown_and_not_obeyed(dev, paused):
    _, line = rows(dev.run("executions", "logs", paused))

    assert line.endswith("ask 1 WARNING asking \\x1b[2J")


def test_watch_prints_changes_as_they_happen(dev, client, paused, tmp_path):
    text, lines = tmp_path / "text", tmp_path / "lines"
    command, env = [HEADRACE, "executions", "watch", paused], environment(dev.settings)
    with text.open("w") as to_text, lines.open("w") as to_lines:
        watchers = [
            subprocess.Popen(command, env=env, stdout=to_text),
            subprocess.Popen([*command, "--json"], env=env, stdout=to_lines),
        ]
    until(lambda: "waiting for a call" in text.read_text() and lines.read_text(), "the first state")

    client.executions.resume(paused, "yes")

    assert [watcher.wait(60) for watcher in watchers] == [0, 0]
    assert text.read_text().count('record, attempt 1: COMPLETED  ["yes"]') == 1
    assert "  SUCCEEDED  " in text.read_text().splitlines()[-1]
    first, *_, last = map(json.loads, lines.read_text().splitlines())
    assert (first["status"], last["status"]) == ("PAUSED", "SUCCEEDED")


def test_the_timeline_keeps_both_ends_of_many_attempts_and_reruns(dev, client):
    ids = [client.deliver(source, {}).execution_ids[0] for source in ("flaky", "polling")]
    flaky, polling = map(client.executions.wait, ids)

    attempts, reruns = (rows(dev.run("executions", "get", id)) for id in ids)

    shown = [row.split()[-1] for row in attempts if " FAILED +" in row]
    assert shown == [str(n) for n in (*range(1, 6), *range(16, 31))]
    assert {"(10 more)", f"({len(flaky.history) - 20} more)", "--json shows every row."} <= {*attempts}
    assert f"({len(polling.history) - 20} more)" in reruns
    assert len(reruns) < 40


def test_a_delivery_can_be_a_scheduled_one_with_headers(dev, client):
    headers = ["--header", "X-Tag: a:1", "--header", "x-tag:b"]
    at = "2100-01-01T09:00+01:00"

    receipt = json.loads(dev.run("deliver", "approval", "--data", "7", "--at", at, *headers, "--json").stdout)

    execution = client.executions.get(receipt["execution_ids"][0])
    assert (execution.status, execution.waiting_on[0].until) == (
        "SCHEDULED",
        datetime(2100, 1, 1, 8, tzinfo=UTC),
    )
    shown = rows(dev.run("events", "get", receipt["event_id"]))
    assert {"Header x-tag: a:1, b", "Body 7", f"Execution {execution.id}"} <= {*shown}


def test_test_runs_come_from_a_payload_or_an_event_and_can_be_told_apart(dev, client):
    real = client.deliver("shared", b"\xff")

    fresh = rows(dev.run("deliver", "shared", "--data", "{}", "--test", "--wait"))
    replayed = dev.run(
        "events", "replay", real.event_id, "--test", "--deployment", "second", "--wait", "--json"
    )

    assert fresh.count("Output true") == sum(row.endswith("(a test run)") for row in fresh) == 2
    [replay] = json.loads(replayed.stdout)["executions"]
    assert (replay["deployment"], replay["event_id"], replay["output"]) == ("second", real.event_id, True)
    assert json.loads(dev.run("events", "get", real.event_id, "--json").stdout)["body"] == "/w=="
    ids = ["--id", ",".join(real.execution_ids), "--id", replay["id"]]
    _, only = rows(dev.run("executions", "list", *ids, "--test"))
    assert only.startswith(f"{replay['id']} second (test) SUCCEEDED")
    assert rows(dev.run("executions", "count", *ids, "--no-test")) == ["2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["deliver", "approval", "--data", "1", "--at", "2100-01-01T09:00"], "which has no time zone; give"),
        (["deliver", "approval", "--data", "1", "--header", "X-Tag"], "write it as 'NAME: VALUE'"),
        (["executions", "pause", "id", "--expires-in", "-1h"], "--expires-in is '-1h'; a duration must lie"),
        (["executions", "skip", "id", "ask", "--output", "@app.py"], "--output is not JSON"),
        (["executions", "watch", "unknown"], "there is no execution 'unknown'"),
        (["events", "replay", "id", "--deployment", ""], "--deployment is empty"),
    ],
)
def test_bad_input_gets_one_line(dev, arguments, message):
    done = dev.run(*arguments)

    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert message in line
