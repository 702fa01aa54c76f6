from functools import reduce

import grpc

from headrace.v1 import workers_pb2 as pb
from headrace.v1.workflows_pb2 import Node
from tests.harness.hand_worker import HandWorker, offer, parallel, sequence, step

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

    for cause, report in {
        "is not the token of a task": pb.Report(token="\0", output=b"1"),
        "has no result": pb.Report(token=task.token),
    }.items():
        confused = await connect(FLOW)
        await confused.say(reports=[report])
        code, details = await confused.ending
        assert code == grpc.StatusCode.INVALID_ARGUMENT
        assert cause in details

    await sound.complete(task, "fine")
    assert (await stack.client.executions.get(task.execution_id)).output == "fine"
