"""What each block runs, and what steps see in it and after it."""

import asyncio
from random import Random

from headrace import TerminalError, Workflow
from tests.blocks.scenes import add, giving, on_sqlite
from tests.lifecycle import shapes
from tests.lifecycle.evaluation import Evaluation, Failed, View, behave
from tests.steps.driving import Run


def everything(ctx):
    return dict(ctx.outputs)


def failing_at(*items):
    def work(ctx):
        if ctx.item in items:
            raise TerminalError(f"not {ctx.item}")
        return ctx.item

    return work


def errors(ctx):
    def plain(error):
        return (
            {index: plain(inner) for index, inner in error.items()}
            if isinstance(error, dict)
            else error.message
        )

    return {step: plain(error) for step, error in ctx.errors.items()}


def test_a_branch_never_sees_another_until_the_join(clocked):
    workflow = giving(1)
    with workflow.parallel():
        add(workflow, "quick", lambda ctx: 2)
        with workflow.sequence():
            add(workflow, "slow", lambda ctx: ctx.delay("1m"))
            add(workflow, "later", everything)
    add(workflow, "last", everything)
    run = Run(clocked, workflow)

    clocked.advance("1m")

    assert run.get().output == {"first": 1, "quick": 2, "slow": None, "later": {"first": 1, "slow": None}}


@on_sqlite
def test_a_switch_runs_the_one_case_whose_value_is_equal_and_of_the_same_type(clocked):
    cases = {"number": (1, 10**30), "text": ("1", "\ud800"), "true": (True,), "null": (None,)}
    workflow = Workflow("flow")
    add(workflow, "first", lambda ctx: ctx.event.json())
    with workflow.switch("first") as on:
        for name, matches in cases.items():
            with on.case(*matches):
                add(workflow, name, lambda ctx, name=name: name)
        with on.default():
            add(workflow, "other", lambda ctx: "other")
    clocked.register(workflow)

    others = (10**30 + 1, "true", False, [1], {}, "x" * 500)
    for name, values in [*cases.items(), ("number", [1.0]), ("other", others)]:
        for value in values:
            execution = Run(clocked, "flow", value).get()
            ran = [step.name for step in execution.steps.values() if step.tasks]
            assert (execution.output, ran) == (name, ["first", name]), value


def test_outputs_are_in_item_order_whatever_order_items_finish_in(clocked):
    finished, workflow = [], giving([5, 1, 3, 1])
    with workflow.for_each("first", concurrency=3):
        add(workflow, "wait", lambda ctx: ctx.delay(f"{ctx.item}m"))
        add(workflow, "work", lambda ctx: finished.append(ctx.index) or [ctx.index, ctx.item])
    run = Run(clocked, workflow)

    clocked.advance("5m")

    assert (finished, run.get().output) == ([1, 3, 2, 0], [[0, 5], [1, 1], [2, 3], [3, 1]])


@on_sqlite
def test_as_many_items_run_at_once_as_concurrency_allows(clocked):
    running, most, three = set(), [], asyncio.Barrier(3)

    async def work(ctx):
        running.add(ctx.item)
        await three.wait()
        most.append(len(running))
        running.remove(ctx.item)

    workflow = giving(list(range(12)))
    with workflow.for_each("first", concurrency=3):
        add(workflow, "work", work)

    assert (Run(clocked, workflow).status, max(most)) == ("SUCCEEDED", 3)


def test_an_empty_list_gives_empty_outputs(clocked):
    workflow = giving([])
    with workflow.for_each("first"), workflow.repeat(until="done"):
        add(workflow, "work")
        add(workflow, "done")
    with workflow.for_each("work"):
        add(workflow, "again")
    execution = Run(clocked, workflow).get()

    assert (execution.reason, execution.output, execution.steps["done"].output) == ("FINISHED", [], [])


def test_awkward_items_and_large_outputs_arrive_whole(clocked):
    items = [10**30 + 1, "\ud800", {"\udfff": ["]", ",", '"\0']}, None, [], -0.5, "é" * 300_000]
    workflow = giving(items)
    with workflow.for_each("first"):
        add(workflow, "work")
        add(workflow, "large", lambda ctx: [ctx.outputs["work"], "x" * 800_000])
    with workflow.for_each("large"):
        add(workflow, "again", lambda ctx: ctx.item[0])
    execution = Run(clocked, workflow).get()

    assert execution.output == items
    assert execution.steps["large"].output == [[item, "x" * 800_000] for item in items]


