"""Retries, timeouts, limits and the other terms that a worker's task runs on."""

import pytest
from conductor.client.http.models import TaskExecLog, TaskResult

from tests.conductor.shapes import task
from tests.conductor.stock import refused
from tests.harness.servers import until

POLICIES = [("RETRY", "RUNNING TO S"), ("TIME_OUT_WF", "TIMED_OUT TO")]


def test_a_retry_is_a_new_row_that_points_back(stock):
    stock.define("a")
    id = stock.run(task("a", inputs={"me": "${CPEWF_TASK_ID}"}))
    stock.fail("a", output={"got": "half"})

    first, second = stock.get(id).tasks
    assert (first.retried, first.reason_for_incompletion, first.output_data) == (
        True,
        "it broke",
        {"got": "half"},
    )
    assert (second.retried, second.retry_count, second.output_data) == (False, 1, {})
    assert (second.retried_task_id, second.input_data) == (first.task_id, {"me": second.task_id})

    stock.fail("a")
    workflow = stock.get(id)
    assert (workflow.status, workflow.reason_for_incompletion) == ("FAILED", "it broke")
    assert list(workflow.failed_reference_task_names) == ["a"]


def test_an_unregistered_task_has_the_default_terms(stock):
    id = stock.run("a")
    polled = stock.fail("a")
    assert (polled.response_timeout_seconds, polled.task_definition.retry_count) == (3600, 3)
    assert stock.get(id).tasks[1].callback_after_seconds == 60


def test_an_entry_overrides_the_retry_count_and_a_terminal_error_needs_none(stock):
    stock.define("a", "b", retryCount=5)
    overridden = stock.run(task("a", retryCount=0))
    stock.fail("a")
    terminal = stock.run("b")
    stock.finish("b", status="FAILED_WITH_TERMINAL_ERROR")
    assert (stock.state(overridden), stock.state(terminal)) == ("FAILED F", "FAILED FT")


def test_jitter_spreads_retries_within_its_bound(stock, shared):
    stock.define("a", retryDelaySeconds=1, backoffJitterMs=2000)
    fork = task("fork", "FORK_JOIN_DYNAMIC", {"forkTaskName": "a", "forkTaskInputs": [{}] * 24})
    id = stock.run(fork, task("join", "JOIN"))
    for row in stock.poll("a", 24):
        stock.update(row, "FAILED")
    assert {row.callback_after_seconds for row in stock.get(id).tasks if row.retry_count} == {1}
    due = []
    for seconds in (0.99, 1.01, 1):
        shared.advance(seconds)
        due.append(len(stock.poll("a", 24)))
    assert (due[0], due[1] > 0, due[2] > 0, sum(due)) == (0, True, True, 24)


@pytest.mark.parametrize(("policy", "state"), [*POLICIES, ("ALERT_ONLY", "RUNNING S")])
def test_the_timeout_runs_from_the_first_poll_through_callbacks(stock, shared, policy, state):
    stock.define("a", timeoutSeconds=3, responseTimeoutSeconds=3, timeoutPolicy=policy)
    id = stock.run("a")
    shared.advance(4)
    stock.finish("a", status="IN_PROGRESS", callback_after_seconds=2)
    shared.advance(2)
    stock.finish("a", status="IN_PROGRESS", callback_after_seconds=2)
    assert stock.state(id) == "RUNNING S"
    shared.advance(1)
    assert stock.state(id) == state


@pytest.mark.parametrize(("policy", "state"), [*POLICIES, ("ALERT_ONLY", "RUNNING S")])
def test_the_poll_timeout_runs_after_the_start_delay(stock, shared, policy, state):
    stock.define("a", pollTimeoutSeconds=2, timeoutPolicy=policy)
    id = stock.run(task("a", startDelay=2))
    assert stock.poll("a") == []
    shared.advance(3.9)
    assert stock.state(id) == "RUNNING S"
    shared.advance(0.1)
    assert stock.state(id) == state


@pytest.mark.parametrize(
    ("policy", "state"),
    [("RETRY", "TIMED_OUT F TO"), ("TIME_OUT_WF", "TIMED_OUT F TO"), ("ALERT_ONLY", "RUNNING F IP")],
)
def test_the_total_timeout_spans_attempts_and_their_delays(stock, shared, policy, state):
    stock.define("a", retryCount=9, retryDelaySeconds=2, totalTimeoutSeconds=3, timeoutPolicy=policy)
    id = stock.run("a")
    stock.fail("a")
    shared.advance(2)
    stock.take("a")
    shared.advance(1)
    assert stock.state(id) == state


