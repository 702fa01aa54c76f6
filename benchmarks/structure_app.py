"""Workflows for the structure benchmarks."""

import time
from collections import Counter

from headrace_app import first, flow, reference, second, third
from lifecycle_app import timed  # noqa: F401

from headrace import Concurrency, Rate, Workflow

items = Workflow("items")
loop = Workflow("loop")
gated = Workflow("gated", concurrency=Concurrency(1, key="key"))
parent = Workflow("parent")
brood = Workflow("brood")
parent.child(flow)


@items.step
@brood.step
async def listed(ctx):
    return [{"n": n} for n in range(ctx.event.json())]


with items.for_each("listed"):

    @items.step
    async def increment(ctx):
        return ctx.item["n"] + 1


with brood.for_each("listed"):
    brood.child(flow)

entries = []
with loop.repeat(until="turn"):

    @loop.step
    async def turn(ctx):
        entries.append(time.perf_counter())
        return ctx.iteration == ctx.event.json()


@loop.step
async def times(ctx):
    """When each turn was entered."""
    taken, entries[:] = entries[:], []
    return taken


@gated.step
async def hold(ctx):
    """An execution keeps its slot while it is paused."""
    ctx.pause()


def limited(name, limit, key):
    """The reference workload, except that a run gives a wrong result if it finds the limit passed."""
    inside = Counter()

    async def enter(ctx):
        group = ctx.event.json().get(key)
        inside[group] += 1
        return await first(ctx) if inside[group] <= limit else -1000

    async def leave(ctx):
        inside[ctx.event.json().get(key)] -= 1
        return await third(ctx)

    steps = {"first": enter, "second": second, "third": leave}
    workflow = Workflow(name, concurrency=Concurrency(limit, key))
    for step, function in steps.items():
        workflow.step(function, name=step)
    return workflow


by_key = limited("by_key", 1, "key")
together = limited("together", 100, None)
paced = reference("paced", rate=Rate(100_000))
