"""Two steps: try it with `headrace dev examples/hello.py`."""

from headrace import Context, Retry, Workflow

hello = Workflow("hello")


@hello.step
async def find_name(ctx: Context) -> str:
    return ctx.event.json().get("name", "world")


@hello.step(retry=Retry(attempts=3, delay="1s"))
def greet(ctx: Context) -> str:  # a plain def runs in a thread
    return f"Hello, {ctx.outputs['find_name']}!"
