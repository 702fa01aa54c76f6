"""The reference workload's steps, for Headrace."""

from headrace import Workflow

flow = Workflow("flow")


@flow.step
async def first(ctx):
    return ctx.event.json()["n"] + 1


@flow.step
async def second(ctx):
    return ctx.outputs["first"] + 1


@flow.step
async def third(ctx):
    return ctx.outputs["second"] + 1
