"""What callers see of a scheduler that stops under them, and how soon a worker stops."""

import asyncio
from pathlib import Path

import grpc
import pytest

from headrace import Workflow, wire
from headrace.v1.executions_pb2 import WaitExecutionRequest
from headrace.v1.executions_pb2_grpc import ExecutionServiceStub
from tests.harness.processes import Cluster
from tests.harness.stack import eventually


@pytest.fixture
def engine():
    return "sqlite"


async def test_a_wait_is_answered_with_the_status_so_far(stack):
    paused = Workflow("paused")
    paused.step(name="hold")(lambda ctx: ctx.pause("1h"))
    await stack.add_worker(paused)
    [id] = (await stack.client.deliver("paused", {})).execution_ids
    await stack.client.executions.wait(id, status="PAUSED")
    second = await stack.add_scheduler()

    async with grpc.aio.insecure_channel(second.grpc_address, wire.CHANNEL_OPTIONS) as channel:
        waiting = ExecutionServiceStub(channel).WaitExecution(WaitExecutionRequest(id=id))
        await eventually(lambda: id in stack.schedulers[-1]._waiters, "the wait to arrive")
        await second.stop()

        assert wire.STATUSES.words([(await waiting).status]) == ["PAUSED"]


async def test_a_worker_ignores_the_stop_delay(stack, tmp_path):
    with Cluster(tmp_path, address=stack.address, stop_delay="1h") as cluster:
        worker = await asyncio.to_thread(cluster.start("worker", Path(__file__).with_name("app.py")).ready)

        assert await asyncio.to_thread(worker.terminate) == 0
