import pytest

from headrace import Source, TerminalError, Workflow


@pytest.fixture
def flow():
    """Makes a workflow whose second step does what the event's "then" says."""

    def flow(name="flow", source=None, retention=None):
        workflow = Workflow(name, source=Source(source or name, retention=retention))

        @workflow.step
        async def first(ctx):
            ctx.log.info("begun")
            return ctx.event.json()

        @workflow.step
        async def second(ctx):
            then = ctx.event.json().get("then")
            if then == "fail":
                raise TerminalError("as asked")
            if then == "pause" and ctx.resumed is None:
                ctx.pause("3650d")
            return [ctx.event.json(), ctx.outputs["first"]]

        return workflow

    return flow
