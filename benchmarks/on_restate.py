"""The reference workload on Restate: one partition, its default fsync, and the Python SDK under Granian."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress

import aiohttp
import uvloop

from benchmarks import workload
from tests.harness.servers import free_port


def measure(server):
    ingress, admin, node, service = (free_port() for _ in range(4))
    settings = {
        "RESTATE_DISABLE_TELEMETRY": "true",
        "RESTATE_INGRESS__BIND_ADDRESS": f"127.0.0.1:{ingress}",
        "RESTATE_ADMIN__BIND_ADDRESS": f"127.0.0.1:{admin}",
    }
    with ExitStack() as stack:
        data = stack.enter_context(tempfile.TemporaryDirectory())
        node_flags = (
            f"--bind-ip 127.0.0.1 --advertised-host 127.0.0.1 --bind-port {node} --default-num-partitions 1"
        )
        granian = f"-m granian --interface asgi --http 2 --loop uvloop --host 127.0.0.1 --port {service}"
        for command in (
            [server, "--base-dir", data, *node_flags.split()],
            [sys.executable, *granian.split(), "benchmarks.restate_app:app"],
        ):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(command, env=os.environ | settings, start_new_session=True, **quiet)
            stack.callback(process.wait)
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
        return uvloop.run(_drive(ingress, admin, service))


async def _drive(ingress, admin, service):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        async with asyncio.timeout(30):
            while not await _register(http, admin, service):
                await asyncio.sleep(0.2)
        # Registration returns before the ingress knows of it.
        await asyncio.sleep(2)

        async def run(key, payload):
            async with http.post(f"http://127.0.0.1:{ingress}/Flow/{key}/run", json=payload) as response:
                return await response.json()

        return await workload.measure(run)


async def _register(http, admin, service):
    with suppress(aiohttp.ClientError):
        url, body = f"http://127.0.0.1:{admin}/deployments", {"uri": f"http://127.0.0.1:{service}"}
        async with http.post(url, json=body) as response:
            return response.ok
    return False
