import hmac
import json

import pytest

from headrace import SyncClient
from tests.cli.pseudo_terminal import Terminal
from tests.harness.processes import Cluster

APP = """
from headrace import Cron, Source, Workflow

pushes = Workflow("pushes", source="repo", events=["push", "tag.*"])
yearly = Workflow("yearly", schedule=Cron("0 0 1 1 *", timezone="Asia/Tokyo"))
unset = Workflow("unset", source=Source("unset", provider="github", secret_env="NEVER_SET_SECRET"))
for workflow in (pushes, yearly, unset):
    workflow.step(lambda ctx: [ctx.event.type, ctx.is_test], name="tell")
"""
TOKEN, READER = "all-of-the-roles-at-once", "reading-and-nothing-else"


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    (folder / "app.py").write_text(APP)
    tokens = f"admin:deliver+operate:{TOKEN},viewer:read:{READER}"
    with Cluster(folder, tokens=tokens, token=TOKEN) as cluster:
        yield cluster.start_dev("app.py")


@pytest.fixture(scope="module")
def client(dev):
    with SyncClient(**dev.addresses, token=TOKEN) as client:
        yield client


def rows(done):
    assert done.returncode == 0, done.stderr
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def refusal(done):
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    return line


def post(dev, source, secret):
    signature = "sha256=" + hmac.digest(secret.encode(), b"{}", "sha256").hex()
    return dev.intake.http("POST", f"/hooks/{source}", b"{}", {"X-Hub-Signature-256": signature})[0]


def test_secrets_come_from_a_file_and_standard_input_and_refusals_are_shown(dev):
    (dev.folder / "secret").write_bytes("\ufeffsésame one\r\n".encode())
    secrets = ["--secret-file", "secret", "--secret-file", "-"]

    put = dev.run("sources", "put", "two", "--provider", "GitHub", *secrets, input="the other \n\n")

    assert {"Provider github", "Secrets 2, stored"} <= {*rows(put)}
    assert put.stderr == "" and "sésame" not in put.stdout
    assert [post(dev, "two", secret) for secret in ("sésame one", "the other", "wrong")] == [202, 202, 401]
    assert rows(dev.run("sources", "get", "two"))[-1].startswith("Refused 1 wrong_signature, the last at 2")


