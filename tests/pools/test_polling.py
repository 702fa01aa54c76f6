import asyncio

import grpc
import pytest

from headrace import Workflow
from headrace.v1 import workers_pb2 as pb
from headrace_scheduler.commit import Commit
from tests.harness.hand_worker import offer, outputs_of, step
from tests.harness.stack import eventually


async def test_a_workflow_runs_on_unary_calls_alone(pools):
    version = await pools.put("flow", step("a"), step("b"), annotation=b"\0notes")
    id = await pools.start("flow", {"n": 1})

    a = await pools.take("main")
    await pools.report(a, output=b"1", keeps_inputs=True)
    b = await pools.take("main")
    await pools.report(b, output=b"2")

    assert (a.version, a.event.body, outputs_of(b)) == (version, b'{"n":1}', {"a": 1})
    assert (await pools.client.executions.get(id)).output == 2
    stored = await pools.workers.GetWorkflow(pb.GetWorkflowRequest(deployment="flow", version=version))
    assert stored.workflow.annotation == b"\0notes"
    assert await pools.poll("main", wait=0) == []


async def test_the_version_last_put_is_current_and_older_ones_still_finish(pools, connect):
    first = await pools.put("flow", step("a"), step("b"))
    worker = await connect(pools=["main"])
    id = await pools.start("flow")
    a = await worker.take()

    await pools.put("flow", step("c"))
    await worker.complete(a, keeps_inputs=True)
    await worker.complete(await worker.take(), "old")
    assert await pools.put("flow", step("a"), step("b")) == first

    assert (await pools.client.executions.get(id)).output == "old"
    deployment = await pools.client.deployments.get("flow")
    assert (deployment.version, deployment.workers) == (first, 1)


async def test_an_answer_tells_stale_tokens_from_unknown_ones(pools):
    await pools.put("flow", step("a"))
    id = await pools.start("flow")
    task = await pools.take("main")
    unknown = [f"{id}.9", f"{'0' * 32}.1"]

    beat = await pools.workers.ReportTasks(pb.ReportTasksRequest(heartbeats=[task.token, *unknown]))
    # Only a delegated task answers to its address.
    by_address = await pools.report(f"{id}.1", output=b"0")
    first, again = [await pools.report(task, output=output) for output in (b"1", b"2")]

    assert (beat.stale, beat.unknown) == ([], unknown)
    assert (by_address.stale, first.stale, again.stale) == ([f"{id}.1"], [], [task.token])
    assert (await pools.client.executions.get(id)).output == 1


async def test_a_workflow_with_a_pool_is_put_and_any_other_is_offered(pools):
    with pytest.raises(grpc.RpcError, match="needs a pool"):
        await pools.workers.PutDeployment(pb.PutDeploymentRequest(offer=offer("flow", step("a"))))


async def test_an_external_step_goes_to_the_worker_that_names_it(stack, connect):
    flow = Workflow("flow")
    flow.external("score")
    flow.step(name="double")(lambda ctx: 2 * ctx.outputs["score"])
    await stack.add_worker(flow)
    [id] = (await stack.client.deliver("flow", {})).execution_ids

    worker = await connect(pb.Offer(deployment="flow", steps=["score"]))
    await worker.complete(await worker.take(), 21, keeps_inputs=True)

    assert (await stack.client.executions.wait(id)).output == 42
    assert worker.tasks == []


async def test_a_poll_that_is_given_up_loses_no_task(pools, stack, monkeypatch):
    await pools.put("flow", step("a"))
    polling, write = asyncio.create_task(pools.poll("main")), Commit.write

    async def hang_up_first(commit, *arguments, **options):
        handouts = [handout for entry in commit.entries.values() for handout in entry.handouts]
        if handouts and polling.cancel():
            await eventually(lambda: handouts[0].stream.ended, "the scheduler to notice")
        await write(commit, *arguments, **options)

    monkeypatch.setattr(Commit, "write", hang_up_first)
    await pools.start("flow")
    await asyncio.wait([polling])

    assert polling.cancelled() and (await pools.take("main")).attempt == 1


async def test_a_stopping_scheduler_answers_its_polls(pools, stack):
    polling = asyncio.create_task(pools.poll("main"))
    await eventually(lambda: stack.schedulers[0]._agenda.dispatch.streams, "the poll to arrive")

    await stack.host.stop()

    assert await polling == []
