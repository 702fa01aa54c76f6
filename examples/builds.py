"""One build at a time for each repository, in the order of the pushes. Repositories do not wait for each other.

headrace dev examples/builds.py
headrace deliver builds --data '{"repository": {"id": 1}, "after": "a1b2c3"}'
"""

import asyncio

from headrace import Concurrency, Context, Workflow

builds = Workflow("builds", concurrency=Concurrency(1, key="repository.id"), timeout="1h")


async def make(target: str, push: dict) -> str:
    """Stands for a build tool."""
    await asyncio.sleep(0.02)
    return f"{target} of {push['after']}"


@builds.step
async def checkout(ctx: Context) -> str:
    return await make("checkout", ctx.event.json())


with builds.parallel():

    @builds.step
    async def lint(ctx: Context) -> str:
        return await make("lint", ctx.event.json())

    @builds.step
    async def test(ctx: Context) -> str:
        return await make("test", ctx.event.json())


@builds.step
async def publish(ctx: Context) -> str:
    return await make("release", ctx.event.json())
