import json
from datetime import timedelta

import grpc
import pytest

from headrace.v1 import executions_pb2, workflows_pb2
from headrace.v1 import workers_pb2 as pb
from headrace.v1.executions_pb2_grpc import ExecutionServiceStub
from headrace.v1.workers_pb2_grpc import WorkerServiceStub
from tests.harness.hand_worker import offer, step


class Pools:
    """The unary calls, from nothing but the generated stubs."""

    def __init__(self, stack, channel):
        self.client = stack.client
        self.workers, self.executions = WorkerServiceStub(channel), ExecutionServiceStub(channel)

    async def put(self, name, *nodes, **fields):
        request = pb.PutDeploymentRequest(offer=offer(name, *nodes, pool="main", **fields))
        return (await self.workers.PutDeployment(request)).version

    async def start(self, name, body=None):
        return (await self.client.deliver(name, body or {})).execution_ids[0]

    async def poll(self, pool, wait=20, count=1):
        request = pb.PollTasksRequest(
            worker="poller 1", pools=[pool], count=count, wait=timedelta(seconds=wait)
        )
        return list((await self.workers.PollTasks(request)).tasks)

    async def take(self, pool):
        [task] = await self.poll(pool)
        return task

    async def report(self, task, **result):
        token = task if isinstance(task, str) else task.token
        return await self.workers.ReportTasks(
            pb.ReportTasksRequest(reports=[pb.Report(token=token, **result)])
        )

    async def delegate(self, input=None, options=None, **to):
        """Take a step from the main pool and hand it on. Returns the task's address."""
        task = await self.take("main")
        given = step("", **options or {}).step
        await self.report(task, delegate=pb.Delegate(input=json.dumps(input).encode(), options=given, **to))
        return f"{task.execution_id}.{task.number}"

    async def tasks(self, id):
        request = executions_pb2.ListTasksRequest(execution_id=id, details=True)
        return (await self.executions.ListTasks(request)).tasks

    async def act(self, id, kind, **fields):
        action = {"kind": f"ACTION_KIND_{kind}", **fields}
        return (
            await self.executions.ApplyAction(executions_pb2.ApplyActionRequest(id=id, action=action))
        ).execution

    @staticmethod
    def one_at_a_time():
        return {"concurrency": workflows_pb2.Concurrency(limit=1)}


@pytest.fixture
async def pools(stack):
    async with grpc.aio.insecure_channel(stack.address) as channel:
        yield Pools(stack, channel)
