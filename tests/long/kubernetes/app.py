"""A step with one attempt, which notes its start, may wait for a file, and says which build ran it."""

import asyncio
import os
from pathlib import Path

from headrace import Retry, Workflow

orders = Workflow("orders")


@orders.step(retry=Retry(attempts=1))
async def fill(ctx):
    order = ctx.event.json()
    with open(order["starts"], "a") as starts:
        starts.write(f"{ctx.execution_id}\n")
    while "gate" in order and not Path(order["gate"]).exists():
        await asyncio.sleep(0.05)
    return os.environ["HEADRACE_BUILD"]
