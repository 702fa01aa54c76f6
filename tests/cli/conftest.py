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


nested, rows, asking, family = map(Workflow, ["nested", "rows", "asking", "family"])
nested.step(name="groups")(lambda ctx: [[1, 2], [3]])
with nested.parallel():
    with nested.for_each("groups"):
        nested.step(name="members")(lambda ctx: ctx.item)
        with nested.for_each("members"):
            nested.step(name="square")(lambda ctx: ctx.item**2)
    with nested.repeat(until="enough"):
        nested.step(name="enough")(lambda ctx: "enough" in ctx.outputs)
nested.step(name="size")(lambda ctx: "large")
with nested.switch("size") as on:
    with on.case("small", 1):
        nested.step(name="post")(lambda ctx: "posted")
    with on.default():
        nested.step(name="freight")(lambda ctx: "shipped")

rows.step(name="read")(lambda ctx: list(range(ctx.event.json())))
with rows.for_each("read", max_failures=1000):

    @rows.step
    async def store(ctx):
        if ctx.item % 100 == 7:
            raise TerminalError(f"row {ctx.item} is bad")
        return ctx.item


asking.step(name="teams")(lambda ctx: [[0], [0, 1, 2]])
with asking.for_each("teams"):
    asking.step(name="people")(lambda ctx: ctx.item)
    with asking.for_each("people"):
        asking.step(name="ask")(lambda ctx: ctx.resumed.json() if ctx.resumed else ctx.pause())

family.child("broken", retry=Retry(attempts=1))
family.on_failure(name="apologise")(lambda ctx: "sorry")

chore = Workflow("chore")
chore.step(name="sweep")(lambda ctx: ctx.delegate(ctx.restart_data, pool="shell"))
"""


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    """One `headrace dev` for all these tests. `dev.run` runs a command that is pointed at it."""
    folder = tmp_path_factory.mktemp("dev")
    (folder / "app.py").write_text(APP)
    with Cluster(folder) as cluster:
        yield cluster.start_dev("app.py")
