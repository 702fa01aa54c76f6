"""Replace this with your workflows."""

from headrace import Context, Workflow

hello = Workflow("hello")


@hello.step
async def greet(ctx: Context) -> str:
    return f"Hello, {ctx.event.json().get('name', 'world')}!"
