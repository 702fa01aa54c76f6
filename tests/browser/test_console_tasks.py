"""What an operator comes to do, in a real browser."""

import re

from playwright.sync_api import expect

from tests.browser.scene import MARKUP, OPERATOR, reach


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(
        page.get_by_role("link", name=name, exact=True)
    ).click()


def verdict(page):
    return page.locator(".verdict .lead")


def shown_id(page):
    page.wait_for_url(re.compile("/executions/[0-9a-f]{32}$"))
    return page.url[-32:]


def test_find_a_failure_and_retry_it(console, dev):
    failed = reach(dev.client, "orders", {"declines": 2}, key="declined")

    console.goto(dev.url)
    concern = console.get_by_role("listitem").filter(has_text="failed at step charge")
    expect(concern).to_contain_text("ConnectionError: the payment gateway did not answer")
    concern.get_by_role("link").click()
    press(console, "declined")
    expect(verdict(console)).to_have_text("Failed at step charge.")
    expect(console.locator("#errors")).to_contain_text("Traceback")
    expect(console.locator(".step", has_text="charge")).to_contain_text("Failed")
    expect(console.get_by_role("group", name="Actions")).to_have_text(
        re.compile(r"^\s*Retry\s+Skip…\s+Restart…\s*$")
    )
    press(console, "Retry")

    expect(verdict(console)).to_have_text("Succeeded: every step is done.")
    history = dev.client.executions.get(failed.id).history
    assert [change.actor for change in history if change.cause == "retried"] == ["console (token ada)"]
    console.locator("#children tbody a").click()
    expect(console.get_by_role("heading", level=1)).to_contain_text("invoices")
    expect(console.get_by_title(failed.id)).to_be_visible()


def test_switch_off_hold_release_stop_and_discard(console, dev):
    def count(status):
        return dev.client.executions.count(deployment="emails", status=status)

    console.goto(dev.url)
    console.locator("#deployment-emails").get_by_role("link", name="Switch off").click()
    press(console, "Switch off")
    expect(verdict(console)).to_have_text("Nothing is held.")
    for number in range(5):
        dev.client.deliver("emails", {}, key=f"mail-{number}")
    expect(verdict(console)).to_have_text("5 executions are held.")

    console.get_by_role("button", name="Switch on").click()
    console.get_by_label("Rate, per second").fill("0.001")
    press(console, "Release all")
    expect(verdict(console)).to_have_text("1 of 5")
    press(console, "Stop")
    expect(console.get_by_role("heading", level=1)).to_contain_text("Stopped")
    assert count("HELD") == 4

    press(console, "Open the backlog")
    console.get_by_label("Select mail-2").check()
    press(console, "Discard…")
    press(console, "Discard 1 execution")
    expect(verdict(console)).to_have_text("1 of 1")
    press(console, "Open the backlog")
    press(console, "Release all")
    expect(verdict(console)).to_have_text("3 of 3")
    ended = {
        e.key: dev.client.executions.wait(e.id).reason
        for e in dev.client.executions.list(deployment="emails")
    }
    assert ended == {f"mail-{number}": "DISCARDED" if number == 2 else "FINISHED" for number in range(5)}


def test_sign_in_and_answer_an_approval_by_keyboard_alone(page, dev):
    paused = reach(dev.client, "orders", {"cents": 250_000}, "PAUSED", key="large")

    def enter_at(text):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate(
                "document.activeElement.labels?.[0]?.innerText ?? document.activeElement.innerText"
            ).startswith(text):
                return
        raise AssertionError(f"Tab does not reach {text}")

    page.goto(f"{dev.url}/workers")
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(OPERATOR + "\n")
    expect(page.get_by_role("heading", level=1)).to_have_text("Workers")
    page.wait_for_load_state()
    page.keyboard.type("/large\n")
    expect(verdict(page)).to_have_text("Waiting for a call to the resume or cancel URL of step approve.")
    enter_at("Resume")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Resume this execution?")
    enter_at("Answer")
    page.keyboard.type('{"limit": 12345678901234567890123}')
    enter_at("Resume")
    page.keyboard.press("Enter")

    expect(verdict(page)).to_have_text("Succeeded: every step is done.")
    assert dev.client.executions.get(paused.id).steps["approve"].output == {"limit": 12345678901234567890123}


def test_start_test_runs_from_an_event_and_from_an_edited_copy(console, dev):
    original = reach(dev.client, "echo", MARKUP)
    event = f"{dev.url}/events/{original.event_id}"

    console.goto(event)
    press(console, "Start a test run")
    same = dev.client.executions.wait(shown_id(console))
    expect(console.locator(".verdict .error")).to_have_text(f"TerminalError: {MARKUP}")
    expect(console.locator(".diagram")).to_contain_text(MARKUP)
    console.goto(event)
    press(console, "Test an edited copy…")
    console.get_by_label("Body").fill('{"n":\n 9007199254740993}')
    press(console, "Start the test run")
    edited = dev.client.executions.wait(shown_id(console))

    assert (same.is_test, same.event_id) == (True, original.event_id)
    assert (edited.is_test, edited.output) == (True, {"n": 9007199254740993})
    assert dev.client.events.get(edited.event_id).body == b'{"n":\n 9007199254740993}'
    expect(console.locator("#output")).to_contain_text("9007199254740993")


def test_a_live_update_keeps_focus_and_what_was_opened_and_says_when_it_is_stale(console, dev):
    paused = reach(dev.client, "orders", {"cents": 250_000}, "PAUSED")
    console.goto(f"{dev.url}/executions/{paused.id}")
    summary = console.locator("#output-check summary")
    summary.press("Enter")

    console.context.set_offline(True)
    expect(console.locator("#stale")).to_contain_text("Headrace is not answering")
    dev.client.executions.resume(paused.id)
    console.context.set_offline(False)

    expect(verdict(console)).to_have_text("Succeeded: every step is done.")
    expect(console.locator("#stale")).to_be_hidden()
    expect(summary).to_be_focused()
    expect(console.locator("#output-check pre")).to_be_visible()
    expect(console.get_by_role("link", name="Resume…")).to_have_count(0)


def test_filter_then_act_on_all_that_match(console, dev):
    ids = [reach(dev.client, "refunds", {}, "DELAYED").id for _ in range(3)]

    console.goto(f"{dev.url}/executions")
    console.get_by_label("Deployment").select_option("refunds")
    console.get_by_label("Created since").fill("1h")
    press(console, "Filter")
    expect(console).to_have_url(f"{dev.url}/executions?deployment=refunds&since=1h")
    press(console, "Cancel…")
    expect(console.get_by_role("heading", level=1)).to_have_text("Cancel 3 executions?")
    later = reach(dev.client, "refunds", {}, "DELAYED")
    console.get_by_label("Why").fill("sent twice")
    press(console, "Cancel 3 executions")

    expect(verdict(console)).to_have_text("3 of 3")
    assert {dev.client.executions.get(id).note for id in ids} == {"sent twice"}
    assert dev.client.executions.get(later.id).status == "DELAYED"
