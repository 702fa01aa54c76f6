"""Short ways to build workflows with limits, and to fill their lines."""

from headrace import Workflow
from tests.steps.driving import Run, approve


def limited(step=approve, options=None, **limits):
    """The `limits` are the workflow's, and the `options` its one step's."""
    workflow = Workflow("flow", **limits)
    workflow.step(step, name="work", **options or {})
    return workflow


def line_up(clocked, count, data=None):
    return [Run(clocked, "flow", data) for _ in range(count)]


def states(runs):
    """For each, what it waits on first, or its status if it has ended."""
    executions = [run.get() for run in runs]
    return [one.waiting_on[0].kind if one.waiting_on else one.status for one in executions]


class Starts(list):
    """The body of each execution whose step has started, with the engine's seconds since the test began."""

    def __init__(self, clocked):
        self._clocked, self._began = clocked, clocked.now

    def step(self, ctx):
        self.append((ctx.event.json(), (self._clocked.now - self._began).total_seconds()))

    @property
    def times(self):
        return [time for _, time in self]
