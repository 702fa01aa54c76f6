"""Every kind of page passes axe-core in both colour schemes, and fits a phone."""

import subprocess
from pathlib import Path

import pytest

from tests.browser import scene

AXE = "4.14.1"
_RUN = """async options => (await axe.run(options)).violations.flatMap(
    violation => violation.nodes.map(node => `${violation.id}: ${node.html} ${node.failureSummary}`))"""


@pytest.fixture(scope="module")
def axe():
    folder = Path(__file__).parents[2] / ".tools" / f"axe-{AXE}"
    script = folder / "node_modules/axe-core/axe.min.js"
    if not script.exists():
        install = ["npm", "install", "--silent", "--no-save", "--ignore-scripts", "--prefix", folder]
        subprocess.run([*install, f"axe-core@{AXE}"], check=True)
    return script.read_text()


@pytest.mark.timeout(400)
def test_every_page_is_accessible_and_fits_a_phone(console, dev, axe):
    paths = [
        *scene.fill(dev).values(),
        "/executions?key=none",
        "/sources/emails",
        "/deployments/emails/backlog",
    ]
    found = []
    for path in paths:
        console.set_viewport_size({"width": 1280, "height": 800})
        console.emulate_media(color_scheme="light")
        assert console.goto(dev.url + path).status < 500
        console.evaluate(axe)
        faults = console.evaluate(_RUN, {"resultTypes": ["violations"]})
        console.set_viewport_size({"width": 360, "height": 740})
        console.emulate_media(color_scheme="dark")
        faults += console.evaluate(_RUN, {"runOnly": ["color-contrast", "scrollable-region-focusable"]})
        faults += console.evaluate(
            """[document.documentElement, ...document.querySelectorAll(".card")]
            .filter(box => box.scrollWidth > box.clientWidth).map(box => `too wide: ${box.id} ${box.className}`)"""
        )
        found += [f"{path} {fault}" for fault in faults]

    assert not found, "\n".join(found)
    console.evaluate("document.querySelector('main').append(document.createElement('input'))")
    assert console.evaluate(_RUN, {"runOnly": ["label"]}), "the check cannot fail"
