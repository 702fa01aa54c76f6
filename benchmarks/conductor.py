"""`make bench-conductor`: three SIMPLE tasks in sequence, and timeouts, through the REST API on PostgreSQL."""

import asyncio
import os
import signal
import statistics
import subprocess
import sys
import time
from contextlib import asynccontextmanager

import aiohttp

from benchmarks import on_headrace, suite
from benchmarks.suite import Figure

TYPES = ("first", "second", "third")
IN_FLIGHT = 256


def definition(name, types):
    inputs = ["${workflow.input.n}", *(f"${{{ref}.output.n}}" for ref in types)]
    tasks = [
        {"name": ref, "taskReferenceName": ref, "inputParameters": {"n": n}}
        for ref, n in zip(types, inputs, strict=False)
    ]
    return {"name": name, "tasks": tasks, "outputParameters": {"n": inputs[-1]}}


@asynccontextmanager
async def gateway():
    async with (
        on_headrace.running() as services,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session,
    ):
        services.api = f"http://127.0.0.1:{services.start('serve', 'conductor').ready().http_port}/api"

        async def call(method, path, body=None, **query):
            async with session.request(
                method, services.api + path, json=body, params=query, raise_for_status=True
            ) as answer:
                return await (answer.json() if answer.content_type == "application/json" else answer.text())

        await call("PUT", "/metadata/workflow", [definition("three", TYPES)])
        yield services, call


async def finished(services):
    return await services.client.executions.count(deployment="three.v1", status="SUCCEEDED")


async def rates(bench, services, call):
    """Counted in the database, with a fixed number of workflows under way."""
    started, ids = 0, []

    async def keep_starting():
        nonlocal started
        while True:
            room = await finished(services) + IN_FLIGHT - started
            started += room
            ids.extend(
                await asyncio.gather(*(call("POST", "/workflow/three", {"n": 0}) for _ in range(room)))
            )
            await asyncio.sleep(0.1)

    starting, samples = asyncio.create_task(keep_starting()), []
    await asyncio.sleep(bench.seconds(3))
    cpu, first = services.cpu(), await finished(services)
    for _ in range(5):
        before, began = await finished(services), time.perf_counter()
        await asyncio.sleep(bench.seconds(4))
        samples.append((await finished(services) - before) / (time.perf_counter() - began))
    done, spent = await finished(services) - first, services.cpu()
    assert not starting.done(), starting.result()
    starting.cancel()
    assert (await call("GET", f"/workflow/{ids[0]}"))["output"] == {"n": 3}
    return samples, {name: (spent[name] - cpu[name]) / done for name in cpu}


async def lean_driver(bench):
    async with gateway() as (services, call), asyncio.TaskGroup() as group:

        async def work(task_type):
            while True:
                tasks = await call(
                    "GET", f"/tasks/poll/batch/{task_type}", count=100, timeout=100, workerid="lean"
                )
                results = [
                    {
                        "taskId": task["taskId"],
                        "status": "COMPLETED",
                        "outputData": {"n": task["inputData"]["n"] + 1},
                    }
                    for task in tasks
                ]
                await asyncio.gather(*(call("POST", "/tasks", result) for result in results))

        workers = [group.create_task(work(task_type)) for task_type in TYPES]
        samples, cpu = await rates(bench, services, call)
        for worker in workers:
            worker.cancel()
    yield Figure("Workflows a second", samples, at_least=200)
    for name, microseconds in cpu.items():
        yield Figure(f"A workflow: {name}", microseconds)


async def stock_workers(bench):
    async with gateway() as (services, call):
        env = os.environ | {"CONDUCTOR_SERVER_URL": services.api, "CONDUCTOR_LOG_LEVEL": "WARNING"}
        workers = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.conductor_app"], env=env, start_new_session=True
        )
        try:
            await asyncio.sleep(5)
            samples, _ = await rates(bench, services, call)
        finally:
            os.killpg(workers.pid, signal.SIGKILL)
            workers.wait()
    yield Figure("Workflows a second", samples)


async def one_at_a_time(bench):
    async with gateway() as (_, call):
        whole, reads = [], []
        for _ in range(bench.count(100)):
            began = time.perf_counter()
            id = await call("POST", "/workflow/three", {"n": 0})
            for task_type in TYPES:
                [task] = await call("GET", f"/tasks/poll/batch/{task_type}", timeout=5000)
                await call("POST", "/tasks", {"taskId": task["taskId"], "status": "COMPLETED"})
            assert (await call("GET", f"/workflow/{id}"))["status"] == "COMPLETED"
            whole.append((ended := time.perf_counter()) - began)
            await call("GET", f"/workflow/{id}")
            reads.append(time.perf_counter() - ended)
    yield Figure("From the start until it reads COMPLETED, median ms", statistics.median(whole) * 1000)
    yield Figure("Reading it with its tasks, median ms", statistics.median(reads) * 1000)


async def timeouts(bench):
    async with gateway() as (_, call):
        await call(
            "POST",
            "/metadata/taskdefs",
            [{"name": "slow", "timeoutSeconds": 2, "responseTimeoutSeconds": 2, "retryCount": 0}],
        )
        await call("PUT", "/metadata/workflow", [definition("timed", ["slow"])])
        ids = [await call("POST", "/workflow/timed", {}) for _ in range(bench.count(500))]
        while await call("GET", "/tasks/poll/batch/slow", count=10, timeout=1000):
            pass
        await asyncio.sleep(3)
        tasks = [(await call("GET", f"/workflow/{id}"))["tasks"][0] for id in ids]
    assert {task["status"] for task in tasks} == {"TIMED_OUT"}
    late = [task["endTime"] - task["startTime"] - 2000 for task in tasks]
    yield Figure("A timeout fires late by, at most, ms", max(late), at_most=1000)
    yield Figure("And at least", min(late), at_least=0)


if __name__ == "__main__":
    suite.main("conductor", __doc__, [lean_driver, stock_workers, one_at_a_time, timeouts])
