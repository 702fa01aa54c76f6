"""A worker made of nothing but the generated stubs, which says only what a test tells it to."""

import asyncio
import json
from datetime import timedelta

import grpc

from headrace.v1 import errors_pb2, workflows_pb2
from headrace.v1 import workers_pb2 as pb
from headrace.v1.workers_pb2_grpc import WorkerServiceStub
from tests.harness.stack import eventually


def step(name, attempts=3, lease=600, delay=0.01, **fields):
    """By default its lease outlasts any test, so that nothing is rescued by a timeout."""
    retry = workflows_pb2.RetryPolicy(attempts=attempts, delay=timedelta(seconds=delay))
    return workflows_pb2.Node(
        step=workflows_pb2.Step(name=name, retry=retry, heartbeat_timeout=timedelta(seconds=lease), **fields)
    )


def sequence(*nodes):
    return workflows_pb2.Node(sequence=workflows_pb2.Block(nodes=nodes))


def parallel(*nodes):
    return workflows_pb2.Node(parallel=workflows_pb2.Block(nodes=nodes))


def switch(on, *cases):
    return workflows_pb2.Node(switch=workflows_pb2.Switch(step=on, cases=cases))


def case(values, *nodes):
    return workflows_pb2.Case(values=[json.dumps(value).encode() for value in values], nodes=nodes)


def default(*nodes):
    return case([], *nodes)


def for_each(over, *nodes, **fields):
    return workflows_pb2.Node(for_each=workflows_pb2.ForEach(step=over, nodes=nodes, **fields))


def repeat(until, *nodes, **fields):
    return workflows_pb2.Node(repeat=workflows_pb2.Repeat(until=until, nodes=nodes, **fields))


def child(deployment, input=None, name=None, **options):
    return step(name or deployment, child=workflows_pb2.Child(deployment=deployment, input=input), **options)


def undo(of, name, **options):
    return workflows_pb2.Undo(of=of, step=step(name, **options).step)


def offer(deployment, *nodes, on_failure=None, key=None, cancel_on=(), pause_on=(), **fields):
    """`on_failure` is a `step`. Other fields, such as `undos` and `concurrency`, are the workflow's."""
    workflow = workflows_pb2.Workflow(nodes=nodes, on_failure=on_failure and on_failure.step, **fields)
    return pb.Offer(deployment=deployment, workflow=workflow, key=key, cancel_on=cancel_on, pause_on=pause_on)


def outputs_of(task):
    return {output.step: json.loads(output.data) for output in task.outputs}


class HandWorker:
    def __init__(self, address):
        self._channel = grpc.aio.insecure_channel(address)
        self.stub = WorkerServiceStub(self._channel)
        self._call = self.stub.Work()
        self.welcome = None
        self.tasks = []
        """Those that have come and that `take` has not yet returned."""
        self.acknowledged, self.revoked = [], []
        self.ending = asyncio.create_task(self._read())
        """Gives the status code and details with which the stream ended."""

    async def say(self, **fields):
        await self._call.write(pb.WorkRequest(**fields))

    async def take(self):
        await eventually(lambda: self.tasks, "a task")
        return self.tasks.pop(0)

    async def report(self, task, **result):
        """Returns once the report is acknowledged."""
        before = self.acknowledged.count(task.token)
        await self.say(reports=[pb.Report(token=task.token, **result)])
        await eventually(lambda: self.acknowledged.count(task.token) > before, "an acknowledgement")

    async def complete(self, task, output=None, **fields):
        await self.report(task, output=json.dumps(output).encode(), **fields)

    async def fail(self, task):
        await self.report(task, error=errors_pb2.Failure(type="Oops", message="it broke"))

    async def close(self):
        await self._channel.close()
        await asyncio.wait([self.ending])

    async def _read(self):
        try:
            while (message := await self._call.read()) is not grpc.aio.EOF:
                if message.HasField("welcome"):
                    self.welcome = message.welcome
                self.tasks += message.tasks
                self.acknowledged += message.acknowledged
                self.revoked += message.revoked
        except grpc.RpcError as error:
            return error.code(), error.details()
        return grpc.StatusCode.OK, ""
