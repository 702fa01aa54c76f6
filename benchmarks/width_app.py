"""Variations on the reference workload, for Headrace."""

import asyncio
import time

from headrace_app import flow  # noqa: F401
from workload import LENGTHS, STEPS, rotated

from headrace import Workflow


def chain(name, steps, change, field, plain=False):
    workflow = Workflow(name)
    for number in range(steps):

        def in_thread(ctx, earlier=f"step{number - 1}" if number else None):
            return change(ctx.outputs[earlier] if earlier else ctx.event.json()[field])

        async def on_loop(ctx, step=in_thread):
            return step(ctx)

        workflow.step(in_thread if plain else on_loop, name=f"step{number}")
    return workflow


def increment(n):
    return n + 1


text = chain("text", STEPS, rotated, "text")
plain = chain("plain", STEPS, increment, "n", plain=True)
short, middling, long = (chain(f"steps_{length}", length, increment, "n") for length in LENGTHS)
sleeper = Workflow("sleeper")


@sleeper.step
async def sleep(ctx):
    began = time.time()
    await asyncio.sleep(1)
    return began, time.time()
