import json

import pytest

from headrace import SyncClient


@pytest.fixture(scope="module")
def client(dev):
    with SyncClient(**dev.addresses) as client:
        yield client


def settled(client, source, data, status=None, key=None):
    return client.executions.wait(client.deliver(source, data, key=key).execution_ids[0], status)


@pytest.fixture(scope="module")
def listed(client):
    """Newest first: one that failed between two that succeeded."""
    return [settled(client, "listed", n != 1, key=f"listed-{n}") for n in range(3)][::-1]


def rows(done):
    assert done.returncode == 0, done.stderr
    return [line.split() for line in done.stdout.splitlines()]


def test_list_is_a_table_newest_first_and_says_when_it_is_cut(dev, listed):
    done = dev.run("executions", "list", "--deployment", "listed", "--limit", "2")

    heading, *found = rows(done)
    assert heading == ["ID", "DEPLOYMENT", "STATUS", "REASON", "CREATED", "KEY"]
    assert [[*row[:4], row[-1]] for row in found] == [
        [listed[0].id, "listed", "SUCCEEDED", "FINISHED", "listed-2"],
        [listed[1].id, "listed", "FAILED", "STEP_FAILED", "listed-1"],
    ]
    assert "Only the newest 2" in done.stderr


def test_list_and_get_print_the_same_json(dev, listed):
    found = json.loads(dev.run("executions", "list", "--failed-step", "check", "--json").stdout)
    got = json.loads(dev.run("executions", "get", listed[1].id, "--json").stdout)

    assert found == [got]
    assert (got["id"], got["error"]["message"]) == (listed[1].id, "false")
    assert got["steps"]["check"]["tasks"][0]["status"] == "FAILED_WITH_TERMINAL_ERROR"


def test_count_takes_several_statuses_and_both_forms_of_time(dev, listed):
    count = ["executions", "count", "--deployment", "listed"]

    recent = dev.run(*count, "--status", "failed,succeeded", "--since", "1h")
    older = dev.run(*count, "--until", listed[1].created_at.isoformat(), "--json")

    assert rows(recent) == [["3"]]
    assert json.loads(older.stdout) == {"count": 1}


def test_an_empty_list_says_so(dev):
    assert dev.run("executions", "list", "--status", "STALLED").stdout == "No executions match.\n"


def test_get_says_what_a_live_execution_waits_for(dev, client):
    execution = settled(client, "stuck", {}, "WAITING_RERUN")

    done = dev.run("executions", "get", execution.id)

    assert ["Status", "WAITING_RERUN"] in rows(done)
    assert ["2", "SCHEDULED"] in rows(done)
    assert "Waiting for  the timer for attempt 2 at step fail" in done.stdout
    assert "OSError: not yet" in done.stdout


def test_deployments_are_listed_and_shown(dev):
    _, *found = rows(dev.run("deployments", "list"))
    echo = json.loads(dev.run("deployments", "get", "echo", "--json").stdout)

    assert [row[0] for row in found] == [
        "asking", "broken", "chore", "digest", "echo", "family", "listed", "nested", "rows", "stuck",
    ]  # fmt: skip
    assert found[4] == ["echo", "on", echo["source"], "all", "-", "-", echo["version"], "1", "parse"]


def test_users_text_cannot_steer_the_terminal(dev, client):
    text = "\x1b[2J\x1b]0;title\x07\x9b31m\u202e\x7f\0[bold]"
    failed = settled(client, "broken", text + "\ud800", key=text + "\r\nforged")
    succeeded = settled(client, "echo", [text + "\ud800", 10**29 + 1], key=text)

    printed = [
        dev.run("executions", *arguments).stdout
        for arguments in (["get", succeeded.id], ["get", failed.id], ["get", failed.id, "--json"], ["list"])
    ]

    assert "100000000000000000000000000001" in printed[0]
    for output in (*printed, dev.intake.log()):
        assert "[2J" in output
        assert "[bold]" in output
        assert output.replace("\n", "").isprintable()
        assert "\nforged" not in output


def test_text_that_the_terminal_cannot_show_is_spelled_out(dev, client, monkeypatch):
    execution = settled(client, "echo", "Zoë")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")

    assert ["Output", '"Zo\\xeb"'] in rows(dev.run("executions", "get", execution.id))


def test_an_absurd_limit_is_a_usage_error(dev):
    done = dev.run("executions", "list", "--limit", 10**30)

    assert done.returncode == 2
    assert "Invalid value for '--limit'" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["executions", "get", "\x1b[2j"], "there is no execution '\\x1b[2j'"),
        (["executions", "list", "--status", "done"], "'done' is not a status; use one of WAITING"),
        (
            ["executions", "count", "--since", "yesterday"],
            "--since is 'yesterday', which is not a time; give a time with its zone",
        ),
        (
            ["executions", "count", "--until", "2027-01-31"],
            "--until is '2027-01-31', which has no time zone; give a time with its zone",
        ),
        (["deployments", "get", "unknown"], "there is no deployment named 'unknown'"),
    ],
)
def test_bad_input_gets_one_line(dev, arguments, message):
    done = dev.run(*arguments)

    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert message in line
