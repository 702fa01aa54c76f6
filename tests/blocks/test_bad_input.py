"""What fails an execution at a block, what it says, and how an operator gets past it."""

from contextlib import ExitStack

import pytest

from headrace import Workflow
from headrace.errors import SetupError
from tests.blocks.scenes import add, giving, on_sqlite
from tests.steps.driving import Run

pytestmark = on_sqlite


@pytest.fixture(autouse=True)
def low_limits(no_outside_settings, monkeypatch):
    for name, value in {
        "ITEM_LIMIT": "5",
        "GATHER_LIMIT": "1000",
        "BLOCK_DEPTH": "3",
        "CHILD_DEPTH": "2",
    }.items():
        monkeypatch.setenv(f"HEADRACE_{name}", value)


def echoing():
    workflow = Workflow("flow")
    add(workflow, "first", lambda ctx: ctx.event.json())
    return workflow


def failure(run, step="first"):
    execution = run.get()
    assert (execution.status, execution.reason, execution.failed_step) == ("FAILED", "STEP_FAILED", step)
    return str(execution.error)


def test_a_for_each_needs_a_list_that_is_not_too_long(clocked):
    workflow = echoing()
    with workflow.for_each("first", max_failures=9):
        add(workflow, "work")
    clocked.register(workflow)

    for value, words in [
        ({"a": 1}, "an object"),
        (None, "null"),
        (10**30, "1" + "0" * 30),
        ("\ud800\0", r'"\ud800\u0000"'),
        ("x" * 100_000, "a long text"),
    ]:
        said = failure(Run(clocked, "flow", value))
        assert said == f"NotAList: for_each('first') needs a list, and step first gave {words}"
    assert Run(clocked, "flow", [0] * 5).get().output == [0] * 5
    assert failure(Run(clocked, "flow", [0] * 6)) == (
        "LimitExceeded: for_each('first') was given 6 items, and the limit is 5; "
        "make each item a batch, or raise HEADRACE_ITEM_LIMIT"
    )


def test_a_for_each_stops_once_its_outputs_are_too_large(clocked):
    workflow = giving([0] * 5)
    with workflow.for_each("first", concurrency=1):
        add(workflow, "work", lambda ctx: "x" * 398)
    run = Run(clocked, workflow)

    assert failure(run) == (
        "LimitExceeded: the outputs of for_each('first') come to 1,200 bytes after 3 items, and the limit is "
        "1,000; return less from its steps, or raise HEADRACE_GATHER_LIMIT"
    )
    assert len(run.get().steps["work"].tasks) == 3


def test_a_switch_with_no_match_fails_until_its_step_gives_another_output(clocked):
    answers, workflow = ["small", "huge"], Workflow("flow")
    add(workflow, "first", lambda ctx: answers.pop())
    with workflow.switch("first") as on, on.case("small", 2):
        add(workflow, "work", lambda ctx: "ran")
    run = Run(clocked, workflow)
    said = """NoMatchingCase: step first gave "huge", and switch('first') has no default; its cases are "small", 2"""
    assert failure(run) == said

    clocked.advance("1m")
    retried = clocked.client.executions.retry(run.id)
    assert (failure(run), retried.ended_at, retried.history[-1].at) == (said, clocked.now, clocked.now)

    clocked.client.executions.restart(run.id, "first")
    assert run.get().output == "ran"


def test_a_block_says_so_if_its_step_was_in_a_case_not_taken(clocked):
    workflow = giving(1)
    with workflow.switch("first") as on:
        with on.case(1):
            add(workflow, "taken")
        with on.default():
            add(workflow, "rows")
    with workflow.for_each("rows"):
        add(workflow, "work")

    assert failure(Run(clocked, workflow), "rows").endswith("needs a list, and step rows did not run")


def test_a_repeat_fails_past_its_limit_and_a_retry_gives_it_as_many_again(clocked):
    seen, workflow = [], Workflow("flow")
    with workflow.repeat(until="done", max_iterations=3):
        add(workflow, "done", lambda ctx: seen.append(ctx.iteration) or ctx.iteration == 5)
    run = Run(clocked, workflow)
    assert failure(run, "done") == (
        "TooManyIterations: step done has not returned true in 3 iterations, and its repeat has max_iterations=3"
    )
    assert seen == [0, 1, 2]

    clocked.client.executions.retry(run.id)

    assert (run.get().output, seen) == (True, [0, 1, 2, 3, 4, 5])


def test_until_takes_only_true_false_and_null(clocked):
    workflow = Workflow("flow")
    with workflow.repeat(until="done"):
        add(workflow, "done", lambda ctx: ctx.event.json()[ctx.iteration])
    clocked.register(workflow)

    assert Run(clocked, "flow", [None, False, True]).status == "SUCCEEDED"
    for value, words in [(1, "1"), ("true", '"true"'), ([], "a list")]:
        said = failure(Run(clocked, "flow", [value]), "done")
        assert said == f"NotABoolean: repeat(until='done') needs true or false, and step done gave {words}"


def test_children_nested_too_deep_fail_every_level_at_once(clocked):
    workflow = giving([1])
    with workflow.for_each("first", max_failures=1):
        workflow.child("flow", optional=True)

    assert failure(Run(clocked, workflow), "flow") == (
        "ChildrenTooDeep: step flow would start a child 3 deep, and the limit is 2; "
        "check for a workflow that starts itself, or raise HEADRACE_CHILD_DEPTH"
    )
    assert clocked.client.executions.count() == clocked.client.executions.count(status="FAILED") == 3


def nested(depth):
    workflow = giving([1])
    with ExitStack() as blocks:
        for _ in range(depth):
            blocks.enter_context(workflow.for_each("first"))
        add(workflow, "work")
    return workflow


def test_the_scheduler_refuses_blocks_nested_past_its_own_limit(clocked, monkeypatch):
    assert Run(clocked, nested(3)).get().output == [[[1]]]
    monkeypatch.delenv("HEADRACE_BLOCK_DEPTH")
    workflow = nested(4)

    refusal = pytest.RaisesExc(SetupError, match=r"for_each\('first'\) is nested 4 deep, and the limit is 3")
    with pytest.RaisesGroup(refusal, allow_unwrapped=True):
        clocked.register(workflow)
