"""The reference workload's steps, for Headrace."""

from headrace import Workflow


async def first(ctx):
    return ctx.event.json()["n"] + 1


async def second(ctx):
    return ctx.outputs["first"] + 1


async def third(ctx):
    return ctx.outputs["second"] + 1


def reference(name, steps=(first, second, third), **options):
    workflow = Workflow(name, **options)
    for step in steps:
        workflow.step(step)
    return workflow


flow = reference("flow")
