"""Python steps around one that runs elsewhere: the workers in examples/go and examples/typescript offer it."""

from headrace import Context, Retry, Workflow

labels = Workflow("labels")


@labels.step
async def write(ctx: Context) -> str:
    return f"To: {ctx.event.json()['name']}"


labels.external("checksum", retry=Retry(attempts=3))


@labels.step
async def stamp(ctx: Context) -> str:
    return f"{ctx.outputs['write']} [{ctx.outputs['checksum'][:8]}]"
