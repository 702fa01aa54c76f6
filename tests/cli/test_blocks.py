import json
import re
from dataclasses import replace

import pytest

from headrace import SyncClient
from headrace_cli import timeline


@pytest.fixture(scope="module")
def client(dev):
    with SyncClient(**dev.addresses) as client:
        yield client


def settled(client, source, data, status=None):
    return client.executions.wait(client.deliver(source, data).execution_ids[0], status)


@pytest.fixture(scope="module")
def large(client):
    return settled(client, "rows", 1100)


def printed(dev, *arguments, **settings):
    done = dev.run(*arguments, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


def tree(text):
    """With its indentation, but with no times and no padding."""
    lines = text.split("\n\n")[1].splitlines()[1:]
    return [re.sub(r"(?<=\S) +", " ", re.sub(r"\+\S+ +\S+", "", line)).rstrip() for line in lines]


def test_get_draws_nested_blocks_by_item_and_iteration(dev, client):
    text = printed(dev, "executions", "get", settled(client, "nested", {}).id)

    assert text.isascii()
    assert tree(text) == [
        "groups SUCCEEDED 1 COMPLETED [[1, 2], [3]]",
        "parallel:",
        "  for_each groups:",
        "    item 0:",
        "      members 1 COMPLETED [1, 2]",
        "      for_each members:",
        "        item 0.0:",
        "          square 1 COMPLETED 1",
        "        item 0.1:",
        "          square 1 COMPLETED 4",
        "    item 1:",
        "      members 1 COMPLETED [3]",
        "      for_each members:",
        "        item 1.0:",
        "          square 1 COMPLETED 9",
        "  repeat until enough:",
        "    iteration 0:",
        "      enough 1 COMPLETED",
        "    iteration 1:",
        "      enough 1 COMPLETED true",
        'size SUCCEEDED 1 COMPLETED "large"',
        "switch size:",
        '  case "small", 1: not taken',
        "  default: taken",
        '    freight SUCCEEDED 1 COMPLETED "shipped"',
    ]


def test_get_sums_up_a_large_loop_and_an_empty_one(dev, client, large):
    text = printed(dev, "executions", "get", large.id)

    assert tree(text)[1:] == [
        "for_each read: 1,100 items",
        "  store SUCCEEDED 1,089 COMPLETED, 11 FAILED_WITH_TERMINAL_ERROR",
        *(f"    item {n} 1 FAILED_WITH_TERMINAL_ERROR TerminalError: row {n} is bad" for n in (7, 107, 207)),
    ]
    assert f"headrace executions tasks {large.id}" in text
    empty = printed(dev, "executions", "get", settled(client, "rows", 0).id)
    assert tree(empty)[1:] == ["for_each read: 0 items", "  store -"]


def test_tasks_lists_by_status_and_says_when_it_is_cut(dev, large):
    done = dev.run("executions", "tasks", large.id, "--status", "failed_with_terminal_error", "--limit", 2)
    every = printed(dev, "executions", "tasks", large.id, "--step", "store", "--limit", 0, "--json")

    assert [line.split()[1:3] for line in done.stdout.splitlines()[1:]] == [["store", "7"], ["store", "107"]]
    assert "Only the first 2" in done.stderr
    assert [task["item"] for task in json.loads(every)] == [[n] for n in range(1100)]


def test_watch_gives_the_counts_of_a_large_loop(dev, large):
    text = printed(dev, "executions", "watch", large.id)

    assert "store: 1,089 COMPLETED, 11 FAILED_WITH_TERMINAL_ERROR" in text
    assert re.search(r"store, item \d*7, attempt 1: FAILED_WITH_TERMINAL_ERROR", text)
    assert "SUCCEEDED" in text
    assert len(text.splitlines()) < 30


def test_changes_are_printed_once_across_a_gap_in_the_history(client, capsys):
    execution = settled(client, "echo", 1)

    def seen(*numbers):
        changes = [replace(execution.history[0], number=n, cause=f"change-{n}") for n in numbers]
        return replace(execution, history=changes)

    timeline.print_changes([seen(0, 1, 2), seen(0, 2, 3), seen(0, 8, 9)])

    assert re.findall(r"change-\d|\d changes are left out", capsys.readouterr().out) == [
        *(f"change-{n}" for n in range(4)),
        "4 changes are left out",
        "change-8",
        "change-9",
    ]


def test_items_of_nested_loops_are_resumed_and_skipped(dev, client):
    id = settled(client, "asking", {}, "PAUSED").id
    assert "for_each teams: 0 of 2 items done" in tree(printed(dev, "executions", "get", id))

    wrong = dev.run("executions", "resume", id, "--item", "1,2")
    printed(dev, "executions", "resume", id, "--item", "1.2", "--data", '"c"')
    printed(dev, "executions", "skip", id, "ask", "--item", "1.0", "--output", '"a"')
    text = printed(dev, "operations", "start", "resume", "--id", id, "--item", "1.1", "--data", '"b"')
    client.executions.resume(id, "z", item=(0, 0))

    assert wrong.returncode != 0
    assert "--item is '1,2'" in wrong.stderr
    assert re.search(r"^Item +1\.1$", text, re.M)
    assert client.executions.wait(id, timeout="30s").output == [["z"], ["a", "b", "c"]]


def test_a_family_is_linked_and_filtered_and_keeps_its_priority(dev, client):
    receipt = json.loads(printed(dev, "deliver", "family", "--data", '"no"', "--priority", -5, "--json"))
    parent = client.executions.wait(receipt["execution_ids"][0])
    child, cleanup = parent.steps["broken"].tasks[0].child_id, parent.cleanup_id

    def facts(id):
        return [" ".join(line.split()) for line in printed(dev, "executions", "get", id).splitlines()]

    def listed(*flags):
        return [line.split()[0] for line in printed(dev, "executions", "list", *flags).splitlines()[1:]]

    assert {f"Cleanup {cleanup}", f"Children headrace executions list --parent {parent.id}"} <= {
        *facts(parent.id)
    }
    assert {f"Parent {parent.id}", "Priority -5"} <= {*facts(child)}
    assert f"Cleans up after {parent.id}" in facts(cleanup)
    assert listed("--parent", parent.id) == [child]
    assert listed("--cleanups") == [cleanup]
    text = printed(
        dev, "operations", "start", "retry", "--deployment", "family", "--no-cleanups", "--dry-run"
    )
    assert "1 execution (--deployment family --no-cleanups)" in text


def test_a_source_is_given_its_correlation_path(dev, client):
    text = printed(dev, "sources", "put", "payments", "--correlate", "order.id")

    assert re.search(r"^Correlate +order\.id$", text, re.M)
    assert client.sources.get("payments").correlate == "order.id"
