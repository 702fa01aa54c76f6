"""Short ways to build workflows and look at their executions."""

import asyncio
import http.client
import queue
from datetime import timedelta
from urllib.parse import urlsplit

from headrace import Retry, Workflow

INSTANT = timedelta(microseconds=1)
ONCE = Retry(attempts=1)


def every(delay, attempts):
    return Retry(attempts=attempts, delay=delay, backoff="fixed", jitter=0)


def flow(*steps, name="flow", limit=None, **options):
    """A workflow of these functions. `limit` is its timeout, and the options are the first step's."""
    workflow = Workflow(name, timeout=limit)
    for step in steps:
        workflow.step(step, **options)
        options = {}
    return workflow


def last(ctx):
    return "last"


def named(name, function=last):
    def step(ctx):
        return function(ctx)

    step.__name__ = name
    return step


def approve(ctx):
    if ctx.resumed is None:
        ctx.log(ctx.resume_url)
        ctx.log(ctx.cancel_url)
        ctx.pause()
    return ctx.resumed.json()


class Run:
    """One execution on the `clocked` fixture, delivered and settled."""

    def __init__(self, clocked, workflow, data=None, **delivery):
        self._clocked, self._executions = clocked, clocked.client.executions
        if isinstance(workflow, Workflow):
            clocked.register(workflow)
        [self.id] = clocked.client.deliver(
            getattr(workflow, "name", workflow), data, **delivery
        ).execution_ids
        clocked.settle()

    def get(self):
        self._clocked.settle()
        return self._executions.get(self.id)

    @property
    def status(self):
        return self.get().status

    @property
    def logs(self):
        return self._executions.logs(self.id)

    @property
    def urls(self):
        """The resume and cancel URLs that `approve` last logged."""
        self._clocked.settle()
        return [line.text for line in self.logs[-2:]]

    def stays(self, status, duration):
        """It has this status until the last instant of `duration`, which then passes."""
        self._clocked.advance(duration - INSTANT)
        assert self.status == status
        self._clocked.advance(INSTANT)


class Hang:
    """An async step that never returns, and tells when it is entered and when it is stopped."""

    def __init__(self):
        self.entered, self.stopped = queue.Queue(), queue.Queue()

    async def hang(self, ctx):
        self.entered.put(ctx)
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            self.stopped.put(ctx.attempt)
            raise


def ending(execution):
    return execution.status, execution.reason, execution.workflow_status


def tasks(execution, step):
    return [task.status for task in execution.steps[step].tasks]


def statuses(execution):
    return [change.status for change in execution.history]


def request(method, url, body=None, **headers):
    """Returns the status and the body of the answer."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    try:
        connection.request(method, parts.path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()
