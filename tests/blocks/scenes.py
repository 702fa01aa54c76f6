"""Workflows that put the same steps inside each kind of block."""

from contextlib import ExitStack

import pytest

from headrace import Workflow

on_sqlite = pytest.mark.parametrize("engine", ["sqlite"])
KINDS = ["parallel", "switch", "for_each", "repeat", "nested"]


def giving(value, name="flow", **options):
    """A workflow whose first step, `first`, gives this value."""
    workflow = Workflow(name, **options)
    workflow.step(lambda ctx: value, name="first")
    return workflow


def add(workflow, name, function=lambda ctx: ctx.item, **options):
    workflow.step(function, name=name, **options)


def turn_of(ctx):
    return ctx.index, ctx.iteration


class Scene:
    """`work` and then `then` inside a block, and `last` after it. Every loop has two turns, one at a time."""

    def __init__(self, kind):
        self.kinds = ["for_each", "switch", "repeat", "parallel"] if kind == "nested" else [kind]
        indexes = [0, 1] if "for_each" in self.kinds else [None]
        iterations = [0, 1] if "repeat" in self.kinds else [None]
        self.turns = [(index, iteration) for index in indexes for iteration in iterations]
        self.passed = []
        """The turn of each run of `then`, and what it saw of `work`."""

    def workflow(self, work, then="then", limit=None, **options):
        workflow = giving(["a", "b"], timeout=limit)
        add(workflow, "choice", lambda ctx: "this")
        with ExitStack() as blocks:
            for kind in self.kinds:
                self._open(workflow, kind, blocks.enter_context)
            add(workflow, "work", work, **options)
            add(workflow, then, self._then)
        add(workflow, "last", lambda ctx: ctx.outputs["work"])
        return workflow

    def _open(self, workflow, kind, enter):
        if kind == "parallel":
            enter(workflow.parallel())
            add(workflow, "beside")
            enter(workflow.sequence())
        elif kind == "switch":
            on = enter(workflow.switch("choice"))
            with on.case("other"):
                add(workflow, "never")
            enter(on.case("this"))
        elif kind == "for_each":
            enter(workflow.for_each("first", concurrency=1))
        else:
            enter(workflow.repeat(until="done"))
            add(workflow, "done", lambda ctx: ctx.iteration == 1)

    def _then(self, ctx):
        self.passed.append((turn_of(ctx), ctx.outputs["work"]))

    def check_finished(self, run, *outputs):
        """`work` gave these in its turns, and the last in all the others."""
        given = dict(zip(self.turns, [*outputs, *outputs[-1:] * len(self.turns)], strict=False))
        latest = list({index: output for (index, _), output in given.items()}.values())
        execution = run.get()
        assert (execution.reason, self.passed) == ("FINISHED", list(given.items()))
        assert execution.output == (latest if "for_each" in self.kinds else latest[0])
