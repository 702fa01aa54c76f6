"""Workflows for the lifecycle benchmarks. Steps return the time at which they were entered."""

import time

from headrace_app import flow  # noqa: F401

from headrace import Workflow

timed = Workflow("timed")
approval = Workflow("approval")


@timed.step
async def entered(ctx):
    return time.time()


@approval.step
async def approve(ctx):
    if ctx.resumed is None:
        ctx.log(ctx.resume_url)
        ctx.pause()
    return time.time()
