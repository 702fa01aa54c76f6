import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from headrace import Client, DeadlineExceeded, InvalidState, Retry, SyncClient, Workflow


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


async def test_a_finished_execution_shows_its_steps_tasks_and_history(deploy, finish):
    async def first(ctx):
        return {"n": 1}

    def second(ctx):
        ctx.outputs["first"]["n"] = "changed by a reader"

    def third(ctx):
        return ctx.outputs

    await deploy(first, second, third, build="v7")

    execution = await finish(key="order-7")

    assert (execution.status, execution.reason) == ("SUCCEEDED", "FINISHED")
    assert (execution.workflow_status, execution.deployment, execution.key) == (
        "COMPLETED",
        "flow",
        "order-7",
    )
    assert (execution.error, execution.failed_step, execution.waiting_on) == (None, None, [])
    assert execution.output == {"first": {"n": 1}, "second": None}
    assert [(step.name, step.status, step.output) for step in execution.steps.values()] == [
        ("first", "SUCCEEDED", {"n": 1}),
        ("second", "SUCCEEDED", None),
        ("third", "SUCCEEDED", execution.output),
    ]
    for step in execution.steps.values():
        [task] = step.tasks
        assert (task.status, task.attempt, task.build, task.error) == ("COMPLETED", 1, "v7", None)
        assert task.scheduled_at <= task.started_at <= task.ended_at <= execution.ended_at
    statuses = [change.status for change in execution.history]
    assert (statuses[:2], statuses[-1]) == (["WAITING", "RUNNING"], "SUCCEEDED")
    assert all(change.cause and change.actor for change in execution.history)


async def test_the_context_describes_the_event_and_the_attempt(stack, deploy, finish):
    seen = []

    def first(ctx):
        seen.append(ctx)
        if ctx.attempt == 1:
            raise OSError

    async def second(ctx):
        seen.append(ctx)

    await deploy(first, second, retry=Retry(delay="0s"))

    execution = await finish({"id": 7}, key="k", headers={"X-Kind": "push"})
    await finish({"id": 7})

    event = await stack.client.events.get(execution.event_id)
    assert (event.source, event.key, event.headers) == ("flow", "k", {"x-kind": "push"})
    assert (event.json(), event.execution_ids) == ({"id": 7}, [execution.id])
    assert event.received_at == execution.created_at
    assert [(ctx.event, ctx.execution_id, ctx.attempt) for ctx in seen[:3]] == [
        (event, execution.id, attempt) for attempt in (1, 2, 1)
    ]
    keys = [ctx.idempotency_key for ctx in seen]
    assert keys[0] == keys[1]
    assert len(set(keys)) == 4


async def test_a_blocked_plain_step_is_running_and_holds_up_no_other(stack, deploy, finish):
    release = threading.Event()

    def work(ctx):
        return ctx.event.json() == "block" and release.wait(60)

    def later(ctx):
        return ctx.outputs["work"]

    await deploy(work, later)
    [id] = (await stack.client.deliver("flow", "block")).execution_ids
    try:
        running = await stack.client.executions.wait(id, "running")
        other = await finish("go")
        with pytest.raises(DeadlineExceeded, match=id):
            await stack.client.executions.wait(id, timeout="50ms")
        with pytest.raises(DeadlineExceeded):
            await stack.client.run("flow", "block", timeout="50ms")
    finally:
        release.set()

    assert (running.status, running.workflow_status, running.ended_at) == ("RUNNING", "RUNNING", None)
    assert [step.status for step in running.steps.values()] == ["RUNNING", None]
    assert [task.status for task in running.steps["work"].tasks] == ["IN_PROGRESS"]
    assert [(wait.kind, wait.step) for wait in running.waiting_on] == [("REPORT", "work")]
    assert other.status == "SUCCEEDED"
    assert (await stack.client.executions.wait(id)).output is True
    with pytest.raises(InvalidState, match="ended SUCCEEDED, so it will not become PAUSED or FAILED"):
        await stack.client.executions.wait(id, ["PAUSED", "FAILED"])


async def test_with_no_worker_an_execution_waits_and_says_for_what(stack, deploy):
    def work(ctx):
        return "done"

    await (await deploy(work)).stop()
    [id] = (await stack.client.deliver("flow", {})).execution_ids

    waiting = await stack.client.executions.wait(id, "WAITING")
    await deploy(work)

    assert (waiting.status, waiting.reason, waiting.version) == ("WAITING", None, None)
    assert [(wait.kind, wait.since) for wait in waiting.waiting_on] == [("WORKER", waiting.created_at)]
    assert (waiting.steps["work"].status, waiting.steps["work"].tasks) == (None, [])
    assert (await stack.client.executions.wait(id)).output == "done"


async def test_one_sync_client_serves_many_threads(stack, deploy):
    async def double(ctx):
        return ctx.event.json() * 2

    def run_all():
        with SyncClient(stack.address) as client, ThreadPoolExecutor(24) as threads:
            outputs = list(threads.map(lambda n: client.run("flow", n), range(120)))
            return outputs, [execution.output for execution in client.executions.list()]

    await deploy(double)

    outputs, listed = await asyncio.to_thread(run_all)

    assert outputs == sorted(listed) == list(range(0, 240, 2))


async def test_closing_a_client_fails_its_calls_without_cancelling_their_callers(stack):
    client = Client(stack.address)
    calls = [asyncio.create_task(call) for call in (client.executions.count(), client.deliver("flow", {}))]
    await asyncio.sleep(0)

    await client.close()

    assert [type(error) for error in await asyncio.gather(*calls, return_exceptions=True)] == [
        InvalidState
    ] * 2
