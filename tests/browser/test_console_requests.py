"""The console's guards and its bad input, over plain HTTP."""

import gzip
import json
import re
from datetime import UTC, datetime, timedelta
from html import unescape
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace_console import previews
from headrace_console.service import ROUTES
from tests.browser.scene import APP, MARKUP, OPERATOR, READER, SENDER, Visitor, reach
from tests.conductor.shapes import task
from tests.harness.servers import until

UNKNOWN = "0" * 32


def each(method):
    """A path for each route that needs a role."""
    words = {
        "name": "emails",
        "id": UNKNOWN,
        "action": "cancel",
        "switch": "off",
        "task": "1",
        "part": "input",
    }
    paths = [path for verb, path, _, role in ROUTES if verb == method and role]
    return [re.sub(r"\{(\w+)[^/]*", lambda found: words[found[1]], path) for path in paths]


def test_nothing_is_shown_or_done_without_a_token(dev):
    stranger = Visitor(dev)

    answers = [*map(stranger.get, each("GET")), *map(stranger.post, each("POST"))]

    assert {(answer.status, "Give a token" in answer.text) for answer in answers} == {(401, True)}
    assert stranger.post("/sign-in", token="not-the-secret-at-all").status == 401
    assert stranger.post("/sign-in", token=SENDER).status == 403
    assert "headrace_token" not in stranger.cookies


@pytest.mark.parametrize(
    ("then", "location"),
    [("/workers?a=b", "/workers?a=b"), ("//other.test", "/"), ("/\\other.test", "/"), ("", "/")],
)
def test_signing_in_leads_back_only_into_the_console(dev, then, location):
    visitor = Visitor(dev)

    answer = visitor.post("/sign-in", token=READER, then=then)

    assert answer.headers["Location"] == location
    assert "HttpOnly" in answer.headers["Set-Cookie"]
    assert visitor.get("/").status == 200
    visitor.post("/sign-out")
    assert visitor.get("/").status == 401


def test_a_reader_is_offered_nothing_and_can_change_nothing(dev, operator):
    reader, failed = Visitor(dev, READER), reach(dev.client, "echo", MARKUP)
    offers = {"/": "Switch off", f"/executions/{failed.id}": "Retry", f"/events/{failed.event_id}": "Replay"}

    for path, offer in offers.items():
        assert offer in operator.get(path).text
        assert (answer := reader.get(path)).status == 200 and offer not in answer.text
    assert {reader.post(path).status for path in each("POST")} == {403}
    assert dev.client.deployments.get("emails").switched_on


def test_a_form_from_elsewhere_changes_nothing(dev, operator):
    for path in [*each("POST"), "/sign-in", "/sign-out"]:
        for answer in (
            operator.post(path, proof=""),
            operator.post(path, proof="guessed"),
            operator.post(path, {"Origin": "http://127.0.0.1:1"}),
            operator.post(path, {"Origin": "null"}),
            operator.post(path, {"Sec-Fetch-Site": "same-site"}),
        ):
            assert (answer.status, "did not come from" in answer.text) == (403, True), path

    assert operator.get("/deployments/emails/off").status == 200
    assert dev.client.deployments.get("emails").switched_on
    assert operator.post("/deployments/emails/on", {"Origin": dev.url}).status == 303


def test_a_foreign_host_is_refused(operator):
    for host in ("other.test", "127.0.0.1.other.test", "localhost.other.test:80", "console.test.other.test"):
        for header in ("Host", "X-Forwarded-Host"):
            answer = operator.get("/", {header: host})
            assert (answer.status, "HEADRACE_ALLOWED_HOSTS" in answer.text) == (403, True)
    for host in ("localhost:7480", "[::1]:7480", "Console.Test", "console.test:443"):
        assert operator.get("/", {"Host": host}).status == 200


def test_users_text_stays_text(dev, operator):
    key = f"\"'>{MARKUP}\u202e\0"
    headers = {"x-note": MARKUP, "content-type": "text/html"}
    failed = reach(dev.client, "echo", MARKUP, key=key, type=MARKUP, headers=headers)
    operation = dev.client.operations.start("cancel", key=key, note=MARKUP)
    execution, event = f"/executions/{failed.id}", f"/events/{failed.event_id}"

    for path in (
        *(
            "/",
            "/deployments/echo",
            "/sources",
            "/sources/echo",
            "/operations",
            f"/operations/{operation.id}",
        ),
        *(
            f"{execution}{rest}"
            for rest in ("", "/tasks", "/tasks/1", "/tasks/2", "/logs", "/actions/restart")
        ),
        event,
        *(f"/sources/echo/test?event={failed.event_id}", f"/operations/new?action=retry&key={quote(key)}"),
        *(f"/executions?{name}={quote(key)}" for name in ("key", "status", "since", quote(key))),
        *(f"/{kind}/{quote(key)}" for kind in ("executions", "events", "sources", "deployments")),
    ):
        answer = operator.get(path)
        html = answer.body.decode()
        assert answer.status < 500 and "&lt;img src=x" in html, path
        assert not re.search("<img src=x|[\u202e\0]", html), path
        assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    download = operator.get(f"{event}/body").headers
    assert (
        download["Content-Type"] == "application/octet-stream"
        and "attachment" in download["Content-Disposition"]
    )


