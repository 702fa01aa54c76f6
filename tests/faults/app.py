"""The workflows under test. They note each start in the working directory, and wait for gates there."""

import asyncio
import os
import time
from pathlib import Path

from headrace import Concurrency, Retry, Workflow

LEASE_SECONDS = 2
TIMEOUT_SECONDS = 3
RETRY = Retry(attempts=10, delay="20ms", backoff="fixed")


def note_start(ctx, step):
    with open("starts", "a") as starts:
        starts.write(f"{ctx.execution_id} {step} {ctx.attempt} {os.getpid()}\n")


async def pass_gate(ctx, step):
    """A gate stops the first attempt at one step, until a file of its name exists."""
    order = ctx.event.json()
    if "gate" in order and order.get("at", "second") == step and ctx.attempt == 1:
        while not Path(order["gate"]).exists():
            if order.get("blocking"):
                time.sleep(0.02)
            else:
                await asyncio.sleep(0.02)


def three_steps(name, lease, timeout=None, **options):
    flow = Workflow(name, **options)
    step = flow.step(retry=RETRY, heartbeat_timeout=lease, timeout=timeout)

    @step
    async def first(ctx):
        note_start(ctx, "first")
        await pass_gate(ctx, "first")
        return ctx.event.json()["n"] + 1

    @step
    async def second(ctx):
        note_start(ctx, "second")
        # This blocks the loop on purpose.
        time.sleep(ctx.event.json().get("block", 0))
        await pass_gate(ctx, "second")
        await asyncio.sleep(0.01)
        return {"n": ctx.outputs["first"] * 2, "attempt": ctx.attempt}

    @step
    def third(ctx):
        note_start(ctx, "third")
        if "gate" in ctx.event.json():
            asyncio.run(pass_gate(ctx, "third"))
        return ctx.outputs["second"]["n"] + ctx.event.json()["n"]

    return flow


brief = three_steps("brief", f"{LEASE_SECONDS}s")
# Its lease outlasts any test, so a claim that went astray is not rescued by a timeout.
steady = three_steps("steady", "10m")
limited = three_steps("limited", "10m", concurrency=Concurrency(2))
timed = three_steps("timed", "10m", timeout=f"{TIMEOUT_SECONDS}s")
patient = three_steps("patient", f"{LEASE_SECONDS}s", timeout=f"{3 * LEASE_SECONDS}s")
one_twin, other_twin = (three_steps(name, "10m", source="twins") for name in ("one_twin", "other_twin"))

crashing = Workflow("crashing")


@crashing.step(retry=Retry(attempts=3, delay="0s"), heartbeat_timeout=f"{LEASE_SECONDS}s")
async def maybe_crash(ctx):
    await asyncio.sleep(0.1)
    if ctx.event.json()["crash"]:
        os._exit(1)
    await asyncio.sleep(0.2)
