"""A signed source with one trivial step, for the intake benchmarks."""

from headrace_app import flow  # noqa: F401

from headrace import Source, Workflow

signed = Workflow("signed", source=Source("signed", provider="github"))


@signed.step
async def measure(ctx):
    return len(ctx.event.body)
