"""`make bench-interfaces`: one call at a time through each interface, with small and large bodies."""

import inspect
import json
import os
import statistics
import time

import grpc

from benchmarks import on_headrace, suite
from benchmarks.suite import Figure
from headrace import SyncClient
from headrace.v1 import actions_pb2, executions_pb2, executions_pb2_grpc, intake_pb2, intake_pb2_grpc

BODIES = {"300 B": 300, "200 KiB": 200 << 10, "20 MiB": 20 << 20}
CANCEL = actions_pb2.Action(kind=actions_pb2.ACTION_KIND_CANCEL)


async def median_ms(call, arguments):
    """Returns the results too."""
    times, results = [], []
    for argument in arguments:
        began = time.perf_counter()
        result = call(argument)
        results.append(await result if inspect.isawaitable(result) else result)
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times), results


def interfaces(services):
    """For each: how often to repeat, then deliver (giving an id), get and cancel."""
    sync, aio = SyncClient(**services.addresses), services.client
    intake = intake_pb2_grpc.IntakeServiceStub(grpc.insecure_channel(services.intake.address))
    executions = executions_pb2_grpc.ExecutionServiceStub(grpc.insecure_channel(services.scheduler.address))

    async def deliver(body):
        return (await aio.deliver("timed", body)).execution_ids[0]

    def command(*arguments, **options):
        done = services.run(*arguments, "--json", **options)
        done.check_returncode()
        return json.loads(done.stdout)

    yield ("Client", 200, deliver, aio.executions.get, aio.executions.cancel)
    yield (
        "SyncClient",
        200,
        lambda body: sync.deliver("timed", body).execution_ids[0],
        sync.executions.get,
        sync.executions.cancel,
    )
    yield (
        "Plain gRPC",
        200,
        lambda body: intake.Deliver(intake_pb2.DeliverRequest(source="timed", body=body)).execution_ids[0],
        lambda id: executions.GetExecution(executions_pb2.GetExecutionRequest(id=id)),
        lambda id: executions.ApplyAction(executions_pb2.ApplyActionRequest(id=id, action=CANCEL)),
    )
    yield (
        "HTTP",
        200,
        lambda body: json.loads(services.intake.http("POST", "/hooks/timed", body)[2])["execution_ids"][0],
    )
    yield (
        "Command line",
        5,
        lambda body: command("deliver", "timed", "--data", "@-", input=body.decode())["execution_ids"][0],
        lambda id: command("executions", "get", id),
        lambda id: command("executions", "cancel", id),
    )
    sync.close()


async def single_calls(bench):
    async with on_headrace.running("lifecycle") as services:
        # Held, so that no step runs beside the calls and each execution can be cancelled.
        await services.client.deployments.switch_off("timed")
        for name, repeats, deliver, *by_id in interfaces(services):
            ids = {}
            for label, size in BODIES.items():
                count = bench.count(repeats if size < 1 << 20 else 5)
                bodies = (os.urandom(size // 2).hex().encode() for _ in range(count))
                ms, ids[label] = await median_ms(deliver, bodies)
                yield Figure(f"{name}, deliver {label}, ms", ms)
            for verb, call in zip(("get", "cancel"), by_id, strict=False):
                yield Figure(f"{name}, {verb}, ms", (await median_ms(call, ids["300 B"]))[0])
            status, small = "CANCELLED" if by_id else "HELD", ids["300 B"]
            assert await services.client.executions.count(ids=small, status=status) == len(small)
        for process in services.processes:
            yield Figure(f"{process.name} peak MiB", process.peak_mib())


if __name__ == "__main__":
    suite.main("interfaces", __doc__, (single_calls,))
