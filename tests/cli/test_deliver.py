import json
import shlex

import pytest

from headrace import SyncClient
from tests.harness.servers import free_port, until

WIDE = 10**29 + 1


def test_the_command_that_dev_suggests_works(dev):
    until(lambda: "--wait" in dev.intake.log(), "the greeting")
    greeting = dev.intake.log()
    [command] = [line for line in greeting.splitlines() if line.strip().startswith("headrace deliver")]

    done = dev.run(*shlex.split(command)[1:], address=f"127.0.0.1:{free_port()}")

    assert f"http://127.0.0.1:{dev.intake.http_port}/hooks/echo" in greeting
    assert (done.returncode, done.stderr) == (0, "")
    assert ["Status", "SUCCEEDED"] in [line.split() for line in done.stdout.splitlines()]


def test_a_repeated_key_prints_the_first_receipt_as_a_duplicate(dev):
    first = json.loads(dev.run("deliver", "echo", "--data", "1", "--key", "twice", "--json").stdout)
    again = dev.run("deliver", "echo", "--data", "2", "--key", "twice")

    assert (first["duplicate"], again.returncode) == (False, 0)
    event, execution = again.stdout.splitlines()
    assert f"{first['event_id']} (a duplicate" in event
    assert execution.split() == ["Execution", *first["execution_ids"]]


def test_wait_with_json_prints_one_document_with_exact_values(dev):
    value = [WIDE, "\0", "\ud800", "é"]

    done = dev.run("deliver", "echo", "--data", json.dumps(value), "--wait", "--json")

    printed = json.loads(done.stdout)
    [execution] = printed["executions"]
    assert (done.returncode, printed["execution_ids"]) == (0, [execution["id"]])
    assert (execution["status"], execution["output"]) == ("SUCCEEDED", value)


def test_a_file_and_standard_input_are_sent_as_they_are(dev):
    (dev.folder / "a body").write_bytes(b"\xff\0\r\n")

    for data, input, expected in [("@a body", None, b"\xff\0\r\n"), ("@-", "not json\r\n", b"not json\r\n")]:
        done = dev.run("deliver", "digest", "--data", data, "--wait", "--json", input=input)
        assert json.loads(done.stdout)["executions"][0]["output"] == expected.hex()


def test_wait_exits_with_1_and_shows_the_error_if_the_execution_fails(dev):
    done = dev.run("deliver", "broken", "--data", '"no funds"', "--wait")

    assert done.returncode == 1
    assert "Error       TerminalError: no funds" in done.stdout
    assert ", in refuse" in done.stdout


def test_a_wait_that_times_out_has_already_printed_the_receipt(dev):
    done = dev.run("deliver", "stuck", "--data", "{}", "--key", "slow", "--wait", "--timeout", "50ms")

    with SyncClient(**dev.addresses) as client:
        [execution] = client.executions.list(key="slow")
    assert (done.returncode, done.stdout.split()) == (1, ["Event", execution.event_id])
    assert f"execution {execution.id} ran out; it carries on" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["unknown", "--data", "{}"], "there is no source named 'unknown'"),
        (["echo", "--data", "{id: 7}"], "--data is not JSON"),
        (["echo", "--data", "@missing.json"], "cannot read missing.json: No such file"),
        (["echo", "--data", "@~nobody-at-all/a.json"], "cannot read ~nobody-at-all/a.json"),
        (["echo", "--data", "{}", "--wait", "--timeout", "30"], "--timeout is '30'"),
    ],
)
def test_bad_input_gets_one_line_and_stores_nothing(dev, arguments, message):
    done = dev.run("deliver", *arguments, "--key", "refused")

    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert message in line
    with SyncClient(**dev.addresses) as client:
        assert client.executions.count(key="refused") == 0


def test_with_nothing_listening_it_says_where_it_looked(dev):
    address = f"127.0.0.1:{free_port()}"

    done = dev.run("deliver", "echo", "--data", "{}", address=address)

    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert f"cannot reach the intake at {address}; start it" in line