@pytest.mark.parametrize(
    ("body", "headers", "shown"),
    [
        (
            b'{"n":123456789012345678901234567890,"f":1.10}',
            {},
            '"n": 123456789012345678901234567890, "f": 1.10',
        ),
        (bytes(range(256)) * 4, {}, "0000 00 01 02 03"),
        ("é".encode() * (25 << 19), {}, "25.0 MiB; only the start is shown"),
        (gzip.compress(b'{"a":1}', mtime=0), {"content-encoding": "gzip"}, '"a": 1'),
        (b"", {}, "Empty."),
    ],
    ids=["numbers", "binary", "25 MiB", "gzip", "empty"],
)
def test_a_body_has_a_preview_and_a_download(dev, operator, body, headers, shown):
    receipt = dev.client.deliver("emails", body, headers=headers)

    for path in (f"/events/{receipt.event_id}", f"/executions/{receipt.execution_ids[0]}"):
        page = operator.get(path)
        assert shown in page.text and len(page.body) < 100_000
    assert operator.get(f"/events/{receipt.event_id}/body").body == body


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.recursive(
        st.none() | st.integers() | st.text('a"\\{}[],: é'),
        lambda inner: st.lists(inner) | st.dictionaries(st.text('a"\\:,'), inner),
        max_leaves=10,
    )
)
def test_indenting_changes_only_white_space(value):
    assert previews.indented(json.dumps(value)) == json.dumps(value, indent=2)


def test_a_large_output_is_a_download(dev, operator):
    done = reach(dev.client, "echo", "x" * 100_000)

    link = re.search(
        r'too large to show. <a href="([^"]+)"', operator.get(f"/executions/{done.id}").body.decode()
    )

    assert json.loads(operator.get(link[1]).body) == done.output


@pytest.mark.parametrize(
    ("path", "status", "help"),
    [
        ("/executions?status=broken", 400, "use one of WAITING"),
        ("/executions?since=soon", 400, "such as 2h"),
        ("/executions?since=0001-01-01T00:00%2B14:00&key=%ff", 200, "No execution matches"),
        ("/executions?is_test=perhaps", 400, "give true or false"),
        ("/executions?stauts=FAILED", 400, "is not a filter"),
        ("/executions?page=x", 400, "start from the first page"),
        ("/operations/new?action=cancel", 400, "would apply to everything"),
        ("/operations/new?action=cancel&deployment=echo&stauts=FAILED", 400, "is not a filter"),
        ("/operations/new?action=explode&deployment=echo", 400, "is not an action"),
        ("/operations/new?action=release&status=HELD", 400, "one deployment at a time"),
        ("/?period=31d", 400, "at most 30d"),
        (f"/executions/{UNKNOWN}", 404, "are collected"),
        (f"/events/{UNKNOWN}", 404, "Events expire"),
        (f"/find?q={UNKNOWN}", 404, "Nothing has the id or key"),
        ("/deployments/none/backlog", 404, "no deployment named"),
        ("/nowhere", 404, "no page at this address"),
    ],
)
def test_a_wrong_address_gets_a_helpful_page(operator, path, status, help):
    answer = operator.get(path)

    assert (answer.status, help in answer.text) == (status, True), answer.text


def test_find_goes_by_any_id_and_by_key(dev, operator):
    done = reach(dev.client, "emails", {}, key="find me")
    operation = dev.client.operations.start("retry", ids=[done.id])

    def found(text):
        return operator.get(f"/find?q={quote(text)}").headers["Location"]

    assert found(f" {done.id.upper()} ") == found("find me") == f"/executions/{done.id}"
    assert found(done.event_id) == f"/events/{done.event_id}"
    assert found(operation.id) == f"/operations/{operation.id}"
    for _ in range(2):
        assert operator.post(f"/events/{done.event_id}/replay", request_id="once").status == 303
    assert "2 executions" in operator.get(found("find me")).text


def test_a_wrong_answer_is_given_back_and_a_right_one_reaches_its_item(dev, operator):
    paused = reach(dev.client, "reports", 3, "PAUSED")
    resume = f"/executions/{paused.id}/actions/resume"

    wrong = operator.post(resume, step="total[1]", data="{yes}")
    assert wrong.status == 400 and "is not JSON" in wrong.text and "{yes}" in wrong.text
    assert operator.post(resume, step="total[1]", data="x" * (1 << 20)).status == 400
    assert operator.post(resume, step="total[1]", data="7").status == 303

    assert dev.client.executions.wait(paused.id).output == [0, 7, 2]
    late = operator.post(resume, step="total[1]")
    assert (late.status, "SUCCEEDED" in late.text) == (409, True)


