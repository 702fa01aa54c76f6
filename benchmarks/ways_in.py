"""The reference workload through each interface other than `Client`."""

import asyncio
import json
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import aiohttp
import grpc

from benchmarks import on_headrace, on_restate, workload
from benchmarks.suite import Figure, ratios
from headrace import SyncClient
from headrace.v1 import executions_pb2, executions_pb2_grpc, intake_pb2, intake_pb2_grpc

THREADS = 32
SENDERS = 256


async def row6_sync(bench):
    seconds = bench.seconds(3)
    async with on_headrace.running("width") as services:
        rate = await workload.rate(services.caller(), seconds)
        plain = await workload.rate(services.caller("plain"), seconds)
        yield Figure("runs/s, async steps", rate)
        yield Figure("runs/s, plain steps", plain)
        yield Figure("runs/s, plain steps to async", plain / rate, at_least=0.5)
        latency = await workload.latency(services.caller(), seconds / 3)
        plain = await workload.latency(services.caller("plain"), seconds / 3)
        yield Figure("median ms, async steps", latency)
        yield Figure("median ms, plain steps", plain)
        yield Figure("median ms, plain steps to async", plain / latency, at_most=2)

        rate = await workload.rate(services.caller(), seconds, THREADS)
        yield Figure(f"runs/s, Client, {THREADS} calling", rate)
        with SyncClient(**services.addresses) as client:
            _from_threads(client, "flow", seconds / 6)
            for source, steps in (("flow", "async"), ("plain", "plain")):
                threaded = _from_threads(client, source, seconds)
                yield Figure(f"runs/s, SyncClient, {THREADS} threads, {steps} steps", threaded)
                yield Figure(
                    f"runs/s, SyncClient with {steps} steps to Client", threaded / rate, at_least=0.5
                )


def _from_threads(client, source, seconds):
    async def run(key, payload):
        return client.run(source, payload, key=key)

    def call(_):
        # It never yields to its loop, so this is a plain blocking caller.
        return len(asyncio.run(workload.keep_calling(run, 1, seconds))[1])

    began = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as pool:
        return sum(pool.map(call, range(THREADS))) / (time.perf_counter() - began)


async def _only_delivering(deliver, output, ended, seconds):
    """Runs per second from the first delivery until the last run ended, by the engine's own record.

    `deliver` gives a handle for `output`. `ended` waits for all, and gives how many succeeded and the last time.
    """
    sent = []

    async def send(key, payload):
        sent.append((await deliver(key, payload), payload["n"] + workload.STEPS))

    (before, _), began = await ended(), time.time()
    await workload.keep_calling(send, SENDERS, seconds, lambda n: (workload.payload(n), None))
    # Waiting on the newest costs the engine less than being polled.
    for handle, expected in [*sent[-10:], *sent[:: max(1, len(sent) // 50)]]:
        assert await output(handle) == expected
    after, last_at = await ended()
    assert after - before == len(sent), f"{after - before:,} of {len(sent):,} succeeded"
    return len(sent) / (last_at - began)


async def _sending_to_restate(restate, seconds):
    async def send(key, payload):
        await restate.caller(suffix="/send")(key, payload)
        return key

    async def ended():
        while await restate.sql("SELECT id FROM sys_invocation_status WHERE status != 'completed' LIMIT 1"):
            await asyncio.sleep(0.25)
        [row] = await restate.sql(
            "SELECT count(*) AS total, max(completed_at) AS at FROM sys_invocation_status "
            "WHERE completion_result = 'success'"
        )
        return row["total"], datetime.fromisoformat(row["at"]).timestamp()

    return await _only_delivering(send, restate.output, ended, seconds)


async def row7_http_grpc(bench):
    """Senders that only deliver are set against Restate's `send`, and those that wait against its call."""
    seconds = bench.seconds(3)
    async with (
        on_restate.running(bench) as restate,
        on_headrace.running() as services,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), raise_for_status=True) as http,
        grpc.aio.insecure_channel(services.intake.address) as to_intake,
        grpc.aio.insecure_channel(services.scheduler.address) as to_scheduler,
    ):
        intake = intake_pb2_grpc.IntakeServiceStub(to_intake)
        executions = executions_pb2_grpc.ExecutionServiceStub(to_scheduler)
        url = f"http://127.0.0.1:{services.intake.http_port}/hooks/flow"

        async def post(key, payload):
            async with http.post(url, json=payload, headers={"Idempotency-Key": key}) as response:
                return (await response.json())["execution_ids"][0]

        def delivery(key, payload):
            return intake_pb2.DeliverRequest(source="flow", key=key, body=json.dumps(payload).encode())

        async def deliver(key, payload):
            return (await intake.Deliver(delivery(key, payload))).execution_ids[0]

        async def output(id):
            while not (
                reached := await executions.WaitExecution(executions_pb2.WaitExecutionRequest(id=id))
            ).output:
                assert (await services.client.executions.get(id)).status != "FAILED"
            return json.loads(reached.output)

        async def run(key, payload):
            return json.loads(
                (await intake.Run(intake_pb2.RunRequest(delivery=delivery(key, payload)))).output
            )

        async def ended():
            await services.drained("flow")
            succeeded = (
                "SELECT count(*), max(ended_at) / 1e6::float8 FROM executions WHERE status = 'SUCCEEDED'"
            )
            return services.postgres.sql(succeeded)[0]

        rates = defaultdict(list)
        for _ in range(workload.TURNS):
            for name, caller in (("Restate", restate.caller()), ("unary gRPC", run)):
                rates[name, "waiting"].append(await workload.rate(caller, seconds))
            rates["Restate", "only delivering"].append(await _sending_to_restate(restate, seconds))
            for name, way in (("HTTP", post), ("unary gRPC", deliver)):
                rates[name, "only delivering"].append(await _only_delivering(way, output, ended, seconds))
    for (name, how), taken in rates.items():
        yield Figure(f"runs/s, {name}, {how}", taken)
        if name != "Restate":
            yield Figure(f"{name}, {how}, to Restate", ratios(taken, rates["Restate", how]), at_least=1)
