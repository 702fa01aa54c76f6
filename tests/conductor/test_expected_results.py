"""The results that Conductor's own tests expect, restated."""

import pytest
from conductor.client.http.models import SkipTaskRequest

from tests.conductor.shapes import task


@pytest.fixture(autouse=True)
def one_retry(stock):
    stock.define("t1", "t2")


def test_two_tasks_run_in_order(stock):
    id = stock.run("t1", "t2")
    assert stock.state(id) == "RUNNING S"
    stock.finish("t1")
    assert stock.state(id) == "RUNNING C S"
    stock.finish("t2")
    assert stock.state(id) == "COMPLETED C C"


def test_a_silent_worker_loses_its_task_and_a_callback_uses_no_retry(stock, shared):
    stock.define("t1", responseTimeoutSeconds=10)
    id = stock.run("t1", "t2")
    stock.take("t1")
    shared.advance(9)
    assert stock.state(id) == "RUNNING IP"
    shared.advance(2)
    assert stock.state(id) == "RUNNING TO S"
    stock.finish("t1", status="IN_PROGRESS", callback_after_seconds=2)
    assert stock.state(id) == "RUNNING TO S"
    shared.advance(2)
    stock.finish("t1", "t2")
    assert stock.state(id) == "COMPLETED TO C C"


def test_a_task_that_fails_twice_completes_on_its_third_attempt(stock, shared):
    stock.define("t2", retryCount=3, retryDelaySeconds=2)
    id = stock.run("t1", "t2")
    stock.finish("t1")
    for _ in range(2):
        stock.fail("t2")
        shared.advance(2)
    stock.finish("t2")
    assert stock.state(id) == "COMPLETED C F F C"


def test_a_failed_workflow_goes_on_when_retried(stock):
    id = stock.run("t1", "t2")
    stock.fail("t1", "t1")
    assert stock.state(id) == "FAILED F F"
    stock.workflows.retry_workflow(id)
    assert stock.state(id) == "RUNNING F F S"
    stock.finish("t1", "t2")
    assert stock.state(id) == "COMPLETED F F C C"


def test_an_optional_task_that_fails_and_then_expires_lets_the_flow_go_on(stock, shared):
    stock.define("t1", timeoutSeconds=5, responseTimeoutSeconds=5, timeoutPolicy="RETRY")
    id = stock.run(task("t1", optional=True), "t2")
    stock.fail("t1")
    assert stock.state(id) == "RUNNING F S"
    stock.take("t1")
    shared.advance(6)
    assert stock.state(id) == "RUNNING F CWE S"
    stock.finish("t2")
    assert stock.state(id) == "COMPLETED F CWE C"


def test_a_task_that_times_out_twice_times_the_workflow_out(stock, shared):
    stock.define("t1", timeoutSeconds=1, responseTimeoutSeconds=1, timeoutPolicy="RETRY")
    id = stock.run("t1", "t2")
    for state in ("RUNNING TO S", "TIMED_OUT TO TO"):
        stock.take("t1")
        shared.advance(1)
        assert stock.state(id) == state


def test_a_workflow_that_timed_out_can_be_retried(stock, shared):
    id = stock.run("t1", "t2", timeoutSeconds=5, timeoutPolicy="TIME_OUT_WF")
    stock.take("t1")
    shared.advance(6)
    assert stock.state(id) == "TIMED_OUT X"
    stock.workflows.retry_workflow(id)
    shared.advance(4)
    assert stock.state(id) == "RUNNING X S"
    shared.advance(1)
    assert stock.state(id) == "TIMED_OUT X X"


def test_a_skipped_task_is_listed_first(stock):
    stock.register("t1", "t2", "t3")
    stock.workflows.skip_task_from_workflow(id := stock.start(), "t2", SkipTaskRequest())
    assert stock.state(id) == "RUNNING SKIPPED S"
    stock.finish("t1", "t3")
    assert stock.state(id) == "COMPLETED SKIPPED C C"
    assert [row.seq for row in stock.get(id).tasks] == [0, 1, 2]


def test_a_paused_workflow_takes_results_and_schedules_nothing(stock):
    stock.register("t1", "t2")
    stock.workflows.pause_workflow(id := stock.start())
    stock.finish("t1")
    assert (stock.state(id), stock.poll("t2")) == ("PAUSED C", [])
    stock.workflows.resume_workflow(id)
    assert stock.state(id) == "RUNNING C S"
    stock.finish("t2")
    assert stock.state(id) == "COMPLETED C C"


def test_a_fork_and_its_join(stock):
    fork = task("fork", "FORK_JOIN", forkTasks=[[task("t1"), task("t3")], [task("t2")]])
    id = stock.run(fork, task("join", "JOIN", joinOn=["t3", "t2"]), "t4")
    assert stock.state(id) == "RUNNING C S S IP"
    stock.finish("t1", "t3", "t2")
    assert stock.state(id) == "RUNNING C C C C C S"
    stock.finish("t4")
    assert stock.state(id) == "COMPLETED C C C C C C"


def test_a_dynamic_fork_runs_the_tasks_that_a_worker_names(stock):
    fork = task(
        "fork",
        "FORK_JOIN_DYNAMIC",
        {"tasks": "${t1.output.tasks}", "inputs": "${t1.output.inputs}"},
        dynamicForkTasksParam="tasks",
        dynamicForkTasksInputParamName="inputs",
    )
    id = stock.run("t1", fork, task("join", "JOIN"), "t4")
    stock.finish("t1", output={"tasks": [task("t2"), task("t3")], "inputs": {"t2": {"n": 2}, "t3": {"n": 3}}})
    assert stock.state(id) == "RUNNING C C S S IP"
    assert stock.finish("t2", "t3").input_data == {"n": 3}
    stock.finish("t4")
    assert stock.state(id) == "COMPLETED C C C C C C"


@pytest.mark.parametrize(
    ("fields", "waits"),
    [
        ({"retryLogic": "EXPONENTIAL_BACKOFF", "maxRetryDelaySeconds": 3}, [2, 3]),
        ({"retryLogic": "LINEAR_BACKOFF", "backoffScaleFactor": 2, "maxRetryDelaySeconds": 5}, [4, 5]),
        ({"retryLogic": "EXPONENTIAL_BACKOFF", "backoffScaleFactor": 5}, [2, 4, 8]),
        ({"retryLogic": "LINEAR_BACKOFF"}, [2, 4, 6]),
        ({"retryLogic": "FIXED", "backoffScaleFactor": 5}, [2, 2]),
    ],
)
def test_a_retry_waits_as_long_as_its_row_says(stock, shared, fields, waits):
    stock.define("t1", retryCount=3, retryDelaySeconds=2, **fields)
    id = stock.run("t1")
    for wait in waits:
        stock.fail("t1")
        row = stock.get(id).tasks[-1]
        assert (row.status, row.callback_after_seconds, row.start_delay_in_seconds) == (
            "SCHEDULED",
            wait,
            wait,
        )
        shared.advance(wait - 0.1)
        assert stock.poll("t1") == []
        shared.advance(0.1)
    assert stock.take("t1").retry_count == len(waits)
