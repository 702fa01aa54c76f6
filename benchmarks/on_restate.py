"""Restate with its default fsync, and its Python SDK under Granian.

Its statistics are off, since they cost time. Any RESTATE_* variable in the environment wins over these settings.
At its start, the server also tries to call the GitHub API; it works without an answer.
"""

import asyncio
import os
import signal
import subprocess
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiohttp

from benchmarks import meters, workload
from tests.harness.servers import free_port

SERVER = ".bench/node_modules/.bin/restate-server"
PEERS_PYTHON = ".bench/peers/bin/python"
_QUIET = {
    "RESTATE_DISABLE_TELEMETRY": "true",
    "RESTATE_DISABLE_PROMETHEUS": "true",
    "RESTATE_ROCKSDB_DISABLE_STATISTICS": "true",
    "RESTATE_ROCKSDB_PERF_LEVEL": "disable",
}


def add_options(parser):
    parser.add_argument("--restate-partitions", type=int, default=1, help="Restate's own default is 24")
    parser.add_argument("--granian-workers", type=int, default=1, help="processes for Restate's steps")
    levels = ("error", "warn", "info", "debug")
    parser.add_argument("--restate-log-level", choices=levels, default="error", help="and Granian's")


class Restate:
    def __init__(self, http):
        self._http, self.pids = http, {}
        self.ingress, self.admin = (f"127.0.0.1:{free_port()}" for _ in range(2))

    def caller(self, workflow="flow", suffix=""):
        """With the suffix "/send", a call returns once it is stored."""
        return lambda key, payload: self._ask("POST", f"{self.ingress}/{workflow}/{key}/run{suffix}", payload)

    def meter(self):
        return meters.cpu(self.pids)

    async def output(self, key):
        return await self._ask("GET", f"{self.ingress}/restate/workflow/flow/{key}/attach")

    async def sql(self, query):
        return (await self._ask("POST", f"{self.admin}/query", {"query": query}))["rows"]

    async def register(self, port):
        for tries_left in reversed(range(150)):
            try:
                await self._ask("POST", f"{self.admin}/deployments", {"uri": f"http://127.0.0.1:{port}"})
                # Registration returns before the ingress knows of it.
                await workload.keep_calling(self.caller(), 1, 0.1)
                return
            except aiohttp.ClientError:
                if not tries_left:
                    raise
            await asyncio.sleep(0.2)

    async def _ask(self, method, place, body=None):
        headers = {"Accept": "application/json"}
        async with self._http.request(method, f"http://{place}", json=body, headers=headers) as response:
            if not response.ok:
                raise aiohttp.ClientError(f"{place} answered {response.status}: {await response.text()}")
            return await response.json()


@asynccontextmanager
async def running(bench):
    options, port = bench.options, free_port()
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log = stack.enter_context((folder / "log").open("a"))
        http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        restate = Restate(await stack.enter_async_context(http))
        addresses = {
            "RESTATE_INGRESS__BIND_ADDRESS": restate.ingress,
            "RESTATE_ADMIN__BIND_ADDRESS": restate.admin,
        }
        commands = {
            "server": f"{SERVER} --base-dir {folder} --bind-ip 127.0.0.1 --advertised-host 127.0.0.1 "
            f"--bind-port {free_port()} --default-num-partitions {options.restate_partitions} --no-logo "
            f"--log-filter {options.restate_log_level}",
            "Granian": f"{PEERS_PYTHON} -m granian --interface asgi --http 2 --loop uvloop --host 127.0.0.1 "
            f"--port {port} --workers {options.granian_workers} --log-level {options.restate_log_level} "
            "benchmarks.restate_app:app",
        }
        for name, command in commands.items():
            env = _QUIET | os.environ | addresses
            process = subprocess.Popen(
                command.split(), env=env, start_new_session=True, stdout=log, stderr=log
            )
            stack.callback(_end, process)
            restate.pids[name] = process.pid
        try:
            await restate.register(port)
            yield restate
        except Exception as error:
            error.add_note(f"The end of Restate's log:\n{(folder / 'log').read_text()[-2000:]}")
            raise


def _end(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
