import pytest

from examples.github.app import github
from headrace import ExecutionFailed

COMMON = {"repository": {"full_name": "shop/api"}, "sender": {"login": "bot"}}
CASES = [
    (
        "issues",
        {"action": "opened", "issue": {"title": "Crash\non start"}},
        ("#triage", "today", '[shop/api] issues opened "Crash on start" by bot'),
    ),
    (
        "pull_request",
        {
            "action": "review_requested",
            "pull_request": {"title": "Fix"},
            "requested_reviewer": {"login": "qa"},
        },
        ("@qa", "today", '[shop/api] pull request review requested "Fix" by bot'),
    ),
    (
        "workflow_run",
        {"action": "completed", "workflow_run": {"name": "CI", "conclusion": "failure"}},
        ("#builds", "now", '[shop/api] workflow run failed "CI" by bot'),
    ),
    (
        "workflow_run",
        {"action": "completed", "workflow_run": {"name": "CI", "conclusion": "success"}},
        ("#activity", "digest", '[shop/api] workflow run completed "CI" by bot'),
    ),
    ("status", {"state": "error"}, ("#builds", "now", "[shop/api] status failed by bot")),
    (
        "dependabot_alert",
        {"action": "created", "sender": None},
        ("#security", "now", "[shop/api] dependabot alert created"),
    ),
    (
        "dependabot_alert",
        {"action": "fixed"},
        ("#security", "digest", "[shop/api] dependabot alert fixed by bot"),
    ),
    ("push", {"ref": "refs/heads/main"}, ("#activity", "digest", '[shop/api] push "refs/heads/main" by bot')),
    (
        "team",
        {"action": "created", "repository": None, "organization": {"login": "shop"}},
        ("#activity", "digest", "[shop] team created by bot"),
    ),
]


@pytest.fixture
def engine():
    return "sqlite"


@pytest.fixture
async def client(stack):
    await stack.add_worker(github)
    return stack.client


@pytest.mark.parametrize(("kind", "payload", "expected"), CASES, ids=[case[0] for case in CASES])
async def test_an_event_becomes_a_line_for_whoever_should_hear(client, kind, payload, expected):
    output = await client.run("github", COMMON | payload, headers={"X-GitHub-Event": kind})

    assert (output["to"], output["urgency"], output["text"]) == expected


async def test_the_empty_delivery_that_dev_suggests_succeeds(client):
    assert await client.run("github", {}) == {"to": "#activity", "urgency": "digest", "text": "unknown"}


async def test_a_form_encoded_webhook_fails_at_once_and_says_what_to_change(client):
    with pytest.raises(ExecutionFailed, match="content type") as failed:
        await client.run("github", b"payload=%7B%7D", headers={"X-GitHub-Event": "ping"})

    assert len(failed.value.execution.steps["describe"].tasks) == 1
