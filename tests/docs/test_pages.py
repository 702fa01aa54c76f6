"""Runs the examples of every page. A new page joins by existing.

`python` blocks run in order, in one namespace, against real services. After each block, the workflows
that it defined get a worker, so later blocks can call them and assert on the results.

`console` blocks make one shell session, in a folder that holds `examples` and each python block that begins
with a comment naming a file. `headrace dev` is left running, on ports that replace the default ones. A
command must succeed and print what the page shows, where `...` stands for anything. What `export` sets lasts
for the rest of the session.

If one of the named files is `test_*.py`, the page's python blocks are run by pytest instead.

Blocks in other languages, such as `sh`, are not run.
"""

import asyncio
import doctest
import os
import re
import shlex
import subprocess
import sys
from enum import EnumType, StrEnum
from pathlib import Path

import pytest

from headrace import Workflow, statuses
from headrace.providers import PROVIDERS
from headrace_runtime.settings import Settings
from tests.harness.processes import HEADRACE, Cluster, environment
from tests.harness.servers import until

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def blocks(page, language):
    """Each block's text, with the number of lines before it."""
    text = page.read_text()
    found = re.finditer(rf"^```{language}\n(.*?)^```$", text, re.M | re.S)
    return [(match[1], text.count("\n", 0, match.start(1))) for match in found]


def files(page):
    named = ((re.match(r"# (\w+\.py)\n", block), block) for block, _ in blocks(page, "python"))
    return {name[1]: block for name, block in named if name}


def has_tests(page):
    return any(name.startswith("test_") for name in files(page))


def each_page_with(language, tests=False):
    pages = [page for page in PAGES if blocks(page, language) and has_tests(page) == tests]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def commands(page):
    """Each command of the page's session, with the output shown under it."""
    for block, _ in blocks(page, "console"):
        yield from re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M)


def check_output(command, shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, flags), f"{command} printed:\n{printed}"


def export(command, monkeypatch):
    name = re.match(r"export (\w+)=", command)[1]
    value = subprocess.check_output(["bash", "-ec", f'{command}\nprintf %s "${name}"'], text=True)
    monkeypatch.setenv(name, value)


def exported_settings():
    prefix = "HEADRACE_"
    return {name.removeprefix(prefix): value for name, value in os.environ.items() if name.startswith(prefix)}


@pytest.fixture
def engine():
    return "sqlite"


@each_page_with("python")
async def test_python_blocks_run(page, stack, monkeypatch):
    monkeypatch.setenv("HEADRACE_ADDRESS", stack.address)
    namespace, served = {"__name__": "__main__"}, set()
    for block, offset in blocks(page, "python"):
        # Padded, so that a traceback gives the page's line. In a thread, since this loop runs the services.
        code = compile("\n" * offset + block, str(page), "exec")
        await asyncio.to_thread(exec, code, namespace)
        if new := {value for value in namespace.values() if isinstance(value, Workflow)} - served:
            await stack.add_worker(*new)
            served |= new


@each_page_with("console")
def test_shell_sessions_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(HEADRACE.parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for name, text in files(page).items():
        (tmp_path / name).write_text(text)
    session = list(commands(page))
    while session[0][0].startswith("export "):
        export(session.pop(0)[0], monkeypatch)
    (start, greeting), *rest = session
    assert start.startswith("headrace dev "), "a session begins by starting the server that it talks to"

    with Cluster(tmp_path, **exported_settings()) as cluster:
        dev = cluster.start(*shlex.split(start, comments=True)[1:]).ready()
        ports = {"7440": str(dev.grpc_port), "7480": str(dev.http_port)}

        def on_own_ports(text):
            return re.sub(r"(?<=:)(7440|7480)\b", lambda port: ports[port[0]], text)

        until(lambda: "Headrace is ready." in dev.log(), "the greeting")
        check_output(start, "..." + on_own_ports(greeting), dev.log())
        for command, shown in rest:
            if command.startswith("export "):
                export(command, monkeypatch)
                continue
            done = subprocess.run(
                ["bash", "-o", "pipefail", "-c", on_own_ports(command)],
                cwd=tmp_path,
                env=environment(exported_settings() | {"address": dev.address}),
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
            check_output(command, on_own_ports(shown), done.stdout)


@each_page_with("python", tests=True)
def test_pytest_examples_pass(page, tmp_path):
    assert len(files(page)) == len(blocks(page, "python")), "each block names its file"
    for name, text in files(page).items():
        (tmp_path / name).write_text(text)

    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout


def test_the_lifecycle_page_names_every_status_reason_and_action():
    page = (ROOT / "docs/lifecycle.md").read_text()
    enums = [kind for kind in vars(statuses).values() if isinstance(kind, EnumType) and kind is not StrEnum]
    words = [word.lower() if kind is statuses.Action else word for kind in enums for word in kind]

    assert {"STALLED", "DISCARDED", "unpause"} <= {*words}
    assert [word for word in words if f"`{word}`" not in page] == []


def test_every_provider_has_a_guide():
    assert {page.stem for page in ROOT.glob("docs/providers/*.md")} == PROVIDERS.keys()


def test_every_setting_is_documented():
    pages = "".join(page.read_text() for page in PAGES)

    assert [name for name in Settings.model_fields if f"`HEADRACE_{name.upper()}`" not in pages] == []
