import asyncio

from headrace import Concurrency, Retry, Source, Workflow
from headrace_runtime.settings import Settings
from headrace_scheduler.audit import audit

answers = Source("answers", correlate="n")
inner = Workflow("inner", concurrency=Concurrency(3))
inner.step(
    lambda ctx: 1 / (ctx.attempt - 1), name="flaky", retry=Retry(delay="1ms"), concurrency=Concurrency(2)
)
outer = Workflow("outer", concurrency=Concurrency(4))
outer.step(lambda ctx: [1, 2], name="items")
outer.undo("items", name="undo")(lambda ctx: None)
with outer.for_each("items"):
    outer.child("inner")
outer.step(
    lambda ctx: ctx.resumed or ctx.wait_for(answers, ctx.event.json()["n"]), name="hear", optional=True
)


async def test_work_in_flight_raises_no_alarm(stack):
    await stack.add_worker(inner, outer)
    await stack.client.sources.put("answers", correlate="n")

    async def one(n):
        [id] = (await stack.client.deliver("outer", {"n": n})).execution_ids
        if n % 3 == 0:
            await stack.client.executions.wait(id, ["RUNNING", "PAUSED"])
            await stack.client.executions.cancel(id)
        await stack.client.deliver("answers", {"n": n})
        await stack.client.executions.wait(id)

    traffic, sizes = asyncio.gather(*map(one, range(12))), set()
    while not traffic.done():
        findings = await audit(stack.db, Settings(), page=20)
        assert findings.problems == []
        sizes.add(findings.executions)
    await traffic

    assert len(sizes) > 1, "nothing moved between the audits"
