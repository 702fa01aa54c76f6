"""Whatever one worker sends, the others' work goes on."""

import asyncio

import grpc
from google.protobuf.duration_pb2 import Duration

from headrace.v1 import workers_pb2 as pb
from headrace.v1.errors_pb2 import Failure
from headrace_runtime.settings import Settings
from headrace_scheduler.audit import audit
from tests.harness.hand_worker import offer, step

FLOW, OTHER = offer("flow", step("only", attempts=1)), offer("other", step("only"))
NOBODY = "0" * 32 + ".1"


def message(**fields):
    return pb.WorkRequest(**fields).SerializeToString()


def hello(**fields):
    return message(hello=pb.Hello(**{"worker": "odd", "concurrency": 1, "offers": [OTHER]} | fields))


async def ending_of(address, *messages):
    """Sends bytes, and keeps its own side of the stream open."""
    async with grpc.aio.insecure_channel(address) as channel, asyncio.timeout(30):
        call = channel.stream_stream("/headrace.v1.WorkerService/Work")()
        for one in messages:
            await call.write(one)
            if one is not messages[-1]:
                await call.read()
        return await call.code(), await call.details()


async def test_a_message_that_breaks_the_protocol_ends_only_its_stream(stack, connect):
    sound = await connect(FLOW)
    await stack.client.deliver("flow", {})
    task = await sound.take()
    refused = [
        ("is not a WorkRequest", [b"\xff\xff\xff"]),
        ("is not a WorkRequest", [hello(), b"\x0a\x7f cut short"]),
        ("is not a WorkRequest", [hello(), b"\x12\x02\xc3\x28"]),
        ("first message may have a hello", [hello(), hello(concurrency=2)]),
        ("cannot name a worker", [hello(worker="a\0b")]),
        ("not the token of a task", [hello(held=["\0"])]),
        ("100,001 held tokens", [hello(held=[NOBODY] * 100_001)]),
        ("the hello is", [hello(offers=[offer("huge", step("x" * (9 << 20)))])]),
        ("not the token of a task", [hello(), message(heartbeats=[""])]),
        ("not the token of a task", [hello(), message(heartbeats=[task.token + "\0"])]),
        ("not the token of a task", [hello(), message(heartbeats=[task.token + "x" * (2 << 20)])]),
        ("not the token of a task", [hello(), message(logs=[pb.LogEntry(token="../etc")])]),
        ("100,001 heartbeats", [hello(), message(heartbeats=[task.token] * 100_001)]),
        ("100,001 reports", [hello(), message(reports=[pb.Report()] * 100_001)]),
        ("100,001 logs", [hello(), message(logs=[pb.LogEntry()] * 100_001)]),
    ]

    for cause, messages in refused:
        code, details = await ending_of(stack.address, *messages)
        assert code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED), (
            cause,
            details,
        )
        assert cause in details and len(details) < 500

    await sound.complete(task, "fine")
    assert (await stack.client.executions.get(task.execution_id)).output == "fine"


async def test_a_guess_at_anothers_token_changes_nothing(stack, connect):
    sound, odd = await connect(FLOW), await connect(OTHER)
    await stack.client.deliver("flow", {})
    task = await sound.take()

    for guess in (
        task.execution_id,
        f"{task.execution_id}.1",
        f"{task.execution_id}.²",
        task.token + "0",
        NOBODY,
    ):
        await odd.say(heartbeats=[guess], logs=[pb.LogEntry(token=guess, number=1, text="forged")])
        await odd.complete(pb.Task(token=guess), "forged")
    await sound.complete(task, "fine")

    assert (await stack.client.executions.get(task.execution_id)).output == "fine"
    assert await stack.client.executions.logs(task.execution_id) == []
    assert sound.revoked == []


async def test_a_result_that_cannot_be_kept_ends_only_its_own_task(stack, connect):
    """Not the stream: a worker sends again what was not acknowledged, so it could never connect again."""
    worker = await connect(FLOW, concurrency=50)
    results = [
        ("is not JSON", {"output": b"{oops"}),
        ("is not JSON", {"output": b"NaN"}),
        ("is not JSON", {"output": b'"\xff"'}),
        ("is not JSON", {"exit": b"[" * 100_000}),
        ("is not JSON", {"rerun": pb.Rerun(state=b"\0")}),
        ("HEADRACE_OUTPUT_LIMIT", {"output": b"1" * (3 << 20)}),
        ("the delay", {"output": b"1", "delay": Duration(seconds=-1)}),
        ("the delay", {"output": b"1", "delay": Duration(seconds=(1 << 63) - 1)}),
        ("the rerun", {"rerun": pb.Rerun(delay=Duration(seconds=1, nanos=-(1 << 31)))}),
        ("expires_in", {"pause": pb.Pause(expires_in=Duration(seconds=10**11))}),
        ("cannot name a source", {"pause": pb.Pause(source="\0", key="\0")}),
        ("a\0b", {"error": Failure(type="\0", message="a\0b", traceback="\0" * 100_000)}),
        ("a\0b", {"terminal_error": Failure(type="\0" * 1000, message="a\0b")}),
    ]
    for _ in range(len(results) + 2):
        await stack.client.deliver("flow", {})
    *bad, cancelled, good = [await worker.take() for _ in range(len(results) + 2)]

    reports = [pb.Report(token=task.token, **result) for task, (_, result) in zip(bad, results, strict=True)]
    await worker.say(
        logs=[pb.LogEntry(token=good.token, number=(1 << 32) - 1, level="\0", text="\0" * 100_000)],
        reports=[
            *reports,
            pb.Report(token=cancelled.token, cancel="\0"),
            pb.Report(token=good.token, output=b"1"),
        ],
    )

    for task, (cause, _) in zip(bad, results, strict=True):
        assert cause in (await stack.client.executions.wait(task.execution_id, timeout="30s")).error.message
    assert (await stack.client.executions.wait(cancelled.execution_id)).reason == "CANCELLED_BY_STEP"
    assert (await stack.client.executions.wait(good.execution_id)).output == 1
    assert not worker.ending.done()
    assert (await audit(stack.db, Settings())).problems == []
