"""Workflows for the console to show."""

import asyncio
from collections import Counter

from headrace import Retry, Source, TerminalError, Workflow

orders, refunds, emails, invoices, reports, echo = map(
    Workflow, ("orders", "refunds", "emails", "invoices", "reports", "echo")
)
builds = Workflow("builds", source=Source("github", provider="github", secret_env="GITHUB_SECRET"))
charges = Counter()


@orders.step
async def check(ctx):
    ctx.log("checking order %s", ctx.event.json().get("id"))
    return ctx.event.json().get("cents", 0) >= 100_000


with orders.switch("check") as on:
    with on.case(True):

        @orders.step
        async def approve(ctx):
            if ctx.resumed is None:
                ctx.pause("3d")
            return ctx.resumed.json()

    with on.default():

        @orders.step
        async def accept(ctx):
            return "accepted"


with orders.parallel():

    @orders.step(retry=Retry(attempts=2, delay="50ms"))
    async def charge(ctx):
        """Fails as often as the event says, so that a retry can mend it."""
        charges[ctx.execution_id] += 1
        await asyncio.sleep(0.02)
        if charges[ctx.execution_id] <= ctx.event.json().get("declines", 0):
            raise ConnectionError("the payment gateway did not answer")
        return {"receipt": ctx.idempotency_key}

    @orders.step
    async def reserve(ctx):
        return {"warehouse": "north"}


orders.child("invoices", input="charge")


@invoices.step
async def write(ctx):
    return "written"


@refunds.step
async def pay_back(ctx):
    ctx.delay("2h")


@refunds.step
async def confirm(ctx):
    pass


@emails.step
@builds.step
async def send(ctx):
    return "sent"


@reports.step
async def regions(ctx):
    return list(range(ctx.event.json()))


with reports.for_each("regions"):

    @reports.step
    async def total(ctx):
        if ctx.item == 1:
            if ctx.resumed is None:
                ctx.pause()
            return ctx.resumed.json()
        return ctx.item


@echo.step
async def repeat(ctx):
    return ctx.event.json()


with echo.switch("repeat") as on:
    with on.case("<img src=x onerror=alert(1)>"):

        @echo.step
        async def complain(ctx):
            ctx.log("%s", ctx.outputs["repeat"])
            raise TerminalError(ctx.outputs["repeat"])

    with on.default():

        @echo.step
        async def finish(ctx):
            return ctx.outputs["repeat"]
