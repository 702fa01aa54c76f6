"""Resume and cancel URLs, in a real browser."""

import pytest
from playwright.sync_api import expect

from headrace import Workflow


class Approval:
    """An execution that is paused, with its two URLs."""

    def __init__(self, headrace):
        self._headrace, self.urls = headrace, {}
        workflow = Workflow("approval")

        @workflow.step
        def ask(ctx):
            if ctx.resumed is None:
                self.urls = {"Resume": ctx.resume_url, "Cancel": ctx.cancel_url}
                ctx.pause()
            return ctx.resumed.json()

        headrace.register(workflow)
        [self._id] = headrace.post("approval", {}).execution_ids
        assert self.settled().status == "PAUSED"

    def settled(self):
        self._headrace.settle()
        return self._headrace.client.executions.get(self._id)


@pytest.fixture
def approval(headrace):
    return Approval(headrace)


def press(page, button, heading):
    page.get_by_role("button", name=button).click()
    expect(page.get_by_role("heading")).to_have_text(heading)


@pytest.mark.parametrize(
    ("button", "heading", "ending"),
    [("Resume", "Resumed", ("FINISHED", {})), ("Cancel", "Cancelled", ("CANCELLED_BY_HOOK", None))],
)
def test_opening_a_link_does_nothing_until_its_button_is_pressed(page, approval, button, heading, ending):
    before = approval.settled()

    page.goto(approval.urls[button])
    assert approval.settled() == before
    press(page, button, heading)

    after = approval.settled()
    assert (after.reason, after.output) == ending


def test_a_spent_link_says_so_and_changes_nothing(page, approval, headrace):
    headrace.post(approval.urls["Resume"], "first")
    before = approval.settled()

    page.goto(approval.urls["Cancel"])
    press(page, "Cancel", "That did not work")

    assert "This link is not valid, or no longer is." in page.inner_text("main")
    assert approval.settled() == before