def test_a_terminal_asks_for_the_secret_and_does_not_show_it(dev):
    terminal = Terminal(
        ["sources", "put", "asked", "--provider", "github", "--secret-file", "-"], dev.settings
    )
    try:
        terminal.expect("Secret: ")
        terminal.type("typed-in")
        terminal.expect("1, stored")
        assert terminal.exit_code() == 0
        assert "typed-in" not in terminal.screen()
    finally:
        terminal.close()
    assert post(dev, "asked", "typed-in") == 202


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read --secret-file (No such file"),
        (b"\n", "is empty"),
        (b"hunter2\nhunter3\n", "several lines"),
        ("hunter2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_secret_file_gets_one_line_that_shows_none_of_it(dev, client, tmp_path, content, message):
    file = tmp_path / "hunter2"
    if content is not None:
        file.write_bytes(content)

    line = refusal(dev.run("sources", "put", "bad", "--provider", "github", "--secret-file", file))

    assert message in line and "hunter" not in line
    assert "bad" not in [source.name for source in client.sources.list()]


def test_only_the_word_none_removes_a_provider(dev, client):
    client.sources.put("loosened", provider="github", secrets="s", retention="30d")

    assert "--provider is empty" in refusal(dev.run("sources", "put", "loosened", "--provider", ""))
    assert client.sources.get("loosened").secret_count == 1

    put = json.loads(dev.run("sources", "put", "loosened", "--provider", "none", "--public", "--json").stdout)
    assert (put["provider"], put["public"], put["retention"]) == (None, True, "P30D")


def test_the_list_shows_a_missing_secret_and_deliveries_to_unknown_names(dev):
    assert (post(dev, "unset", "any"), post(dev, "nowhere", "any")) == (401, 404)

    listed = dev.run("sources", "list")

    assert "unset github MISSING default unset 1 missing_secret" in rows(listed)
    assert rows(listed)[-1].startswith("Refused for names that are no source's: 1 unknown_source;")
    [warning] = listed.stderr.splitlines()
    assert "unset has no secret, so it refuses every delivery. Set NEVER_SET_SECRET on intake" in warning


def test_an_event_that_nothing_took_says_why_and_fails_a_wait(dev):
    note = "nothing ran: its type is star\\x1b, and the workflows take push, tag.*"

    sent = dev.run("deliver", "repo", "--data", "{}", "--type", "star\x1b", "--key", "star", "--wait")

    event, told = sent.stdout.splitlines()
    id = event.split()[1]
    assert (sent.returncode, told) == (1, f"Note   {note}")
    _, listed = rows(dev.run("events", "list", "--source", "repo", "--unmatched", "--since", "1h"))
    assert listed.startswith(f"{id} repo star\\x1b ") and listed.endswith(f" star 0 {note}")
    assert {"Type star\\x1b", f"Note {note}"} <= {*rows(dev.run("events", "get", id))}


def test_a_filter_is_replayed_as_an_operation_only_with_consent(dev, client):
    ids = [client.deliver("repo", {}, type=type).event_id for type in ("tag.new", "tag.new", "push")]
    replay = ["events", "replay", "--source", "repo", "--type", "tag.new"]

    assert "this would replay 2 events (--source repo --type tag.new)" in refusal(dev.run(*replay))
    assert "give the id as --id ID" in refusal(dev.run("events", "replay", ids[0], "--dry-run"))
    done = dev.run(*replay, "--test", "--rate", "500", "--yes")

    assert {"Action REPLAY", "Rate 500 a second", "Progress 2 of 2"} <= {*rows(done)}
    started = [client.events.get(id).execution_ids for id in ids]
    assert [len(some) for some in started] == [2, 2, 1]
    assert client.executions.wait(started[0][1]).output == ["tag.new", True]
    _, listed = rows(dev.run("operations", "list", "--limit", "1"))
    assert " REPLAY DONE 2 of 2 " in listed and listed.endswith("--source repo --type tag.new --test")


def test_agreeing_to_a_replay_spares_what_arrived_after_the_count(dev, client):
    counted = client.deliver("repo", {}, type="tag.asked")
    terminal = Terminal(["events", "replay", "--type", "tag.asked"], dev.settings)
    try:
        terminal.expect("This will replay 1 event (--type tag.asked). Go ahead?")
        late = client.deliver("repo", {}, type="tag.asked")
        terminal.type("y")
        assert terminal.exit_code() == 0
    finally:
        terminal.close()
    assert [len(client.events.get(sent.event_id).execution_ids) for sent in (counted, late)] == [2, 1]


def test_deployments_show_their_event_types_and_schedule(dev, client):
    tick = client.deployments.get("yearly").next_tick_at.astimezone()

    _, pushes, _, yearly = rows(dev.run("deployments", "list"))

    assert pushes.startswith("pushes on repo push, tag.* - - ")
    assert yearly.startswith(f"yearly on yearly all 0 0 1 1 * (Asia/Tokyo) {tick:%Y-%m-%d %H:%M:%S}")


@pytest.mark.parametrize(
    ("command", "token", "message"),
    [
        (["deliver", "repo", "--data", "{}"], "", "this needs a token; set HEADRACE_TOKEN"),
        (["executions", "list"], "not-a-token-of-theirs", "the token is not known; set HEADRACE_TOKEN"),
        (["sources", "put", "denied"], READER, "needs the role operate, which the token viewer lacks"),
    ],
)
def test_a_missing_or_wrong_token_gets_one_line(dev, command, token, message):
    assert message in refusal(dev.run(*command, token=token))
