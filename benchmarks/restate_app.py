"""The reference workload and its variations, for Restate."""

import restate

from benchmarks.workload import LENGTHS, STEPS, rotated


async def increment(value: int) -> int:
    return value + 1


async def rotate(value: str) -> str:
    return rotated(value)


def chain(name, steps, step, field, kind):
    workflow = restate.Workflow(name)

    @workflow.main()
    async def run(ctx: restate.WorkflowContext, payload: dict) -> kind:
        value = payload[field]
        for number in range(steps):
            value = await ctx.run_typed(f"step{number}", step, value=value)
        return value

    return workflow


app = restate.app(
    [
        chain("flow", STEPS, increment, "n", int),
        chain("text", STEPS, rotate, "text", str),
        *(chain(f"steps_{length}", length, increment, "n", int) for length in LENGTHS),
    ]
)
