"""Turns any GitHub webhook into a one-line notification: `headrace dev examples/github/app.py`."""

from typing import Any

from headrace import Context, Source, TerminalError, Workflow

github = Workflow("github", source=Source("github", provider="github", secret_env="GITHUB_SECRET"))

# Where a payload keeps the thing that it is about, and that thing's name. The first match wins.
SUBJECTS = [
    ("pull_request", "title"),
    ("issue", "title"),
    ("discussion", "title"),
    ("release", "tag_name"),
    ("security_advisory", "summary"),
    ("workflow_run", "name"),
    ("workflow_job", "name"),
    ("check_run", "name"),
    ("deployment", "environment"),
    ("ref",),
]
FAILURES = {"failure", "error", "timed_out"}
SETTLED = {"fixed", "resolve", "resolved", "dismiss", "dismissed", "closed_by_user", "withdrawn"}


@github.step
async def describe(ctx: Context) -> dict[str, Any]:
    """Reduce every type of event to the same few facts."""
    try:
        payload = ctx.event.json()
    except ValueError as error:
        # A retry would read the same bytes.
        raise TerminalError(str(error)) from None
    kind = ctx.event.type or "unknown"
    result = text(payload, kind, "conclusion") or text(payload, kind, "state") or text(payload, "state")
    return {
        "kind": kind,
        "action": text(payload, "action"),
        "actor": text(payload, "sender", "login"),
        "place": text(payload, "repository", "full_name") or text(payload, "organization", "login"),
        "subject": next(filter(None, (text(payload, *path) for path in SUBJECTS)), None),
        "failed": result in FAILURES,
        "asked": text(payload, "requested_reviewer", "login") or text(payload, "assignee", "login"),
    }


@github.step
async def route(ctx: Context) -> dict[str, str]:
    """Decide who should hear of it, and how soon."""
    facts = ctx.outputs["describe"]
    kind, action = facts["kind"], facts["action"]
    if kind.endswith("_alert") or kind == "security_advisory":
        return {"to": "#security", "urgency": "digest" if action in SETTLED else "now"}
    if facts["failed"]:
        return {"to": "#builds", "urgency": "now"}
    if facts["asked"] and action in ("review_requested", "assigned"):
        return {"to": f"@{facts['asked']}", "urgency": "today"}
    if kind in ("issues", "pull_request") and action in ("opened", "reopened"):
        return {"to": "#triage", "urgency": "today"}
    return {"to": "#activity", "urgency": "digest"}


@github.step
async def notify(ctx: Context) -> dict[str, str]:
    """Write the notification. To send it, call your chat service here with `ctx.idempotency_key`."""
    facts = ctx.outputs["describe"]
    parts = [
        facts["place"] and f"[{facts['place']}]",
        facts["kind"].replace("_", " "),
        "failed" if facts["failed"] else (facts["action"] or "").replace("_", " "),
        facts["subject"] and f'"{facts["subject"]}"',
        facts["actor"] and f"by {facts['actor']}",
    ]
    line = " ".join(filter(None, parts))
    # Strangers write the titles, and a title may hold line breaks.
    return ctx.outputs["route"] | {"text": " ".join(line.split())}


def text(value: Any, *path: str) -> str | None:
    """The text at a path. Most fields are missing or null in some type of event."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None
