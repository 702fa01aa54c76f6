import asyncio

import pytest

from headrace import Concurrency, InvalidArgument, Rate, Workflow
from headrace_lifecycle.tickets import Admit
from headrace_scheduler import signalling
from tests.flow.lines import Starts, limited
from tests.harness.stack import eventually
from tests.steps.driving import Run, flow

PRIORITIES = {"low": -100, "first": 0, "high": 5, "second": 0, "top": 100}
IN_ORDER = ["top", "high", "first", "second", "low"]


async def test_a_queue_goes_by_priority_and_then_by_age_and_children_inherit_it(stack):
    order, parent = [], Workflow("parent")
    parent.child("flow")
    workflow = limited(lambda ctx: order.append(ctx.event.json()))
    await (await stack.add_worker(workflow)).stop()
    await stack.add_worker(parent)

    for source in ("flow", "parent"):
        for name, priority in PRIORITIES.items():
            [id] = (await stack.client.deliver(source, name, priority=priority)).execution_ids
            await stack.client.executions.wait(id, "RUNNING" if source == "parent" else "WAITING")
        worker = await stack.add_worker(workflow, concurrency=1)
        await eventually(lambda: len(order) == 5, "all five")
        await worker.stop()

        assert order == IN_ORDER
        order.clear()


@pytest.mark.parametrize("where", ["workflow", "step"])
def test_the_line_at_a_limit_goes_by_priority_too(clocked, where):
    starts, rate = Starts(clocked), {"rate": Rate(1, per="1m")}
    Run(clocked, limited(starts.step, **rate) if where == "workflow" else limited(starts.step, rate))
    for name, priority in PRIORITIES.items():
        Run(clocked, "flow", name, priority=priority)

    clocked.advance("5m")

    assert [name for name, _ in starts[1:]] == IN_ORDER


@pytest.mark.parametrize("priority", [101, -101, 1.5, "high"])
async def test_a_priority_out_of_range_is_refused(stack, priority):
    with pytest.raises(InvalidArgument, match="from -100 to 100"):
        await stack.client.deliver("flow", None, priority=priority)


class Backlog:
    """Work that would take far longer than anything that is served fairly beside it."""

    def __init__(self):
        self.done = 0

    async def work(self, ctx):
        if ctx.event.json() != {"key": "other"}:
            await asyncio.sleep(0.005)
            self.done += 1
        return self.done

    async def is_passed(self, client, source, size):
        await eventually(lambda: self.done, "the backlog to move")
        return await client.run(source, {"key": "other"}, timeout="60s") < size / 2


async def test_one_deployments_backlog_does_not_starve_another_even_with_a_higher_priority(stack):
    backlog = Backlog()
    workflows = flow(backlog.work), flow(backlog.work, name="other")
    await (await stack.add_worker(*workflows)).stop()
    await asyncio.gather(*(stack.client.deliver("flow", None, priority=100) for _ in range(1000)))

    await stack.add_worker(*workflows, concurrency=2)

    assert await backlog.is_passed(stack.client, "other", 1000)


@pytest.mark.parametrize("where", ["workflow", "step"])
async def test_one_keys_backlog_does_not_starve_another(stack, where):
    backlog, limit = Backlog(), {"concurrency": Concurrency(2, key="key")}
    workflow = limited(backlog.work, **limit) if where == "workflow" else limited(backlog.work, limit)
    await (await stack.add_worker(workflow)).stop()
    await asyncio.gather(*(stack.client.deliver("flow", {"key": "busy"}) for _ in range(1000)))

    await stack.add_worker(workflow, concurrency=2)

    assert await backlog.is_passed(stack.client, "flow", 500)


def looping(backlog):
    workflow = limited(lambda ctx: [0] if ctx.event.json() else [0] * 5000)
    with workflow.for_each("work", concurrency=1000):
        workflow.step(backlog.work, name="each")
    workflow.step(lambda ctx: backlog.done, name="count")
    return workflow


async def test_a_huge_for_each_does_not_starve_a_small_one_of_the_same_workflow(stack):
    backlog = Backlog()
    await stack.add_worker(looping(backlog), concurrency=2)
    await stack.client.deliver("flow", None)

    assert await backlog.is_passed(stack.client, "flow", 1000)


def test_an_execution_with_many_signals_does_not_keep_a_later_one_from_its_own(clocked, monkeypatch):
    monkeypatch.setattr(signalling, "_PER_COMMIT", 5)
    admitted, apply = [], Admit.apply
    wide, later = limited(lambda ctx: [0] * 100), Workflow("later", rate=Rate(1, per="1m"))
    with wide.for_each("work"):
        wide.step(lambda ctx: None, name="each", rate=Rate(50, per="1m"))
    later.step(lambda ctx: None, name="only")
    for workflow in (wide, later, "later"):
        Run(clocked, workflow)
    clocked.stop_workers()

    def noting(command, decision):
        admitted.append(decision.workflow.names[-1])
        apply(command, decision)

    monkeypatch.setattr(Admit, "apply", noting)
    clocked.advance("1m")

    assert len(admitted) == 51 and admitted.index("only") <= 5
