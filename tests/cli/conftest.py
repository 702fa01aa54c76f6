import pytest

from tests.harness.processes import Cluster

APP = """
from headrace import Retry, TerminalError, Workflow

echo, digest, broken, stuck, listed = map(Workflow, ["echo", "digest", "broken", "stuck", "listed"])


@echo.step
def parse(ctx):
    return ctx.event.json()


@digest.step
def as_hex(ctx):
    return ctx.event.body.hex()


@broken.step
def refuse(ctx):
    raise TerminalError(ctx.event.json())


@stuck.step(retry=Retry(delay="1h"))
def fail(ctx):
    raise OSError("not yet")


@listed.step
def check(ctx):
    if not ctx.event.json():
        raise TerminalError("false")
"""


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    """One `headrace dev` for all these tests. `dev.run` runs a command that is pointed at it."""
    folder = tmp_path_factory.mktemp("dev")
    (folder / "app.py").write_text(APP)
    with Cluster(folder) as cluster:
        yield cluster.start_dev("app.py")
