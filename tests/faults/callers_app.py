"""Workflows for the tests of what callers do. The arrangement of `changing` follows the worker's build."""

import asyncio
import os
import urllib.request
from hashlib import sha256

from headrace import Retry, Workflow

BUILD = os.environ.get("HEADRACE_BUILD", "first")
ARRANGEMENTS = {
    "first": ("before", "approve", "pack", "ship"),
    "reordered": ("added", "approve", "ship", "pack", "before"),
    "renamed": ("before", "approve", "pack", "send"),
}


def note(ctx, what):
    with open(ctx.execution_id, "a") as notes:
        notes.write(f"{what}\n")


def approve(ctx):
    note(ctx, "approve")
    if ctx.resumed is None:
        ctx.log(ctx.resume_url)
        ctx.log(ctx.cancel_url)
        if ctx.event.headers.get("x-early"):
            urllib.request.urlopen(ctx.resume_url, ctx.event.body, timeout=30).close()
        ctx.pause()
    return sha256(ctx.resumed.body).hexdigest()


approval = Workflow("approval")
approval.step(lambda ctx: ctx.event.body.hex(), name="before")
approval.step(approve)
approval.step(lambda ctx: {**ctx.outputs, "body": ctx.event.body.hex()}, name="after")

changing = Workflow("changing")
for name in ARRANGEMENTS[BUILD]:
    changing.step(
        approve if name == "approve" else lambda ctx, name=name: note(ctx, f"{name}@{BUILD}"), name=name
    )

digest = Workflow("digest")
digest.step(lambda ctx: sha256(ctx.event.body).hexdigest(), name="digest")

sized = Workflow("sized")
sized.step(lambda ctx: "x" * (ctx.event.json() - 2), name="text")

napping = Workflow("napping")


@napping.step
async def nap(ctx):
    await asyncio.sleep(0.02)


stubborn = Workflow("stubborn")


@stubborn.step(retry=Retry(attempts=5, delay="0s"))
async def resist(ctx):
    note(ctx, "entered")
    try:
        await asyncio.sleep(600)
    except asyncio.CancelledError:
        note(ctx, "raised")
        raise OSError("interrupted") from None


echo = Workflow("echo")


@echo.step
def parse(ctx):
    ctx.log(str(value := ctx.event.json()))
    return value


@echo.step(retry=Retry(delay="0s"))
def repeat(ctx):
    # The second attempt reads what was stored, not what the worker kept.
    if ctx.attempt == 1:
        raise OSError(str(ctx.outputs["parse"]))
    return ctx.outputs["parse"]
