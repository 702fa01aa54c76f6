from functools import reduce

import grpc

from headrace.v1 import workers_pb2 as pb
from headrace.v1.workflows_pb2 import Node
from tests.harness.hand_worker import HandWorker, offer, parallel, sequence, step
from tests.harness.stack import eventually

FLOW = offer("flow", step("only"))


def hello(*offers, **fields):
    return {"hello": pb.Hello(**{"worker": "one", "concurrency": 1, "offers": offers} | fields)}


REFUSED = {
    "must have a hello": {"draining": True},
    "worker": hello(FLOW, worker=""),
    "concurrency must be at least 1": hello(FLOW, concurrency=0),
    "build label": hello(FLOW, build="two\nlines"),
    "two workflows named 'flow'": hello(FLOW, FLOW),
    "a/b": hello(offer("a/b", step("only"))),
    "no steps": hello(offer("flow")),
    "parallel() is empty": hello(offer("flow", parallel())),
    "two steps named 'twin'": hello(offer("flow", step("twin"), sequence(step("twin")))),
    "does not know": hello(offer("flow", Node())),
    "attempts is 0": hello(offer("flow", step("only", attempts=0))),
    "at least 100ms": hello(offer("flow", step("only", lease=0.01))),
    "33 deep, and the limit is 32": hello(
        offer("flow", reduce(lambda node, _: sequence(node), range(33), step("only")))
    ),
}


async def test_a_bad_hello_is_refused_with_its_cause_and_registers_nothing(stack):
    for cause, message in REFUSED.items():
        worker = HandWorker(stack.address)
        await worker.say(**message)
        code, details = await worker.ending
        await worker.close()

        assert (code, worker.welcome) == (grpc.StatusCode.INVALID_ARGUMENT, None), cause
        assert cause in details

    assert [deployment async for deployment in stack.client.deployments.list()] == []


async def test_a_welcome_means_that_the_offers_are_stored(stack, connect):
    worker = await connect(FLOW)

    deployment = await stack.client.deployments.get("flow")
    assert (deployment.source, deployment.steps, deployment.workers) == ("flow", ["only"], 1)
    assert worker.welcome.output_limit == 2 << 20


async def test_a_report_that_makes_no_sense_ends_only_its_own_stream(stack, connect):
    sound = await connect(FLOW)
    await stack.client.deliver("flow", {})
    task = await sound.take()

    confused = await connect(FLOW)
    await confused.say(reports=[pb.Report(token="\0", output=b"1")])
    code, details = await confused.ending
    assert code == grpc.StatusCode.INVALID_ARGUMENT
    assert "is not the token of a task" in details

    await sound.complete(task, "fine")
    assert (await stack.client.executions.get(task.execution_id)).output == "fine"


async def test_a_report_with_no_result_fails_its_task_and_keeps_the_stream(stack, connect):
    worker = await connect(FLOW)
    await stack.client.deliver("flow", {})
    task = await worker.take()

    await worker.report(task)

    failed = await stack.client.executions.get(task.execution_id)
    assert failed.status == "FAILED" and "has no result" in failed.error.message
    assert not worker.ending.done()


async def test_a_held_task_of_no_execution_is_revoked_at_its_heartbeat(connect):
    tokens = [f"{'0' * 32}.gone.{number}" for number in range(3)]
    worker = await connect(FLOW, held=tokens, reconnecting=True)

    await worker.say(heartbeats=tokens)

    await eventually(lambda: worker.revoked == tokens, "them to be revoked")