def test_a_repeat_sees_the_latest_outputs_of_earlier_iterations(clocked):
    seen, workflow = [], Workflow("flow")
    with workflow.repeat(until="done"):
        add(workflow, "count", lambda ctx: seen.append(everything(ctx)) or ctx.iteration)
        with workflow.switch("count") as on:
            with on.case(0):
                add(workflow, "once", lambda ctx: "kept")
            with on.default():
                add(workflow, "done", lambda ctx: ctx.iteration == 2)
    add(workflow, "last", everything)

    assert Run(clocked, workflow).get().output == {"count": 2, "once": "kept", "done": True}
    assert seen == [{}, {"count": 0, "once": "kept"}, {"count": 1, "once": "kept", "done": False}]


def test_a_failed_item_leaves_none_and_its_error_and_keeps_what_succeeded(clocked):
    workflow = giving([1, 2, 3, 4])
    with workflow.for_each("first", max_failures=2), workflow.repeat(until="after"):
        add(workflow, "before")
        add(workflow, "work", failing_at(2, 4))
        add(workflow, "after", lambda ctx: True)
    add(workflow, "last", lambda ctx: [everything(ctx), errors(ctx)])

    assert Run(clocked, workflow).get().output == [
        {
            "first": [1, 2, 3, 4],
            "before": [1, 2, 3, 4],
            "work": [1, None, 3, None],
            "after": [True, None] * 2,
        },
        {"work": {"1": "not 2", "3": "not 4"}},
    ]


@on_sqlite
def test_one_failure_past_max_failures_fails_the_execution(clocked):
    workflow = giving([1, 2, 3, 4])
    with workflow.for_each("first", concurrency=1, max_failures=1):
        add(workflow, "work", failing_at(1, 3))
    execution = Run(clocked, workflow).get()

    assert (execution.reason, execution.failed_step, execution.error.message) == (
        "STEP_FAILED",
        "work",
        "not 3",
    )
    assert len(execution.steps["work"].tasks) == 3


def test_an_inner_loop_that_can_spare_no_more_fails_the_item_around_it(clocked):
    workflow = giving([[1, 2], [2, 3, 4], [], [5]])
    with workflow.for_each("first", max_failures=1):
        add(workflow, "row")
        with workflow.for_each("row", concurrency=1, max_failures=1):
            add(workflow, "work", failing_at(2, 3))
    add(workflow, "last", lambda ctx: [ctx.outputs["work"], errors(ctx)])

    assert Run(clocked, workflow).get().output == [
        [[1, None], None, [], [5]],
        {"work": {"0": {"1": "not 2"}, "1": "not 3"}},
    ]


def paths_of(error):
    if not isinstance(error, dict):
        return [()]
    return sorted((index, *path) for index, inner in error.items() for path in paths_of(inner))


def define(workflow, node, views):
    def run(ctx):
        failed = {step: paths_of(error) for step, error in ctx.errors.items()}
        view = View(node.name, everything(ctx), failed, ctx.item, ctx.index, ctx.iteration)
        # Some tasks run again, so that they are sent all their inputs and do not follow another.
        if len(view.text()) % 5 == 0 and not ctx.reruns:
            ctx.rerun(0)
        views.append(view.text())
        try:
            return behave(node, view)
        except Failed:
            raise TerminalError("as it should") from None

    if isinstance(node, shapes.Step):
        add(workflow, node.name, run, optional=node.optional)
    elif node.kind == "switch":
        with workflow.switch(node.step) as on:
            with on.case(0):
                define(workflow, node.nodes[0], views)
            with on.default():
                define(workflow, node.nodes[1], views)
    else:
        arguments = {"for_each": (node.step, node.concurrency, node.max_failures), "repeat": (node.step,)}
        with getattr(workflow, node.kind)(*arguments.get(node.kind, ())):
            for inner in node.nodes:
                define(workflow, inner, views)


def test_random_trees_give_what_a_plain_evaluation_does(clocked):
    rng, trees = Random(1), 0
    while trees < 12:
        nodes, workflow, views = shapes.random_nodes(rng, 4), Workflow(f"flow{trees}"), []
        if not 15 <= len((expected := Evaluation(nodes)).views) <= 80:
            continue
        trees += 1
        for node in nodes:
            define(workflow, node, views)
        execution = Run(clocked, workflow).get()

        assert sorted(views) == sorted(view.text() for view in expected.views.values())
        assert (execution.reason, execution.output) == ("FINISHED", expected.output)
