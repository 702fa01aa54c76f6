"""Workflows that succeed, fail, log and trace."""

import asyncio
import logging

from opentelemetry import trace

from headrace import Client, Retry, TerminalError, Workflow

logger, tracer = logging.getLogger(__name__), trace.get_tracer(__name__)
family, leaf, onward, slow, quiet = map(Workflow, ("family", "leaf", "onward", "slow", "quiet"))


def span_ids():
    context = trace.get_current_span().get_span_context()
    return [f"{context.trace_id:032x}", f"{context.span_id:016x}"]


@family.step
async def first(ctx):
    with tracer.start_as_current_span("inner"):
        pass
    logger.info("hello\n%s", "\x1b[31m", extra={"order": 7, "event": "not the message"})
    return span_ids()


@family.step
def second(ctx):
    logging.warning("call %s, or use %s", ctx.resume_url, ctx.cancel_url.rpartition("/")[2])
    return span_ids()


family.child("leaf", input="first")


@family.step
async def last(ctx):
    if ctx.event.json() == "fail":
        raise TerminalError(f"could not send {ctx.resume_url}")


@family.undo("first")
async def undo_first(ctx):
    pass


@leaf.step
async def grow(ctx):
    return span_ids()


@onward.step
async def pass_on(ctx):
    async with Client() as client:
        return await client.run("leaf", {})


@slow.step(timeout="1ms", on_timeout="alert", retry=Retry(attempts=2, delay="1ms"))
async def dawdle(ctx):
    await asyncio.sleep(ctx.event.json())


@quiet.step
async def rest(ctx):
    pass
