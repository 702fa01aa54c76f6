"""The gateway and the stock client's workers as processes."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from headrace.client import rpcs
from headrace.v1.executions_pb2 import GetExecutionRequest, WaitExecutionRequest
from tests.conductor.shapes import task
from tests.conductor.stock import Stock
from tests.harness.processes import Cluster
from tests.harness.servers import until

SECRET = "a-secret-of-some-length-0123456789"


@contextmanager
def workers(url):
    command = [sys.executable, Path(__file__).with_name("stock_workers.py"), url]
    env = os.environ | {"CONDUCTOR_AUTH_KEY": "all", "CONDUCTOR_AUTH_SECRET": SECRET}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=env) as process:
        yield
    assert process.returncode == 0


def stock_of(process, *access):
    return Stock(f"http://127.0.0.1:{process.http_port}/api", *access)


@pytest.fixture(scope="module")
def engine_settings():
    return {"tokens": f"all:deliver+work+operate:{SECRET}"}


def test_the_stock_workers_retry_call_back_extend_leases_and_keep_to_domains(shared, tmp_path):
    stock, go = Stock(shared.url, "all", SECRET), tmp_path / "go"
    ship = task("ship", inputs={"total": "${price.output.total}"})
    stock.register(task("price", inputs={"n": "${workflow.input.n}", "how": "${workflow.input.how}"}), ship)
    brief = {"responseTimeoutSeconds": 2, "retryCount": 0}
    stock.register(
        task("price", inputs={"n": 0, "until_file": str(go)}, taskDefinition=brief), ship, name="slow"
    )

    def start(how="", n=1, name="flow"):
        return stock.start(name, input={"n": n, "how": how}, task_to_domain={"ship": "eu"})

    with workers(shared.url):
        until(stock.metadata.get_all_task_defs, "the worker to register its task", 90)
        flaky, callback, *plain = start("flaky"), start("callback"), *(start(n=n) for n in range(6))
        stock.reach(flaky, "COMPLETED F C C")
        for id in plain:
            stock.reach(id, "COMPLETED C C")
        until(lambda: stock.get(callback).tasks[0].callback_after_seconds, "the callback")
        shared.advance(1)
        stock.reach(callback, "COMPLETED C C")

        stock.reach(slow := start(name="slow"), "RUNNING IP")
        shared.advance(1.2)
        wait = WaitExecutionRequest(
            id=slow,
            after_revision=shared.call(rpcs.GET_EXECUTION, GetExecutionRequest(id=slow)).execution.revision,
        )
        # Only a heartbeat can change it.
        shared.call(rpcs.WAIT_EXECUTION, wait)
        shared.advance(1.2)
        go.touch()
        stock.reach(slow, "COMPLETED C C")

    assert [stock.get(id).output for id in plain] == [{"shipped": 2 * n} for n in range(6)]
    assert "out of stock" in stock.get(flaky).tasks[0].reason_for_incompletion
    priced, shipped = stock.get(callback).tasks
    assert (priced.poll_count, shipped.domain) == (2, "eu")
    assert [line.log for line in stock.tasks.get_task_logs(priced.task_id)] == ["priced 1"]


def test_headrace_dev_serves_the_api_with_no_token(tmp_path):
    with Cluster(tmp_path) as cluster:
        dev = cluster.start("dev", Path(__file__).parents[2] / "examples" / "hello.py").ready()
        # The exchange tells a client that has a key to go on without it.
        stock = stock_of(dev, "any", "thing")
        stock.define("a", responseTimeoutSeconds=1, retryCount=0)
        id = stock.run("b", "a")
        stock.finish("b")
        stock.take("a")
        stock.reach(id, "TIMED_OUT C TO")
        assert [one.workflow_id for one in stock.workflows.search(query="status = TIMED_OUT").results] == [id]
        assert dev.http("GET", "/health")[0] == 200
        for headers in ({"Origin": "https://example.com"}, {"Host": "example.com"}):
            assert dev.http("GET", "/api/metadata/workflow", headers=headers)[0] == 403


def test_two_gateways_share_the_work_and_one_can_be_killed(shared, tmp_path, engine_settings):
    """The clock stands, so what the killed gateway held stays lost until the test moves it."""
    survivor = Stock(shared.url, "all", SECRET)
    settings = {"address": shared.address, "token": SECRET, **engine_settings}
    with Cluster(tmp_path, **settings) as cluster:
        doomed = cluster.start("serve", "conductor").ready()
        other = stock_of(doomed, "all", SECRET)
        count = task("count", "SET_VARIABLE", {"turns": "${loop.output.iteration}"})
        loop = task("loop", "DO_WHILE", {"_items": list(range(5))}, loopOver=[count])
        other.register("a", loop, outputParameters={"turns": "${workflow.variables.turns}"})
        ids = [stock.start() for stock in (survivor, other) * 4]
        rows = [stock.take("a") for stock in (other, survivor) * 4]
        assert {row.workflow_instance_id for row in rows} == set(ids)

        def holds_a_step():
            tasks = (
                task
                for id in ids
                for step in shared.native.executions.get(id).steps.values()
                for task in step.tasks
            )
            return any(
                task.status == "IN_PROGRESS" and str(task.worker).endswith(f"-{doomed.popen.pid}")
                for task in tasks
            )

        # Frozen, it is still handed steps on the poll that it has open, and reports none.
        doomed.freeze()
        for row in rows:
            survivor.update(row)
        until(holds_a_step, "the gateway to hold a step")
        doomed.kill()

    def finished():
        shared.advance(3)
        return all(shared.native.executions.get(id).status == "SUCCEEDED" for id in ids)

    until(finished, "the other gateway to take over")
    assert {survivor.state(id) for id in ids} == {"COMPLETED" + " C" * 7}
    assert [survivor.get(id).output for id in ids] == [{"turns": 5}] * 8
