"""Adding replicas and replacing them, as processes behind balancers, while callers keep calling."""

import asyncio
import http.client
import json
import signal
import threading
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path

from headrace import Client, SyncClient
from headrace.client import calls
from tests.harness.stack import eventually
from tests.rollouts.balancer import Balancer

APP = Path(__file__).with_name("app.py")


class Callers:
    """One of each kind. Any call that fails ends its caller, and so the test."""

    def __init__(self):
        self.done, self.runs = threading.Event(), Counter()

    async def run(self, client):
        while not self.done.is_set():
            assert await client.run("rolling", 7) == 7
            self.runs["async"] += 1

    def run_plainly(self, addresses):
        with SyncClient(**addresses) as client:
            while not self.done.is_set():
                assert client.run("rolling", 8) == 8
                self.runs["plain"] += 1

    def post(self, port):
        """On a connection that is kept alive, and with no second tries."""
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        while not self.done.wait(0.05):
            connection.request("POST", "/hooks/rolling", "9")
            response = connection.getresponse()
            assert (response.status, json.load(response).get("duplicate")) == (202, False)
            self.runs["http"] += 1
        connection.close()

    async def each_goes_on(self):
        before = self.runs.copy()
        await eventually(lambda: len(self.runs - before) == 3, "every caller to be answered again")


async def test_streams_move_to_new_replicas_and_old_ones_stop_with_no_call_failed_or_task_repeated(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr(calls, "_STREAM_SECONDS", 0.3)
    async with AsyncExitStack() as stack:
        # One for each caller, to see which of them moved.
        names = ["worker", "hooks", "waits", "plain waits", "deliveries", "plain deliveries", "http"]
        before = {name: await stack.enter_async_context(Balancer()) for name in names}
        cluster.settings |= {"connection_age": "1s", "public_url": f"http://{before['http'].address}"}
        old, new = (
            [
                cluster.start("serve", name, scheduler_address=before["hooks"].address, stop_delay=delay)
                for name in ("scheduler", "intake")
            ]
            for delay in ("1s", "1h")
        )

        def ports_of(scheduler, intake):
            ports = [scheduler.grpc_port] * 4 + [intake.grpc_port] * 2 + [intake.http_port]
            return {name: ("127.0.0.1", port) for name, port in zip(names, ports, strict=True)}

        def addresses(kind=""):
            return {
                "intake_address": before[f"{kind}deliveries"].address,
                "scheduler_address": before[f"{kind}waits"].address,
            }

        old_ports, new_ports = ports_of(*old), ports_of(*new)
        for name in names:
            before[name].replicas.append(old_ports[name])
        worker = cluster.start("worker", APP, scheduler_address=before["worker"].address)
        for process in cluster.processes:
            await asyncio.to_thread(process.ready)
        quiet_from = len(worker.log())

        client = await stack.enter_async_context(Client(**addresses()))
        callers = Callers()
        async with asyncio.TaskGroup() as group:
            try:
                slow = group.create_task(client.run("rolling", "slow"))
                for _ in range(4):
                    group.create_task(callers.run(client))
                group.create_task(asyncio.to_thread(callers.run_plainly, addresses("plain ")))
                group.create_task(asyncio.to_thread(callers.post, before["http"].port))
                await callers.each_goes_on()

                for name in names:
                    before[name].replicas.append(new_ports[name])
                await eventually(
                    # More than it takes to open a connection.
                    lambda: all(before[name].sent[new_ports[name]] > 700 for name in names),
                    "every caller to reach a new replica",
                )
                # Its hello has passed the balancer, and the scheduler may have yet to store it.
                await eventually(lambda: "a worker connected" in new[0].log(), "the worker to be welcomed")

                for name in names:
                    before[name].replicas.remove(old_ports[name])
                stopping = (asyncio.to_thread(process.terminate) for process in old)
                assert await asyncio.gather(*stopping) == [0, 0]
                await callers.each_goes_on()
                assert not slow.done()
            finally:
                callers.done.set()
                (tmp_path / "gate").touch()

        assert slow.result() == "slow"
        total = callers.runs.total() + 1
        async for execution in client.executions.list(details=False):
            assert (await client.executions.wait(execution.id, timeout="30s")).status == "SUCCEEDED"
        assert await client.executions.count() == total
        starts = Counter((tmp_path / "starts").read_text().splitlines())
        assert (len(starts), set(starts.values())) == (3 * total, {1})
        assert "warning" not in worker.log()[quiet_from:]

    intake = new[1]
    intake.popen.send_signal(signal.SIGTERM)
    await eventually(lambda: intake.http("GET", "/readyz")[0] == 503, "intake to say that it is stopping")
    status, headers, _ = intake.http("POST", "/hooks/rolling", "9")
    assert (status, headers["Connection"]) == (202, "close")
