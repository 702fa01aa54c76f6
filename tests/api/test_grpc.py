"""The API as a program in another language sees it: generated stubs, and gRPC's default options."""

import asyncio

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import headrace
from headrace.v1 import executions_pb2 as pb
from headrace.v1 import statuses_pb2
from headrace.v1.executions_pb2_grpc import ExecutionServiceStub
from headrace.v1.intake_pb2 import DeliverRequest, DeliverStreamRequest
from headrace.v1.intake_pb2_grpc import IntakeServiceStub

NO_PROXY = [("grpc.enable_http_proxy", 0)]


@pytest.fixture
async def channel(stack):
    async with grpc.aio.insecure_channel(stack.address, NO_PROXY) as channel:
        yield channel


def echo(ctx):
    return ctx.event.json()


async def test_unary_calls_deliver_wait_read_and_page(channel, deploy):
    await deploy(echo)
    intake, executions = IntakeServiceStub(channel), ExecutionServiceStub(channel)
    body = b"123456789012345678901234567890"

    ids = [
        (await intake.Deliver(DeliverRequest(source="flow", body=body))).execution_ids[0] for _ in range(3)
    ]
    ended = await executions.WaitExecution(pb.WaitExecutionRequest(id=ids[0]))
    output = (await executions.GetExecution(pb.GetExecutionRequest(id=ids[0]))).execution.output
    fetched = await executions.GetOutput(pb.GetOutputRequest(execution_id=ids[0], task=output.task))
    first = await executions.ListExecutions(pb.ListExecutionsRequest(page_size=2))
    last = await executions.ListExecutions(
        pb.ListExecutionsRequest(page_size=1, page_token=first.next_page_token)
    )

    assert ended.status == statuses_pb2.EXECUTION_STATUS_SUCCEEDED
    assert ended.output == output.data == fetched.data == body
    assert [execution.id for execution in (*first.executions, *last.executions)] == ids[::-1]
    assert last.next_page_token == ""


async def test_a_stream_answers_every_call_after_the_caller_has_finished_sending(channel, deploy):
    await deploy(echo)
    calls = [
        {"id": id, "request": {"source": source, "key": "k", "body": b"1"}}
        for id, source in enumerate(["flow", "unknown", "flow"])
    ]

    stream = IntakeServiceStub(channel).DeliverStream(iter([DeliverStreamRequest(calls=calls)]))
    answers = {answer.id: answer async for message in stream for answer in message.answers}

    assert answers[1].refusal.reason == "NOT_FOUND"
    assert answers[0].response.event_id == answers[2].response.event_id != ""
    assert (answers[0].response.duplicate, answers[2].response.duplicate) == (False, True)


async def test_errors_carry_a_status_code_and_error_info(channel):
    intake, executions = IntakeServiceStub(channel), ExecutionServiceStub(channel)
    missing, invalid = ("NOT_FOUND", "NOT_FOUND"), ("INVALID_ARGUMENT", "INVALID_ARGUMENT")

    for method, request, expected in [
        (intake.Deliver, DeliverRequest(source="unknown"), missing),
        (intake.Deliver, DeliverRequest(key="k" * 513), ("INVALID_ARGUMENT", "LIMIT_EXCEEDED")),
        (executions.GetExecution, pb.GetExecutionRequest(), missing),
        (executions.GetOutput, pb.GetOutputRequest(execution_id="0" * 32, task=2**32 - 1), missing),
        (executions.WaitExecution, pb.WaitExecutionRequest(id="0" * 32), missing),
        (executions.WaitExecution, pb.WaitExecutionRequest(id="0" * 32, statuses=[99]), invalid),
        (executions.ListExecutions, pb.ListExecutionsRequest(page_token="é"), invalid),
        (executions.ListExecutions, pb.ListExecutionsRequest(page_token="!!!"), invalid),
        (executions.CountExecutions, pb.CountExecutionsRequest(filter={"reasons": [0]}), invalid),
        # Milliseconds, mistaken for seconds.
        (
            executions.CountExecutions,
            pb.CountExecutionsRequest(filter={"since": {"seconds": 18 * 10**11}}),
            invalid,
        ),
    ]:
        with pytest.raises(grpc.aio.AioRpcError) as failed:
            await method(request)
        status = status_pb2.Status.FromString(failed.value.trailing_metadata()["grpc-status-details-bin"])
        info = error_details_pb2.ErrorInfo()
        assert status.details[0].Unpack(info)
        assert (failed.value.code().name, info.reason, info.domain) == (*expected, "headrace"), request


async def test_reflection_describes_each_service_and_health_says_it_is_serving(stack, channel):
    names = [
        f"headrace.v1.{name}Service" for name in ("Deployment", "Event", "Execution", "Intake", "Worker")
    ]

    def reflect():
        with grpc.insecure_channel(stack.address, NO_PROXY) as channel:
            database = ProtoReflectionDescriptorDatabase(channel)
            files = [database.FindFileContainingSymbol(name) for name in names]
            return database.get_services(), [f"{file.package}.{file.service[0].name}" for file in files]

    listed, described = await asyncio.to_thread(reflect)

    assert {*names, "grpc.health.v1.Health"} <= set(listed)
    assert described == names
    for name in ("", *names):
        request = health_pb2.HealthCheckRequest(service=name)
        async with asyncio.timeout(30):
            async for answer in health_pb2_grpc.HealthStub(channel).Watch(request):
                if answer.status == answer.SERVING:
                    break
        assert (await health_pb2_grpc.HealthStub(channel).Check(request)).status == answer.SERVING


WORDS = {
    "ExecutionStatus": """WAITING SCHEDULED HELD DRAFT RUNNING DELAYED WAITING_RERUN PAUSED SUCCEEDED FAILED
        CANCELLED STALLED""",
    "Reason": """FINISHED EXITED STEP_FAILED STEP_TIMED_OUT TIMED_OUT FORCED LOST CANCELLED_BY_STEP
        CANCELLED_BY_HOOK CANCELLED_BY_OPERATOR CANCELLED_BY_EVENT CANCELLED_BY_PARENT PAUSE_EXPIRED DISCARDED""",
    "WorkflowStatus": "RUNNING PAUSED COMPLETED FAILED TIMED_OUT TERMINATED",
    "StepStatus": "RUNNING WAITING_RERUN SUCCEEDED FAILED",
    "TaskStatus": """SCHEDULED IN_PROGRESS COMPLETED COMPLETED_WITH_ERRORS FAILED FAILED_WITH_TERMINAL_ERROR
        TIMED_OUT CANCELED SKIPPED""",
}


@pytest.mark.parametrize("enum", WORDS)
def test_the_protos_and_the_sdk_have_every_status_and_reason(enum):
    unspecified, *names = getattr(statuses_pb2, enum).keys()
    prefix = unspecified.removesuffix("UNSPECIFIED")

    assert {name.removeprefix(prefix) for name in names} == set(WORDS[enum].split())
    assert set(getattr(headrace, enum)) == set(WORDS[enum].split())
