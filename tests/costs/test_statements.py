"""What work costs in commits, statements and bytes."""

import asyncio
import itertools

import pytest

from headrace import Workflow
from tests.harness.stack import eventually


def reference():
    async def step(ctx):
        return ctx.event.json()

    workflow = Workflow("flow")
    for name in ("first", "second", "third"):
        workflow.step(step, name=name)
    return workflow


def commits(statements):
    return sum(statement.commits for statement in statements)


async def quiet(stack):
    await eventually(lambda: stack.schedulers[0].idle, "the scheduler to be idle")


async def test_one_run_of_three_steps(tap, stack):
    await stack.add_worker(reference())
    costs = []
    for number in range(5):
        await quiet(stack)
        start = tap.mark
        assert await stack.client.run("flow", number) == number
        costs.append(tap.between(start))

    # A poll that falls within a run adds a look for work to it.
    least = min(costs, key=len)
    assert commits(least) == 5, "one to accept it, one to hand it out, and one for each step"
    assert len(least) <= 9


async def test_a_hundred_runs_at_once_share_their_statements(tap, stack):
    await stack.add_worker(reference(), concurrency=100)
    await stack.client.run("flow", None)
    start = tap.mark

    outputs = await asyncio.gather(*(stack.client.run("flow", number) for number in range(100)))

    assert outputs == list(range(100))
    assert commits(tap.between(start)) <= 20 and len(tap.between(start)) <= 50


@pytest.mark.parametrize("block", ["repeat", "for_each"])
async def test_a_late_turn_of_a_loop_costs_what_an_early_one_does(tap, stack, block):
    turns, marks = 150, []
    workflow = Workflow("flow")
    workflow.step(lambda ctx: list(range(turns)), name="items")

    async def turn(ctx):
        marks.append(tap.mark)
        return len(marks) == turns

    with workflow.repeat(until="turn") if block == "repeat" else workflow.for_each("items", concurrency=1):
        workflow.step(turn)
    await stack.add_worker(workflow)

    await stack.client.run("flow", None)

    costs = [tap.between(start, end) for start, end in itertools.pairwise(marks)]
    for measure in (len, lambda cost: sum(statement.sent + statement.received for statement in cost)):
        early, late = (sorted(map(measure, some))[10] for some in (costs[5:25], costs[-20:]))
        # Larger numbers take a few more bytes.
        assert 0 < late <= early * 1.05


async def test_an_idle_schedulers_poll_does_not_depend_on_what_is_parked(tap, stack):
    async def park(ctx):
        return ctx.pause("1d") if ctx.event.json() == "PAUSED" else ctx.delay("1d")

    workflow = Workflow("flow")
    workflow.step(park)
    await stack.add_worker(workflow)
    client = stack.client

    async def poll_after_parking(count):
        for status in ("PAUSED", "DELAYED", "HELD"):
            if status == "HELD":
                await client.deployments.switch_off("flow")
            receipts = await asyncio.gather(*(client.deliver("flow", status) for _ in range(count)))
            await asyncio.gather(*(client.executions.wait(one.execution_ids[0], status) for one in receipts))
        await client.deployments.switch_on("flow")
        costs = []
        for _ in range(3):
            await quiet(stack)
            start = tap.mark
            await stack.schedulers[0].poll()
            await quiet(stack)
            costs.append([(one.sql, one.sent, one.received) for one in tap.between(start)])
        return min(costs, key=len)

    few = await poll_after_parking(1)

    assert few and await poll_after_parking(30) == few