def test_an_action_on_a_filter_does_no_more_than_its_count_showed(dev, operator):
    executions, later = dev.client.executions, datetime.now(UTC) + timedelta(hours=1)

    def deliver():
        return dev.client.deliver("refunds", {}, at=later).execution_ids[0]

    def confirm(page):
        form = re.search(
            r'action="(/operations/new[^"]+)".*"counted" value="(\d+)"', page.body.decode(), re.S
        )
        return operator.post(unescape(form[1]), counted=form[2])

    first, second = deliver(), deliver()
    executions.pause(first)
    asked = operator.get("/operations/new?action=cancel&deployment=refunds&status=PAUSED&until=2999-01-01")
    executions.pause(second)
    newer = executions.pause(deliver()).id

    again = confirm(asked)
    assert "Cancel 1 execution?" in asked.text
    assert "nothing was done" in again.text and "Cancel 2 executions?" in again.text
    dev.client.operations.wait(confirm(again).headers["Location"].rpartition("/")[2])
    assert [executions.get(id).status for id in (first, second, newer)] == [
        "CANCELLED",
        "CANCELLED",
        "PAUSED",
    ]


def test_a_conductor_workflow_is_held_released_seen_and_answered(dev, operator):
    def post(path, body):
        headers = {"Authorization": f"Bearer {OPERATOR}", "Content-Type": "application/json"}
        status, _, answer = dev.http("POST", f"/api/{path}", json.dumps(body).encode(), headers)
        assert status == 200, answer
        return answer.decode()

    inputs = {"sum": "${workflow.input.sum}", "said": MARKUP}
    post("metadata/workflow", {"name": "pay", "tasks": [task("ok", "HUMAN", inputs), task("bill")]})
    operator.post("/deployments/pay.v1/off")
    page = f"/executions/{(id := post('workflow/pay', {'sum': 10**30}))}"
    assert "1 execution is held" in operator.get("/deployments/pay.v1/backlog").text
    operator.post("/deployments/pay.v1/on")
    operator.post("/operations/new?action=release&deployment=pay.v1", counted="1")
    dev.client.executions.wait(id, "PAUSED", timeout="60s")

    for path in (f"{page}/actions/resume", f"{page}/tasks/1"):
        assert f'"sum": {10**30}, "said": "{MARKUP}"' in operator.get(path).text
    assert json.loads(operator.get(f"{page}/tasks/1/input").body)["input"]["sum"] == 10**30
    assert operator.post(f"{page}/actions/resume", step="ok", data='{"by": "ada"}').status == 303

    until(lambda: "No worker serves pool task.bill pay.v1" in operator.get("/").text, "the pool to be named")
    shown = operator.get(page).text
    assert "to take step bill (none is connected)" in shown and "in pool task.bill" in shown
    assert '"by": "ada"' in operator.get(f"{page}/tasks/1").text
    assert [operator.get(f"{page}/tasks/{number}").status for number in (0, 3)] == [404, 404]


def test_a_list_turns_its_pages_and_keeps_its_filter(dev, operator):
    ids = {
        dev.client.deliver("invoices", {}, at=datetime.now(UTC) + timedelta(hours=1)).execution_ids[0]
        for _ in range(53)
    }

    first = operator.get("/executions?deployment=invoices&status=scheduled")
    second = operator.get(unescape(re.search(r'rel="next" href="([^"]+)"', first.body.decode())[1]))

    listed = re.findall(r'id="row-(\w+)"', (first.body + second.body).decode())
    assert sorted(listed) == sorted(ids)
    assert "53 executions" in second.text


def test_on_its_own_it_needs_no_database_and_outlasts_the_other_services(cluster):
    """It has no tokens of its own here, so the API alone decides."""
    tokens = f"ada:operate+deliver+work:{OPERATOR},guest:read:{READER}"
    scheduler = cluster.start("serve", "scheduler", tokens=tokens)
    intake = cluster.start("serve", "intake", tokens=tokens, public_url="https://hooks.test")
    peers = {"scheduler_address": scheduler.address, "intake_address": intake.address}
    console = cluster.start("serve", "console", database_url="", nats_url="", **peers)
    for process in (scheduler, intake, console):
        process.ready()
    assert Visitor(console).get("/").status == 401
    reader = Visitor(console, READER)
    for path, start in {
        "/": "headrace worker app.py",
        "/executions": "headrace deliver",
        "/sources": "headrace sources put",
        "/operations": "No operations yet",
        "/workers": "headrace worker app.py",
    }.items():
        assert start in reader.get(path).text

    cluster.start("worker", APP, token=OPERATOR, **peers).ready()
    assert "https://hooks.test/hooks/orders" in reader.get("/sources/orders").text
    assert reader.post("/deployments/orders/off").status == 403
    intake.kill()
    overview = reader.get("/")
    assert overview.status == 200 and "cannot reach the intake" in overview.text
    scheduler.kill()
    away = reader.get("/executions")
    assert away.status == 503 and f"Cannot reach the scheduler at {scheduler.address}" in away.text
    scheduler.start().ready()
    until(lambda: reader.get("/executions").status == 200, "the console to find the scheduler again")
