"""The gRPC calls behind the busiest requests, and what happens between two of them."""

import asyncio
from collections import Counter

import pytest

from headrace import Workflow
from headrace.client import rpcs
from headrace.errors import Unavailable
from headrace_conductor import core, registry
from headrace_conductor.naming import POOL, SLOW_POOL
from tests.conductor.shapes import statuses, task


@pytest.fixture
def before_call(monkeypatch):
    """Has a function awaited before each of the gateway's calls."""
    real = core.Core.call

    def before_call(hook):
        async def call(self, rpc, request, **options):
            await hook(rpc, request)
            return await real(self, rpc, request, **options)

        monkeypatch.setattr(core.Core, "call", call)

    return before_call


async def test_a_start_a_poll_and_an_update_take_one_call_each_and_a_read_three(
    rest, before_call, monkeypatch
):
    monkeypatch.setattr(registry, "_FRESH", 3600)
    first = await rest.start([task("a"), task("b")])
    await rest.finish("a")
    await rest.finish("b")
    await rest.ended(first)
    made = Counter()

    async def count(rpc, request):
        # Its own pools are polled all the time, and who has polled is noted by the clock.
        if rpc is not rpcs.PUT_DOCUMENT and not {POOL, SLOW_POOL} & {*getattr(request, "pools", ())}:
            made[rpc] += 1

    def taken():
        return {rpc: made.pop(rpc) for rpc in list(made)}

    before_call(count)
    id = await rest.call("POST", "/workflow/flow", {})
    [polled] = await rest.call("GET", "/tasks/poll/batch/a", timeout=5000)
    # The report is of the gateway's own step, which schedules the task.
    assert taken() == {rpcs.DELIVER: 1, rpcs.REPORT_TASKS: 1, rpcs.POLL_TASKS: 1}
    assert statuses(await rest.get(id)) == [("a", "IN_PROGRESS")]
    assert taken() == {rpcs.GET_EXECUTION: 1, rpcs.LIST_TASKS: 1, rpcs.GET_EVENT: 1}
    await rest.call("POST", "/tasks", {"taskId": polled["taskId"], "status": "COMPLETED"})
    assert await rest.call("GET", "/tasks/poll/batch/b", timeout=5000)
    assert taken() == {rpcs.REPORT_TASKS: 2, rpcs.POLL_TASKS: 1}


async def test_a_workflow_that_ends_during_a_read_is_shown_with_the_rows_of_its_status(
    stack, rest, before_call
):
    id = await rest.start([task("a")])
    await rest.take("a")
    pending = [id]

    async def cancel(rpc, _):
        if rpc is rpcs.LIST_TASKS and pending:
            await stack.client.executions.cancel(pending.pop())

    before_call(cancel)
    workflow = await rest.get(id)
    assert (workflow["status"], statuses(workflow)) == ("TERMINATED", [("a", "CANCELED")])


async def test_of_simultaneous_creates_one_is_stored_and_it_is_the_one_that_runs(rest, before_call):
    refs = ["a", "b", "c"]
    all_there = asyncio.Barrier(len(refs))

    async def line_up(rpc, request):
        if rpc is rpcs.PUT_DOCUMENT and request.name.startswith("conductor/workflows/"):
            await all_there.wait()

    def create(ref):
        return rest.call("POST", "/metadata/workflow", {"name": "flow", "tasks": [task(ref)]}, (200, 409))

    before_call(line_up)
    refusals = await asyncio.gather(*map(create, refs))

    [winner] = [ref for ref, refusal in zip(refs, refusals, strict=True) if not refusal]
    assert (await rest.call("GET", "/metadata/workflow/flow"))["tasks"] == [task(winner)]
    assert statuses(await rest.get(await rest.call("POST", "/workflow/flow", {}))) == [(winner, "SCHEDULED")]


async def test_a_create_that_was_cut_off_is_finished_by_its_repeat(rest, before_call):
    definition, failures = {"name": "flow", "tasks": [task("a")]}, [Unavailable("the scheduler is away")]

    async def fail(rpc, _):
        if rpc is core.PUT_DEPLOYMENT and failures:
            raise failures.pop()

    before_call(fail)
    await rest.call("POST", "/metadata/workflow", definition, 503)
    await rest.call("POST", "/metadata/workflow", definition, 409)
    assert statuses(await rest.get(await rest.call("POST", "/workflow/flow", {}))) == [("a", "SCHEDULED")]


async def test_a_create_whose_deployment_is_refused_leaves_no_definition(stack, rest):
    native = Workflow("flow.v1")
    native.step(name="a")(lambda ctx: None)
    await stack.add_worker(native)

    error = await rest.call("POST", "/metadata/workflow", {"name": "flow", "tasks": [task("a")]}, 409)

    assert "belongs to the workers" in error["message"]
    assert await rest.call("GET", "/metadata/workflow") == []
