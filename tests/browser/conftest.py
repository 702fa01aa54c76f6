import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import scene

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """For one module at a time, since no async test can run in a thread where Playwright does."""
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH; run deploy/install-servers"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[*FLAGS, "--disable-gpu", "--no-first-run"]
        )


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    with scene.running(tmp_path_factory.mktemp("dev")) as dev:
        yield dev


@pytest.fixture
def console(page, dev):
    """A page that is signed in. It fails on a script error, a breach of the policy or a call to another host."""
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on(
        "console", lambda message: "Content Security Policy" in message.text and faults.append(message.text)
    )
    page.on("request", lambda request: request.url.startswith(dev.url) or faults.append(request.url))
    page.context.add_cookies([{"name": "headrace_token", "value": scene.OPERATOR, "url": dev.url}])
    yield page
    assert faults == []


@pytest.fixture
def operator(dev):
    return scene.Visitor(dev, scene.OPERATOR)