@pytest.mark.parametrize("policy", ["TIME_OUT_WF", "ALERT_ONLY"])
def test_the_response_timeout_retries_whatever_the_policy_and_a_heartbeat_defers_it(stock, shared, policy):
    stock.define("a", responseTimeoutSeconds=2, timeoutPolicy=policy)
    id = stock.run("a")
    row = stock.take("a")
    for _ in range(2):
        shared.advance(1.5)
        stock.update(row, "IN_PROGRESS", extend_lease=True)
    assert stock.state(id) == "RUNNING IP"
    shared.advance(2)
    assert stock.update(row) == row.task_id
    assert stock.state(id) == "RUNNING TO S"


def test_time_out_wf_ends_the_workflow_even_for_an_optional_task(stock, shared):
    stock.define("a", timeoutSeconds=1, responseTimeoutSeconds=1)
    id = stock.run(task("a", optional=True), "b")
    stock.take("a")
    shared.advance(1)
    assert stock.state(id) == "TIMED_OUT TO"


def test_a_workflows_timeout_only_alerts_by_default(stock, shared):
    id = stock.run("a", timeoutSeconds=1)
    shared.advance(2)
    assert stock.state(id) == "RUNNING S"


def test_a_callback_offers_the_same_row_again_with_its_output(stock, shared):
    id = stock.run("a")
    stock.finish("a", status="IN_PROGRESS", output={"page": 1}, callback_after_seconds=2)
    [waiting] = stock.get(id).tasks
    assert (waiting.status, waiting.callback_after_seconds, waiting.poll_count) == ("SCHEDULED", 2, 1)
    assert stock.poll("a") == []
    shared.advance(2)

    again = stock.take("a")

    assert (again.task_id, again.start_time) == (waiting.task_id, waiting.start_time)
    assert (again.poll_count, again.callback_after_seconds, again.retry_count) == (2, 0, 0)
    assert (again.status, again.output_data, again.worker_id) == ("IN_PROGRESS", {"page": 1}, "tester")


def test_resetting_callbacks_makes_a_delayed_task_due(stock):
    id = stock.run("a")
    stock.finish("a", status="IN_PROGRESS", output={"page": 1}, callback_after_seconds=600)
    stock.workflows.workflowResourceApi.reset_workflow(id)
    assert stock.get(id).tasks[0].callback_after_seconds == 0
    assert stock.finish("a").output_data == {"page": 1}
    with refused(409, "COMPLETED"):
        stock.workflows.workflowResourceApi.reset_workflow(id)


def test_an_update_needs_no_poll_and_only_the_first_counts(stock):
    id = stock.run("a")
    [row] = stock.get(id).tasks
    for status, n in (("COMPLETED", 1), ("COMPLETED", 2), ("FAILED", 3), ("IN_PROGRESS", 4)):
        assert stock.update(row, status, {"n": n}) == row.task_id
    assert (stock.state(id), stock.get(id).output) == ("COMPLETED C", {"n": 1})
    for unknown in (f"{id}-99", f"{'0' * 32}-1", "nothing"):
        with refused(404, "no task"):
            stock.tasks.update_task(TaskResult(task_id=unknown, status="COMPLETED"))


def test_update_v2_hands_over_the_next_task_of_the_same_type_and_domain(stock):
    stock.register("a")
    ids = [stock.get(stock.start(task_to_domain={"a": domain})).workflow_id for domain in ("eu", "us", "eu")]
    update = stock.tasks.taskResourceApi.update_task_v2

    following = update(TaskResult(ids[0], stock.take("a", domain="eu").task_id, status="COMPLETED"))

    assert (following.workflow_instance_id, stock.state(ids[2])) == (ids[2], "RUNNING IP")
    assert update(TaskResult(ids[2], following.task_id, status="COMPLETED")) is None
    assert [stock.state(id) for id in ids] == ["COMPLETED C", "RUNNING S", "COMPLETED C"]


def test_a_list_of_domains_goes_to_the_first_that_was_polled_or_else_the_last(stock):
    stock.register("routed")

    def domain_for(**domains):
        return stock.get(stock.start(task_to_domain=domains)).tasks[0].domain

    assert (domain_for(routed="x, y"), domain_for(routed="x,NO_DOMAIN")) == ("y", None)
    assert stock.poll("routed", domain="x") == []
    assert (domain_for(routed="w,x,y"), domain_for(**{"*": "z", "other": "x"})) == ("x", "z")
    assert [row.domain for row in stock.poll("routed")] == [None]
    polls = stock.tasks.get_task_poll_data("routed")
    assert {(poll.domain, poll.worker_id) for poll in polls} == {("x", "tester"), (None, "tester")}


def start_in_three_places(stock, name):
    for flow, domain in (("one", "eu"), ("two", "us"), ("two", None)):
        stock.register(task("step", name=name), name=flow)
        stock.get(stock.start(flow, task_to_domain={name: domain} if domain else None))

    def poll_all():
        return [row for domain in ("eu", "us", None) for row in stock.poll(name, domain=domain)]

    return poll_all


