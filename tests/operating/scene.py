"""A three-step workflow that does as its event says, and the means to bring it into each status."""

import asyncio
import queue
import sqlite3
import threading
from contextlib import closing
from datetime import timedelta
from typing import NamedTuple

import grpc
import psycopg

from headrace import Retry, TerminalError, Workflow
from headrace.v1.workers_pb2 import Hello, WorkRequest
from headrace.v1.workers_pb2_grpc import WorkerServiceStub
from tests.harness.hand_worker import offer, step
from tests.harness.servers import until

STEPS = ("first", "second", "third")


class Entered(NamedTuple):
    execution_id: str
    step: str
    attempt: int
    key: str
    outputs: dict


class Scene:
    """The deployment "flow" has a worker, and "idle" has none."""

    def __init__(self, clocked, connect):
        self.clocked, self.client, self._connect = clocked, clocked.client, connect
        self.executions, self.operations = self.client.executions, self.client.operations
        self.deployments = self.client.deployments
        self.settle, self.advance = clocked.settle, clocked.advance
        self.entered = []
        self.mended = False
        """Steps that were told to fail, raise or cancel no longer do."""
        self.gate = threading.Event()
        self.deploy()
        self._offer_and_leave("idle")

    def deploy(self, name="flow", steps=STEPS, timeout=None, **options):
        flow = Workflow(name, timeout=timeout)
        retry = Retry(attempts=2, delay="1h", jitter=0)
        for step_name in steps:
            flow.step(self._code_of(step_name), name=step_name, retry=retry, **options)
        self.clocked.register(flow)

    def send(self, to="flow", *, after=None, key=None, test=False, **orders):
        """Deliver orders such as second="pause", and return the execution's id."""
        at = after and self.clocked.now + timedelta(hours=after)
        return self.client.deliver(to, orders, at=at, key=key, test=test).execution_ids[0]

    def reach(self, status, to="flow", **orders):
        id = self.send(to, **orders)
        if "block" in orders.values():
            until(lambda: self.steps_of(id)[-1:] == list(orders)[-1:], "the step to begin")
        return self.executions.wait(id, status, timeout="30s").id

    def backlog(self, count, to="flow"):
        """HELD executions, oldest first, of a deployment that is on again."""
        self.deployments.switch_off(to)
        ids = [self.send(to) for _ in range(count)]
        self.deployments.switch_on(to)
        return ids

    def one_of_each(self):
        """An execution in each status, and in each kind of pause."""
        return {
            "HELD": self.backlog(1, "idle")[0],
            "WAITING": self.send("idle"),
            "SCHEDULED": self.send("idle", after=1),
            "DRAFT": self.send("idle", test=True),
            "PAUSED by an operator": self.executions.pause(self.send("idle")).id,
            "PAUSED by a step": self.reach("PAUSED", first="pause"),
            "RUNNING": self.reach("RUNNING", first="block"),
            "DELAYED": self.reach("DELAYED", first="delay"),
            "WAITING_RERUN": self.reach("WAITING_RERUN", first="raise"),
            "SUCCEEDED": self.reach("SUCCEEDED"),
            "FAILED": self.reach("FAILED", first="fail"),
            "CANCELLED": self.reach("CANCELLED", first="cancel"),
        }

    def finish(self, operation):
        return self.operations.wait(operation.id, timeout="30s")

    def end_of(self, id):
        return self.executions.wait(id, timeout="30s")

    def statuses(self, *ids):
        return [self.executions.get(id).status for id in ids]

    def steps_of(self, id):
        return [entered.step for entered in self.entered if entered.execution_id == id]

    @property
    def started(self):
        return [entered.execution_id for entered in self.entered if entered.step == "first"]

    def sql(self, query):
        with closing(self._connect()) as connection:
            return connection.execute(query).fetchall()

    def _code_of(self, name):
        async def code(ctx):
            self.entered.append(
                Entered(ctx.execution_id, name, ctx.attempt, ctx.idempotency_key, dict(ctx.outputs))
            )
            ctx.log(f"in {name}")
            match ctx.event.json().get(name):
                case "fail" if not self.mended:
                    raise TerminalError("it broke")
                case "raise" if not self.mended:
                    raise RuntimeError("it may work later")
                case "cancel" if not self.mended:
                    ctx.cancel("not wanted")
                case "pause":
                    return ctx.resumed.json() if ctx.resumed else ctx.pause("3h")
                case "delay":
                    ctx.delay("1h")
                case "block":
                    while not self.gate.is_set():
                        await asyncio.sleep(0.01)
            return f"{name} {self.steps_of(ctx.execution_id).count(name)}"

        return code

    def _offer_and_leave(self, name):
        requests = queue.SimpleQueue()
        hello = Hello(worker="passing", concurrency=1, offers=[offer(name, *map(step, STEPS))])
        requests.put(WorkRequest(hello=hello))
        with grpc.insecure_channel(self.clocked.address) as channel:
            next(WorkerServiceStub(channel).Work(iter(requests.get, None)))
            requests.put(None)
        until(lambda: self.deployments.get(name).workers == 0, "the worker to leave")


def connector(engine, where):
    return lambda: sqlite3.connect(f"{where}/headrace.db") if engine == "sqlite" else psycopg.connect(where)


def task_statuses(execution):
    return {name: [task.status for task in step.tasks] for name, step in execution.steps.items()}
