"""Items that are open side by side: what happens to one leaves the others alone."""

import pytest

from headrace import InvalidArgument, InvalidState, TerminalError
from tests.blocks.scenes import add, giving, on_sqlite
from tests.steps.driving import Hang, Run, every, tasks

pytestmark = on_sqlite


def asking(urls, **options):
    def ask(ctx):
        urls[ctx.item] = ctx.resume_url
        return ctx.resumed.json() if ctx.resumed else ctx.pause()

    workflow = giving(["a", "b", "c", "d"])
    with workflow.for_each("first", **options):
        add(workflow, "ask", ask)
        add(workflow, "then", lambda ctx: ctx.outputs["ask"])
    return workflow


def test_hooks_and_operators_answer_one_item_each(clocked):
    urls, executions = {}, clocked.client.executions
    run = Run(clocked, asking(urls, concurrency=3))

    with pytest.raises(InvalidState, match=r"name one of ask \(item 0\), ask \(item 1\), ask \(item 2\)$"):
        executions.resume(run.id)
    with pytest.raises(InvalidState, match="several items are at step ask"):
        executions.skip(run.id, "ask")
    with pytest.raises(InvalidArgument, match="give one index for each"):
        executions.skip(run.id, "ask", item=(0, 0))
    with pytest.raises(InvalidState, match="no such item"):
        executions.skip(run.id, "ask", item=4)
    executions.skip(run.id, "ask", "ahead", item=3)
    executions.skip(run.id, "ask", "skipped", item=2)
    executions.resume(run.id, "resumed", item=1)
    clocked.post(urls["a"], "called")

    assert run.get().output == ["called", "resumed", "skipped", "ahead"]


def test_a_skip_with_no_item_at_its_step_is_for_the_next_to_reach_it(clocked):
    urls = {}
    run = Run(clocked, asking(urls))
    clocked.client.executions.skip(run.id, "then", "skipped")

    for item in "cabd":
        clocked.post(urls[item], item)
        clocked.settle()

    assert run.get().output == ["a", "b", "skipped", "d"]


def test_a_restart_inside_a_loop_is_only_from_its_first_step(clocked):
    urls, executions = {}, clocked.client.executions
    run = Run(clocked, asking(urls))
    clocked.post(urls["a"], "old")
    executions.cancel(run.id)

    with pytest.raises(InvalidState, match="only runs again whole; restart from ask"):
        executions.restart(run.id, "then")
    executions.restart(run.id, "ask")
    clocked.settle()
    for item in "abcd":
        clocked.post(urls[item], item)

    assert (run.get().output, tasks(run.get(), "first")) == (["a", "b", "c", "d"], ["COMPLETED"])


def test_a_failed_item_stops_its_other_branches(clocked):
    hang = Hang()

    async def slow(ctx):
        return await hang.hang(ctx) if ctx.item == "bad" else ctx.item

    def check(ctx):
        if ctx.item == "bad":
            hang.entered.get(timeout=30)
            raise TerminalError("no")

    workflow = giving(["bad", "good"])
    with workflow.for_each("first", max_failures=1), workflow.parallel():
        add(workflow, "check", check)
        add(workflow, "slow", slow)

    assert (Run(clocked, workflow).get().output, hang.stopped.get(timeout=30)) == ([None, "good"], 1)


def test_an_item_that_times_out_counts_among_the_failures(clocked):
    workflow = giving(["stuck", "good"])
    with workflow.for_each("first", max_failures=1):
        options = {"total_timeout": "1m", "retry": every("1h", 9)}
        add(workflow, "work", lambda ctx: ctx.rerun("1h") if ctx.item == "stuck" else ctx.item, **options)
    add(workflow, "last", lambda ctx: [ctx.outputs["work"], str(ctx.errors["work"][0])])
    run = Run(clocked, workflow)

    clocked.advance("1m")

    assert run.get().output == [[None, "good"], "Timeout: step work (item 0) passed its total_timeout of 1m"]