def test_the_concurrency_limit_holds_across_workflows_and_domains(stock, shared):
    stock.define("scarce", concurrentExecLimit=2)
    poll_all = start_in_three_places(stock, "scarce")
    shared.advance(0)
    first, _ = poll_all()
    assert poll_all() == []
    stock.update(first)
    assert len(until(poll_all, "the third")) == 1


def test_the_rate_limit_holds_across_workflows_and_domains(stock, shared):
    stock.define("metered", rateLimitPerFrequency=2, rateLimitFrequencyInSeconds=4)
    poll_all = start_in_three_places(stock, "metered")
    shared.advance(0)
    first, second = poll_all()
    stock.update(first)
    stock.update(second)
    shared.advance(1.9)
    assert poll_all() == []
    shared.advance(2.1)
    assert len(poll_all()) == 1


def test_a_rate_limit_lets_no_burst_through_after_a_time_with_no_worker(stock, shared):
    stock.define("idle", rateLimitPerFrequency=1, rateLimitFrequencyInSeconds=1)
    poll_all = start_in_three_places(stock, "idle")
    shared.advance(5)
    assert len(poll_all()) == 1


def test_templates_supply_inputs_that_are_absent_or_null(stock):
    stock.define("a", inputTemplate={"absent": "${workflow.input.usual}", "null": 2, "given": 3})
    inputs = {"null": "${workflow.input.nothing}", "given": "${workflow.input.n}"}
    stock.run(task("a", inputs=inputs), input={"n": 0}, inputTemplate={"usual": 1, "n": 9})
    assert stock.take("a").input_data == {"absent": 1, "null": 2, "given": 0}


def test_an_optional_task_covers_a_terminal_error(stock):
    id = stock.run(task("a", optional=True), task("b", inputs={"was": "${a.status}", "n": "${a.output.n}"}))
    stock.finish("a", status="FAILED_WITH_TERMINAL_ERROR", output={"n": 1})
    assert stock.finish("b").input_data == {"was": "COMPLETED_WITH_ERRORS", "n": 1}
    assert stock.state(id) == "COMPLETED CWE C"


def test_a_permissive_task_fails_the_workflow_once_the_rest_has_run(stock):
    stock.define("a")
    id = stock.run(task("a", permissive=True), "b")
    stock.fail("a", "a")
    assert stock.state(id) == "RUNNING F F S"
    stock.finish("b")
    assert stock.state(id) == "FAILED F F C"

    stock.workflows.retry_workflow(id)
    stock.finish("a", "b")
    assert stock.state(id) == "COMPLETED C C"


def test_logs_belong_to_their_attempt(stock):
    stock.define("a")
    stock.run("a")
    first = stock.take("a")
    stock.tasks.add_task_log(first.task_id, "began")
    stock.update(first, "FAILED", logs=[TaskExecLog("gave up")])
    second = stock.finish("a", logs=[TaskExecLog("done")])
    logs = [[line.log for line in stock.tasks.get_task_logs(row.task_id)] for row in (first, second)]
    assert logs == [["began", "gave up"], ["done"]]


def test_a_run_keeps_the_definitions_of_its_start_but_for_their_limits(stock, shared):
    stock.define("changed", "dropped", inputTemplate={"v": 1})
    id = stock.run("first", "changed", "dropped", "added")
    for version in (2, 3):
        shared.advance(0.001)
        stock.define("changed", "added", inputTemplate={"v": version}, concurrentExecLimit=version)
    stock.metadata.unregister_task_def("dropped")

    def go_through():
        return [stock.finish(name) for name in ("first", "changed", "dropped", "added")][1:]

    rows = go_through()
    assert [row.input_data for row in rows] == [{"v": 1}, {"v": 1}, {}]
    assert rows[0].task_definition.concurrent_exec_limit == 3
    stock.workflows.restart_workflow(id, use_latest_def=True)
    assert [row.input_data for row in go_through()] == [{"v": 3}, {}, {"v": 3}]
    stock.start()
    assert [row.input_data for row in go_through()] == [{"v": 3}, {}, {"v": 3}]


def test_javas_largest_integer_will_do_for_any_term(stock):
    terms = [
        "retryCount", "retryDelaySeconds", "backoffScaleFactor", "maxRetryDelaySeconds", "backoffJitterMs",
        "timeoutSeconds", "responseTimeoutSeconds", "pollTimeoutSeconds", "totalTimeoutSeconds",
        "concurrentExecLimit", "rateLimitPerFrequency", "rateLimitFrequencyInSeconds",
    ]  # fmt: skip
    stock.define("vast", retryLogic="LINEAR_BACKOFF", **dict.fromkeys(terms, 2**31 - 1))
    limit = {"concurrentExecLimit": 2**31 - 1}
    id = stock.run("vast", timeoutSeconds=2**31 - 1, timeoutPolicy="TIME_OUT_WF", rateLimitConfig=limit)
    assert stock.state(id) == "RUNNING S", stock.get(id).reason_for_incompletion
    stock.fail("vast")
    assert stock.state(id) == "RUNNING F S"
