"""`make bench-interfaces`: one call at a time through each interface, with small and large bodies."""

import asyncio
import json
import os
import statistics
import time

import grpc

from benchmarks import on_headrace
from benchmarks.lifecycle import APP
from headrace import Client, SyncClient
from headrace.v1 import actions_pb2, executions_pb2, executions_pb2_grpc, intake_pb2, intake_pb2_grpc

BODIES = {"300 B": 300, "200 KiB": 200 << 10, "20 MiB": 20 << 20}
CANCEL = actions_pb2.Action(kind=actions_pb2.ACTION_KIND_CANCEL)


def median_ms(call, arguments):
    """Returns the results too."""
    times, results = [], []
    for argument in arguments:
        began = time.perf_counter()
        results.append(call(argument))
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times), results


def interfaces(cluster, runner):
    """For each: how often to repeat, then deliver (giving an id), get and cancel."""
    sync, aio = SyncClient(**cluster.addresses), Client(**cluster.addresses)
    intake = intake_pb2_grpc.IntakeServiceStub(grpc.insecure_channel(cluster.intake.address))
    executions = executions_pb2_grpc.ExecutionServiceStub(grpc.insecure_channel(cluster.scheduler.address))

    def command(*arguments, **options):
        done = cluster.run(*arguments, "--json", **options)
        done.check_returncode()
        return json.loads(done.stdout)

    yield (
        "Client",
        200,
        lambda body: runner.run(aio.deliver("timed", body)).execution_ids[0],
        lambda id: runner.run(aio.executions.get(id)),
        lambda id: runner.run(aio.executions.cancel(id)),
    )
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
        lambda body: json.loads(cluster.intake.http("POST", "/hooks/timed", body)[2])["execution_ids"][0],
    )
    yield (
        "Command line",
        5,
        lambda body: command("deliver", "timed", "--data", "@-", input=body.decode())["execution_ids"][0],
        lambda id: command("executions", "get", id),
        lambda id: command("executions", "cancel", id),
    )
    runner.run(aio.close())
    sync.close()


def main():
    with on_headrace.services(APP) as cluster, asyncio.Runner() as runner:
        # Held, so that no step runs beside the calls and each execution can be cancelled.
        cluster.run("deployments", "switch-off", "timed").check_returncode()
        print(
            f"{'median ms':14}",
            *(f"{name:>16}" for name in [*(f"deliver {size}" for size in BODIES), "get", "cancel"]),
        )
        for name, repeats, deliver, *by_id in interfaces(cluster, runner):
            delivered = [
                median_ms(
                    deliver,
                    (os.urandom(size // 2).hex().encode() for _ in range(repeats if size < 1 << 20 else 5)),
                )
                for size in BODIES.values()
            ]
            row = [ms for ms, _ in delivered] + [median_ms(call, delivered[0][1])[0] for call in by_id]
            print(f"{name:14}", *(f"{ms:16.1f}" for ms in row), flush=True)
        print("peak MiB:", *(f"{process.name} {process.peak_mib():.0f}" for process in cluster.processes))


if __name__ == "__main__":
    main()
