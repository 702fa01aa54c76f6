from headrace import Workflow


async def test_steps_run_in_order_and_see_earlier_outputs(stack):
    flow = Workflow("flow")

    @flow.step
    async def double(ctx):
        return ctx.event.json()["n"] * 2

    @flow.step
    def describe(ctx):
        return {"doubled": ctx.outputs["double"]}

    await stack.add_worker(flow)

    assert await stack.client.run("flow", {"n": 21}) == {"doubled": 42}
