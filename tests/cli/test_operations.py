import itertools
import json
import shlex
import signal
from contextlib import ExitStack

import pytest

from headrace import SyncClient
from tests.cli.pseudo_terminal import Terminal
from tests.harness.processes import Cluster

APP = """
from headrace import Workflow

for number in range(20):
    globals()[f"w{number}"] = workflow = Workflow(f"w{number}")
    workflow.step(lambda ctx: ctx.event.json(), name="echo")
"""
NAMES = (f"w{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operations")
    (folder / "app.py").write_text(APP)
    with Cluster(folder) as cluster:
        yield cluster.start_dev("app.py")


@pytest.fixture(scope="module")
def client(dev):
    with SyncClient(**dev.addresses) as client:
        yield client


@pytest.fixture
def name(client):
    """Of a deployment that is off, and holds three executions."""
    name = next(NAMES)
    client.deployments.switch_off(name)
    for number in range(3):
        client.deliver(name, number, key=f"key-{number}")
    return name


@pytest.fixture
def held(client, name):
    return lambda: client.executions.count(deployment=name, status="HELD")


@pytest.fixture
def on_terminal(dev):
    with ExitStack() as stack:

        def start(*arguments):
            terminal = Terminal(arguments, dev.settings)
            stack.callback(terminal.close)
            return terminal

        yield start


def rows(done, code=0):
    assert done.returncode == code, done.stderr
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_the_switch_is_shown_and_takes_both_spellings(dev, name):
    on = dev.run("deployments", "switch_on", name)
    off = rows(dev.run("deployments", "switch-off", name, actor="on-call"))

    assert rows(on)[1].startswith("Switch on, since")
    assert f"headrace deployments release {name}" in on.stderr
    assert off[1].startswith("Switch off, since") and off[1].endswith("by on-call")
    assert "Held 3" in off
    assert any(row.startswith(f"{name} off ") for row in rows(dev.run("deployments", "list")))


def test_release_counts_on_a_dry_run_and_prints_plain_progress(dev, client, name, held):
    dry = dev.run("deployments", "release", name, "--key", "key-1", "--dry-run")
    refused = dev.run("deployments", "release", name)
    assert rows(dry) == [f"A dry run: this would release 1 execution (--deployment {name} --key key-1)."]
    assert (refused.returncode, held()) == (1, 3)
    assert "switch it on first" in refused.stderr
    client.deployments.switch_on(name)

    done = dev.run("deployments", "release", name, "--rate", "50")

    assert {"Status DONE", "Progress 3 of 3", "Rate 50 a second"} <= {*rows(done)}
    assert done.stderr.splitlines()[-1] == "3 of 3"
    assert "\x1b" not in done.stderr
    assert held() == 0


@pytest.mark.parametrize(
    "action", [["cancel"], ["fail"], ["discard"], ["skip", "--step", "echo"], ["restart"]]
)
def test_with_no_terminal_a_destructive_operation_needs_yes(dev, client, name, held, action):
    done = dev.run("operations", "start", *action, "--deployment", name, input="y\n")

    assert (done.returncode, done.stdout, held()) == (1, "", 3)
    assert "no terminal to ask on; add --yes" in done.stderr
    assert next(client.operations.list()).dry_run


def test_yes_discards_what_the_filter_matches_and_no_more(dev, client, name, held):
    nothing = dev.run("deployments", "discard", name, "--id", "", "--yes")
    done = dev.run("deployments", "discard", name, "--key", "key-0", "--note", "spam", "--yes", "--json")

    assert "Progress 0 of 0" in rows(nothing)
    assert (json.loads(done.stdout)["applied"], held()) == (1, 2)
    assert [found.note for found in client.executions.list(deployment=name, reason="DISCARDED")] == ["spam"]


def test_the_question_gives_the_count_and_enter_means_no(on_terminal, name, held):
    terminal = on_terminal("deployments", "discard", name)
    terminal.expect(f"This will discard 3 executions (--deployment {name}). Go ahead? [y/N]")

    terminal.type("")

    assert (terminal.exit_code(), held()) == (1, 3)


def test_agreeing_spares_what_arrived_after_the_count(on_terminal, client, name):
    terminal = on_terminal("deployments", "discard", name)
    terminal.expect("Go ahead?")
    late = client.deliver(name, "late").execution_ids

    terminal.type("y")

    assert terminal.exit_code() == 0
    assert "━" in terminal.screen() and "3 of 3" in terminal.screen()
    assert [found.id for found in client.executions.list(deployment=name, status="HELD")] == late


def test_ctrl_c_leaves_it_running_and_says_how_to_stop_it(dev, on_terminal, client, name, held):
    client.deployments.switch_on(name)
    terminal = on_terminal("deployments", "release", name, "--rate", "0.001", "--address", dev.intake.address)
    terminal.expect("1 of 3")

    terminal.popen.send_signal(signal.SIGINT)

    assert terminal.exit_code() == 130
    assert next(client.operations.list()).status == "RUNNING"
    stop = shlex.split(terminal.screen().split("The operation carries on. To stop it: headrace")[1])
    assert stop[-2:] == ["--address", dev.intake.address]
    assert {"Status STOPPED", "Progress 1 of 3"} <= {*rows(dev.run(*stop))}
    assert held() == 2


def test_no_wait_returns_at_once_and_the_operation_can_be_found_again(dev, client, name):
    start = ["operations", "start", "CANCEL", "--deployment", name, "--no-test", "--rate", "0.001"]
    id = json.loads(dev.run(*start, "--yes", "--no-wait", "--json", actor="on-call").stdout)["id"]

    late = dev.run("operations", "wait", id, "--timeout", "1ms")
    _, newest = rows(dev.run("operations", "list", "--limit", "1"))
    client.operations.stop(id)

    assert late.returncode == 1 and "ran out; it carries on" in late.stderr
    assert newest.startswith(f"{id} CANCEL RUNNING") and newest.endswith(
        f"on-call --deployment {name} --no-test"
    )
    assert "By on-call" in rows(dev.run("operations", "get", id))
    assert "Status STOPPED" in rows(dev.run("operations", "wait", id), code=1)


def test_refusals_are_counted_and_make_it_exit_with_1(dev, client, name):
    client.deployments.switch_on(name)
    client.executions.wait(client.deliver(name, 1).execution_ids[0])

    done = dev.run("operations", "start", "restart", "--step", "missing", "--deployment", name, "--yes")

    assert "Progress 0 of 1, 1 refused" in rows(done, code=1)
    assert any(row.startswith("Last refusal") and "missing" in row for row in rows(done, code=1))


def test_an_empty_filter_is_refused(dev):
    done = dev.run("operations", "start", "cancel", "--yes")

    assert done.returncode == 1
    assert "the filter is empty" in done.stderr
