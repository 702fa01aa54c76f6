"""The reference workload's steps, for Restate."""

import restate

from benchmarks.workload import STEPS

flow = restate.Workflow("Flow")


async def increment(n: int) -> int:
    return n + 1


@flow.main()
async def run(ctx: restate.WorkflowContext, payload: dict) -> int:
    n = payload["n"]
    for number in range(STEPS):
        n = await ctx.run_typed(f"step{number}", increment, n=n)
    return n


app = restate.app([flow])
