"""IntakeService.Run, from generated stubs."""

import asyncio

import grpc
import pytest

from headrace import Client, TerminalError, Workflow
from headrace.v1 import statuses_pb2
from headrace.v1.intake_pb2 import DeliverRequest, RunRequest
from headrace.v1.intake_pb2_grpc import IntakeServiceStub
from tests.harness.hand_worker import offer, step

SECRETS = {roles: roles.replace("+", "-") * 5 for roles in ("deliver", "read", "deliver+read")}
TOKENS = ",".join(f"t{n}:{roles}:{secret}" for n, (roles, secret) in enumerate(SECRETS.items()))


@pytest.fixture
def engine():
    return "sqlite"


@pytest.fixture
async def run(stack):
    async with grpc.aio.insecure_channel(stack.address, [("grpc.enable_http_proxy", 0)]) as channel:

        async def run(body, secret=None, source="flow", **fields):
            request = RunRequest(delivery=DeliverRequest(source=source, body=body, **fields))
            metadata = secret and [("authorization", f"Bearer {secret}")]
            return await IntakeServiceStub(channel).Run(request, metadata=metadata, timeout=60)

        yield run


def echo(name="flow"):
    workflow = Workflow(name, source="flow")

    @workflow.step
    async def answer(ctx):
        if ctx.event.body == b"fail":
            raise TerminalError("as asked")
        return ctx.event.json()

    return workflow


async def refusal(call):
    with pytest.raises(grpc.aio.AioRpcError) as failed:
        await call
    return failed.value.code().name, failed.value.details()


async def test_each_caller_gets_its_own_ending_and_a_repeat_gets_the_first(stack, run):
    await stack.add_worker(echo())

    *ran, failed = await asyncio.gather(*(run(b"%d" % n, key=str(n)) for n in range(20)), run(b"fail"))
    again = await run(b"99", key="7")

    assert [one.output for one in ran] == [b"%d" % n for n in range(20)]
    assert {one.status for one in ran} == {statuses_pb2.EXECUTION_STATUS_SUCCEEDED}
    assert (failed.status, failed.output) == (statuses_pb2.EXECUTION_STATUS_FAILED, b"")
    assert again.receipt.duplicate and again.output == b"7"


async def test_a_long_run_is_answered_with_its_status_and_can_be_waited_for_again(run, connect, monkeypatch):
    monkeypatch.setattr("headrace.wire.WAIT_SECONDS", 0)
    worker = await connect(offer("flow", step("only")))

    unfinished = await run(b"1", key="k")
    await worker.complete(await worker.take(), 2)

    assert unfinished.status in (statuses_pb2.EXECUTION_STATUS_WAITING, statuses_pb2.EXECUTION_STATUS_RUNNING)
    assert (await run(b"1", key="k")).output == b"2"


async def test_it_needs_exactly_one_execution(stack, run):
    await stack.add_worker(echo("one"), echo("two"))

    code, details = await refusal(run(b"1"))

    assert code == "FAILED_PRECONDITION" and "is stored as event" in details and "2 executions" in details
    assert (await refusal(run(b"1", source="unknown")))[0] == "NOT_FOUND"


@pytest.mark.parametrize("settings", [{"tokens": TOKENS}])
async def test_it_needs_both_roles_and_stores_nothing_without_them(stack, run):
    await stack.add_worker(echo())

    for has, lacks in (("deliver", "read"), ("read", "deliver")):
        code, details = await refusal(run(b"1", SECRETS[has]))
        assert code == "PERMISSION_DENIED" and f"needs the role {lacks}" in details
    async with Client(stack.address, token=SECRETS["read"]) as client:
        assert await client.executions.count() == 0
    assert (await run(b"1", SECRETS["deliver+read"])).output == b"1"
