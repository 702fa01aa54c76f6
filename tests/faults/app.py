"""The workflows under test. They note each start in the working directory, and wait for gates there."""

import asyncio
import os
import time
from pathlib import Path

from headrace import Retry, Workflow

LEASE_SECONDS = 2
RETRY = Retry(attempts=10, delay="20ms", backoff="fixed")


def note_start(ctx, step):
    with open("starts", "a") as starts:
        starts.write(f"{ctx.execution_id} {step} {ctx.attempt} {os.getpid()}\n")


def three_steps(name, lease):
    flow = Workflow(name)
    step = flow.step(retry=RETRY, heartbeat_timeout=lease)

    @step
    async def first(ctx):
        note_start(ctx, "first")
        return ctx.event.json()["n"] + 1

    @step
    async def second(ctx):
        note_start(ctx, "second")
        order = ctx.event.json()
        # This blocks the loop on purpose.
        time.sleep(order.get("block", 0))
        while "gate" in order and ctx.attempt == 1 and not Path(order["gate"]).exists():
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.01)
        return {"n": ctx.outputs["first"] * 2, "attempt": ctx.attempt}

    @step
    def third(ctx):
        note_start(ctx, "third")
        return ctx.outputs["second"]["n"] + ctx.event.json()["n"]

    return flow


brief = three_steps("brief", f"{LEASE_SECONDS}s")
# Its lease outlasts any test, so a claim that went astray is not rescued by a timeout.
steady = three_steps("steady", "10m")

crashing = Workflow("crashing")


@crashing.step(retry=Retry(attempts=3, delay="0s"), heartbeat_timeout=f"{LEASE_SECONDS}s")
async def maybe_crash(ctx):
    await asyncio.sleep(0.1)
    if ctx.event.json()["crash"]:
        os._exit(1)
    await asyncio.sleep(0.2)
