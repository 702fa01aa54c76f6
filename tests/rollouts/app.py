"""Steps that have one attempt, so that a lost task fails its run, and that note each start."""

import asyncio
import urllib.request
from pathlib import Path

from headrace import Retry, Workflow

ONCE = {"retry": Retry(attempts=1), "heartbeat_timeout": "10m"}
rolling = Workflow("rolling")


def note_start(ctx, step):
    with open("starts", "a") as starts:
        starts.write(f"{ctx.execution_id} {step}\n")


@rolling.step(**ONCE)
async def work(ctx):
    note_start(ctx, "work")
    while ctx.event.json() == "slow" and not Path("gate").exists():
        await asyncio.sleep(0.02)


@rolling.step(**ONCE)
def call_back(ctx):
    if ctx.resumed is None:
        note_start(ctx, "call_back")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(ctx.resume_url, ctx.event.body).close()
        ctx.pause("1h")
    note_start(ctx, "resumed")
    return ctx.resumed.json()
