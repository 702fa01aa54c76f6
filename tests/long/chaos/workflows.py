"""The workflows that the workers run. Each delivery's `script` says which way its execution goes."""

import asyncio
import json
import os
from pathlib import Path

from headrace import Concurrency, Rate, Retry, Source, TerminalError, Workflow
from tests.long.chaos import journal

LEASE_SECONDS = 3
DELAY_SECONDS = 1
SLOTS = 2
STARTS, PERIOD_SECONDS = 12, 2
ITEMS = 4
# No run of bad luck uses these up, so each execution has one right ending.
RETRY = Retry(attempts=100, delay="100ms", backoff="fixed")
OPTIONS = {"retry": RETRY, "heartbeat_timeout": f"{LEASE_SECONDS}s"}
# For the bulk of the work, which on a slow machine would otherwise lose its leases over and over.
PATIENT = {"heartbeat_timeout": "9s"}


def script_of(ctx):
    return ctx.event.json()["script"]


async def nothing(ctx):
    pass


async def a_moment(ctx):
    await asyncio.sleep(0.1)


def add(register, name, act=nothing, items=None, **options):
    """Make a step that does `act` and journals it."""

    async def step(ctx):
        with journal.running(ctx, name) as run:
            await act(ctx)
            return run if items is None else [run] * items

    register(name=name, **OPTIONS | options)(step)


plain = Workflow("plain")
add(plain.step, "first", **PATIENT)


@plain.step(**OPTIONS | PATIENT)
def in_thread(ctx):
    with journal.running(ctx, "in_thread") as run:
        return run


async def take_long(ctx):
    # A successor is still at work when the report of the attempt that it replaced comes in.
    await asyncio.sleep(1 if ctx.attempt == 1 else 4)


slow = Workflow("slow")
add(slow.step, "long", take_long)
add(slow.step, "last")


async def stumble(ctx):
    if script_of(ctx) == "raise" and ctx.attempt <= 2:
        raise ConnectionError("as scripted")
    if script_of(ctx) == "rerun" and (ctx.state or 0) < 2:
        ctx.rerun("200ms", (ctx.state or 0) + 1)
    if script_of(ctx) == "hang" and ctx.attempt == 1:
        await asyncio.Event().wait()


flaky = Workflow("flaky")
add(flaky.step, "stumble", stumble, timeout="5s")
add(flaky.step, "last")


async def delay(ctx):
    ctx.delay(f"{DELAY_SECONDS}s")


delayed = Workflow("delayed")
add(delayed.step, "first", delay)
add(delayed.step, "last")


async def ask(ctx):
    if ctx.resumed or ctx.expired:
        return
    if script_of(ctx) == "expire":
        ctx.pause("1s", on_expiry="resume")
    draft = Path(f"draft-{os.getpid()}")
    draft.write_text(json.dumps([ctx.event.json()["n"], ctx.resume_url, ctx.cancel_url]))
    draft.rename(f"links/{ctx.execution_id}")
    # Some calls come before the pause.
    await asyncio.sleep(0.1)
    ctx.pause("1d")


approval = Workflow("approval")
add(approval.step, "ask", ask)
add(approval.step, "last")

payment = Source("payment", correlate="pays", retention="1d")


async def wait_for_payment(ctx):
    if ctx.resumed is None:
        ctx.wait_for(payment, ctx.event.json()["n"])


invoice = Workflow("invoice")
add(invoice.step, "wait", wait_for_payment)

held = Workflow("held")
add(held.step, "first")

fan = Workflow("fan")
add(fan.step, "first", items=ITEMS)
with fan.parallel():
    add(fan.step, "beside", a_moment)
    with fan.for_each("first", concurrency=ITEMS - 1):
        add(fan.step, "item", a_moment)
add(fan.step, "last")

offspring = Workflow("offspring")
add(offspring.step, "first", a_moment)

parent = Workflow("parent")
parent.child("offspring", retry=RETRY)
add(parent.step, "last")


async def give_up(ctx):
    raise TerminalError("as scripted")


saga = Workflow("saga")
add(saga.step, "book")
add(saga.step, "pay")
add(saga.step, "give_up", give_up)
add(lambda **options: saga.undo("book", **options), "unbook")
add(lambda **options: saga.undo("pay", **options), "refund", a_moment)
add(saga.on_failure, "tell")

narrow_step = Workflow("narrow_step")
add(narrow_step.step, "first", a_moment, concurrency=Concurrency(SLOTS, key="group"))

narrow_flow = Workflow("narrow_flow", concurrency=Concurrency(SLOTS, key="group"))
add(narrow_flow.step, "first", a_moment)
add(narrow_flow.step, "last")

metered = Workflow("metered")
add(metered.step, "first", rate=Rate(STARTS, per=f"{PERIOD_SECONDS}s"))

steered = Workflow("steered")
add(steered.step, "first", delay)
add(steered.step, "middle", a_moment)
add(steered.step, "last")
