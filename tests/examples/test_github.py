import hmac
import json
from urllib.parse import urlencode

import pytest

from examples.github.app import github
from headrace import Unauthenticated

SECRET = "shared with GitHub"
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
def post(headrace, monkeypatch):
    """Sends a webhook as GitHub would, and returns its execution once it has ended."""
    monkeypatch.setenv("GITHUB_SECRET", SECRET)
    headrace.register(github)

    def post(kind, body, content_type="application/json", secret=SECRET):
        headers = {
            "Content-Type": content_type,
            "X-GitHub-Event": kind,
            "X-GitHub-Delivery": "delivery-1",
            "X-Hub-Signature-256": "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex(),
        }
        [id] = headrace.post("github", body, headers).execution_ids
        return headrace.client.executions.wait(id)

    return post


@pytest.mark.parametrize(("kind", "payload", "expected"), CASES, ids=[case[0] for case in CASES])
def test_an_event_becomes_a_line_for_whoever_should_hear(post, kind, payload, expected):
    execution = post(kind, json.dumps(COMMON | payload).encode())

    assert tuple(execution.output[name] for name in ("to", "urgency", "text")) == expected
    assert execution.key == "delivery-1"


@pytest.mark.usefixtures("post")
def test_the_empty_delivery_that_dev_suggests_succeeds(headrace):
    assert headrace.client.run("github", {}) == {"to": "#activity", "urgency": "digest", "text": "unknown"}


def test_a_webhook_sent_as_a_form_gives_the_same_line(post):
    form = urlencode({"payload": json.dumps(COMMON)}).encode()

    assert post("ping", form, "application/x-www-form-urlencoded").output["text"] == "[shop/api] ping by bot"


def test_a_webhook_signed_with_another_secret_is_refused(post):
    with pytest.raises(Unauthenticated, match="signature is wrong"):
        post("ping", b"{}", secret="another")


def test_a_body_that_is_not_json_fails_at_once(post):
    execution = post("ping", b"{")

    assert "not JSON" in execution.error.message
    assert len(execution.steps["describe"].tasks) == 1
