"""Workflows whose executions fill the large database."""

from headrace_app import flow  # noqa: F401

from headrace import TerminalError, Workflow

orders, rare, approval, reminder = map(Workflow, ("orders", "rare", "approval", "reminder"))


async def charge(ctx):
    if ctx.event.json()["n"] < 0:
        raise TerminalError("declined")


orders.step(charge)
rare.step(charge, name="refund")


@approval.step
async def approve(ctx):
    ctx.pause("365d")


@reminder.step
async def wait(ctx):
    ctx.delay("365d")


@reminder.step
async def remind(ctx):
    pass
