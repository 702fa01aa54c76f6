"""Pause, resume, terminate, retry, restart, rerun and skip."""

import pytest
from conductor.client.http.api.workflow_bulk_resource_api import WorkflowBulkResourceApi
from conductor.client.http.models import RerunWorkflowRequest, SkipTaskRequest

from tests.conductor.shapes import task
from tests.conductor.stock import refused

FORK = (
    task("fork", "FORK_JOIN", forkTasks=[[task("a")], [task("b")]]),
    task("join", "JOIN", joinOn=["a", "b"]),
)


@pytest.fixture(autouse=True)
def no_retries(stock):
    stock.define("a", "b", retryCount=0)


def sub(name, **fields):
    return task(name, "SUB_WORKFLOW", subWorkflowParam={"name": name}, **fields)


def rerun(stock, id, row=None, **fields):
    return stock.workflows.rerun_workflow(
        id, RerunWorkflowRequest(re_run_from_task_id=row and row.task_id, **fields)
    )


def child_of(stock, id):
    return [row.sub_workflow_id for row in stock.get(id).tasks if row.sub_workflow_id][-1]


def three_deep(stock):
    stock.register("a", "b", name="leaf")
    stock.register(sub("leaf"), name="middle")
    root = stock.run(sub("middle"), "c")
    middle = child_of(stock, root)
    return root, middle, child_of(stock, middle)


def operations(stock):
    flows = stock.workflows
    return {
        "pause": flows.pause_workflow,
        "resume": flows.resume_workflow,
        "terminate": flows.terminate_workflow,
        "retry": flows.retry_workflow,
        "restart": flows.restart_workflow,
        "rerun": lambda id: rerun(stock, id),
        "skip": lambda id: flows.skip_task_from_workflow(id, "b", SkipTaskRequest()),
        "remove": flows.remove_workflow,
    }


def bring_to(stock, shared, status):
    id = stock.run("a", "b", timeoutSeconds=1, timeoutPolicy="TIME_OUT_WF")
    {
        "RUNNING": lambda: None,
        "PAUSED": lambda: stock.workflows.pause_workflow(id),
        "COMPLETED": lambda: stock.finish("a", "b"),
        "FAILED": lambda: stock.fail("a"),
        "TIMED_OUT": lambda: shared.advance(1),
        "TERMINATED": lambda: stock.workflows.terminate_workflow(id),
    }[status]()
    return id


ENDED = {"pause": 409, "resume": 409, "skip": 409}
LIVE = {"retry": 404, "restart": 409, "rerun": 409, "remove": 409}


@pytest.mark.parametrize(
    ("status", "refusals", "effects"),
    [
        ("RUNNING", LIVE | {"resume": 409}, {"terminate": "TERMINATED X"}),
        ("PAUSED", LIVE | {"skip": 409}, {"pause": "PAUSED S", "terminate": "TERMINATED X"}),
        (
            "COMPLETED",
            ENDED | {"terminate": 409, "retry": 409},
            {"restart": "RUNNING S", "rerun": "RUNNING S"},
        ),
        ("FAILED", ENDED, {"terminate": "TERMINATED F", "restart": "RUNNING S", "rerun": "RUNNING S"}),
        ("TIMED_OUT", ENDED, {"terminate": "TERMINATED X", "restart": "RUNNING S"}),
        ("TERMINATED", ENDED, {"terminate": "TERMINATED X", "retry": "RUNNING X S", "restart": "RUNNING S"}),
    ],
)
def test_what_each_status_allows(stock, shared, status, refusals, effects):
    id = bring_to(stock, shared, status)
    before = stock.state(id)
    assert before.split()[0] == status
    for name, code in refusals.items():
        with refused(code, status):
            operations(stock)[name](id)
    assert stock.state(id) == before
    for name, state in effects.items():
        shared.cancel_all()
        operations(stock)[name](id := bring_to(stock, shared, status))
        assert stock.state(id) == state, name


def test_an_unknown_id_is_not_found(stock):
    for id in ("0" * 32, "nothing"):
        for operation in (*operations(stock).values(), stock.get, stock.workflows.workflowResourceApi.decide):
            with refused(404, id):
                operation(id)


def test_a_pause_holds_back_retries_and_no_child(stock, shared):
    stock.define("a")
    stock.register("b", name="inner")
    fork = task("fork", "FORK_JOIN", forkTasks=[[task("a")], [sub("inner")]])
    id = stock.run(fork, task("join", "JOIN", joinOn=["a", "inner"]))
    stock.workflows.pause_workflow(id)
    stock.fail("a")
    stock.finish("b")
    stock.reach(child_of(stock, id), "COMPLETED C")
    assert stock.poll("a") == []
    shared.advance(1)

    stock.workflows.resume_workflow(id)

    assert stock.get(id).last_retried_time == shared.now
    stock.finish("a")
    stock.reach(id, "COMPLETED C F C C C")


def test_a_pause_stops_the_workflows_timeout(stock, shared):
    id = stock.run("a", timeoutSeconds=2, timeoutPolicy="TIME_OUT_WF")
    stock.workflows.pause_workflow(id)
    shared.advance(3)
    stock.workflows.resume_workflow(id)
    shared.advance(1.9)
    assert stock.state(id) == "RUNNING S"
    shared.advance(0.1)
    assert stock.state(id) == "TIMED_OUT X"


def test_a_pause_stops_the_timeout_of_a_task_that_no_worker_has(stock, shared):
    stock.define("a", timeoutSeconds=1, responseTimeoutSeconds=1)
    id = stock.run("a")
    stock.finish("a", status="IN_PROGRESS", callback_after_seconds=60)
    stock.workflows.pause_workflow(id)
    shared.advance(2)
    stock.workflows.resume_workflow(id)
    shared.advance(0.9)
    assert stock.state(id) == "RUNNING S"
    shared.advance(0.1)
    assert stock.state(id) == "TIMED_OUT TO"


def test_a_workflow_that_waits_for_a_person_is_running_and_can_be_paused(stock):
    id = stock.run(task("ask", "HUMAN"), "a")
    with refused(409, "RUNNING"):
        stock.workflows.resume_workflow(id)
    stock.workflows.pause_workflow(id)
    stock.tasks.update_task_by_ref_name(id, "ask", "COMPLETED", "yes")
    assert stock.state(id) == "PAUSED C"
    stock.workflows.resume_workflow(id)
    assert stock.state(id) == "RUNNING C S"


def test_terminating_ends_descendants_and_starts_no_failure_workflow(stock):
    root, middle, leaf = three_deep(stock)
    held = stock.take("a")
    stock.workflows.terminate_workflow(root, "no longer wanted")
    assert [stock.state(id) for id in (root, middle, leaf)] == ["TERMINATED X"] * 3
    assert stock.get(root).reason_for_incompletion == "no longer wanted"
    stock.update(held)
    assert stock.state(leaf) == "TERMINATED X"

    id = stock.run("a", failureWorkflow="leaf")
    stock.workflows.terminate_workflow(id)
    assert stock.get(id).output == {}
    stock.workflows.remove_workflow(id)
    with refused(404):
        stock.get(id)


def test_terminating_a_child_terminates_its_ancestors(stock):
    root, middle, leaf = three_deep(stock)
    stock.workflows.terminate_workflow(leaf)
    stock.reach(root, "TERMINATED X")
    assert stock.state(middle) == "TERMINATED X"


def test_a_retry_gives_one_more_attempt_with_no_delay(stock, shared):
    stock.define("a", retryDelaySeconds=2)
    id = stock.run("a")
    stock.fail("a")
    shared.advance(2)
    stock.fail("a")
    stock.workflows.retry_workflow(id)
    rows = stock.get(id).tasks
    assert (rows[2].retry_count, rows[2].callback_after_seconds) == (2, 0)
    assert (rows[2].retried_task_id, stock.get(id).last_retried_time) == (rows[1].task_id, shared.now)
    stock.fail("a")
    assert stock.state(id) == "FAILED F F F"


def test_a_retry_reopens_a_join_and_a_loop_in_place(stock):
    id = stock.run(task("loop", "DO_WHILE", loopCondition="false", loopOver=FORK))
    stock.fail("a")
    assert stock.state(id) == "FAILED X C F X X"
    stock.workflows.retry_workflow(id)
    assert stock.state(id) == "RUNNING IP C F X IP S S"
    stock.finish("a", "b")
    stock.reach(id, "COMPLETED C C F X C C C")


def test_a_workflow_that_ended_itself_has_nothing_to_retry(stock):
    id = stock.run(task("stop", "TERMINATE", {"terminationStatus": "FAILED"}))
    with refused(409, "no task to retry"):
        stock.workflows.retry_workflow(id)


@pytest.mark.parametrize("inside", [False, True])
def test_a_retry_makes_a_new_child_or_goes_on_inside_the_old(stock, inside):
    root, middle, leaf = three_deep(stock)
    stock.finish("a")
    stock.fail("b")
    stock.reach(root, "FAILED F")

    stock.workflows.retry_workflow(root, resume_subworkflow_tasks=inside)

    last = stock.finish("b") if inside else stock.finish("a", "b")
    assert (child_of(stock, root) == middle, last.workflow_instance_id == leaf) == (inside, inside)
    stock.finish("c")
    assert stock.state(root) == ("COMPLETED C C" if inside else "COMPLETED F C C")
    assert stock.state(leaf) == ("COMPLETED C F C" if inside else "FAILED C F")


@pytest.mark.parametrize("operation", ["retry", "restart", "rerun"])
def test_reviving_a_child_reopens_its_ancestors(stock, operation):
    root, middle, leaf = three_deep(stock)
    stock.fail("a")

    operations(stock)[operation](leaf)

    assert [stock.state(id) for id in (middle, root)] == ["RUNNING IP"] * 2
    assert stock.finish("a", "b").workflow_instance_id == leaf
    stock.finish("c")
    assert stock.state(root) == "COMPLETED C C"


@pytest.mark.parametrize(
    ("fields", "state"), [({"optional": True}, "FAILED CWE F"), ({"retryCount": 1}, "FAILED F F")]
)
def test_a_child_that_its_parent_went_on_without_reopens_nothing(stock, fields, state):
    stock.register("a", name="inner")
    id = stock.run(sub("inner", **fields), "a")
    child = stock.fail("a").workflow_instance_id
    stock.fail("a")
    stock.reach(id, state)
    stock.workflows.retry_workflow(child)
    assert (stock.state(child), stock.state(id)) == ("RUNNING F S", state)


def test_a_restart_erases_the_rows_and_keeps_the_definition_unless_told(stock, shared):
    id = stock.run(task("a", inputs={"n": "${workflow.input.n}"}), input={"n": 1})
    stock.finish("a", output={"done": True})
    stock.register("b")
    shared.advance(1)

    stock.workflows.restart_workflow(id)

    workflow = stock.get(id)
    assert (workflow.create_time, workflow.last_retried_time, workflow.output) == (shared.now, 0, {})
    assert [(row.seq, row.retry_count, row.input_data) for row in workflow.tasks] == [(1, 0, {"n": 1})]
    stock.finish("a")
    stock.workflows.restart_workflow(id, use_latest_def=True)
    assert [row.task_def_name for row in stock.get(id).tasks] == ["b"]
    stock.finish("b")
    stock.register("a", version=2)
    with refused(400, "latest registered version"):
        stock.workflows.restart_workflow(id, use_latest_def=True)


def test_only_a_completed_workflow_is_bound_by_restartable(stock):
    id = stock.run("a", restartable=False)
    stock.fail("a")
    stock.workflows.restart_workflow(id)
    stock.finish("a")
    with refused(404, "not restartable"):
        stock.workflows.restart_workflow(id)


def test_a_rerun_from_a_task_keeps_what_came_before_and_replaces_inputs(stock, shared):
    id = stock.run(
        "a", task("b", inputs={"x": 1}), task("c", inputs={"n": "${workflow.input.n}"}), input={"n": 1}
    )
    first, second = stock.finish("a"), stock.finish("b")
    stock.finish("c")
    created = stock.get(id).create_time
    shared.advance(1)

    assert (
        rerun(stock, id, second, workflow_input={"n": 2}, task_input={"x": 2}, correlation_id="again") == id
    )

    workflow = stock.get(id)
    assert (stock.state(id), workflow.tasks[0].task_id) == ("RUNNING C S", first.task_id)
    assert (workflow.input, workflow.correlation_id, workflow.create_time) == ({"n": 2}, "again", created)
    assert [stock.finish(name).input_data for name in "bc"] == [{"x": 2}, {"n": 2}]
    assert stock.state(id) == "COMPLETED C C C"
    with refused(400, "check the id"):
        stock.workflows.rerun_workflow(id, RerunWorkflowRequest(re_run_from_task_id=f"{id}-99"))


def test_a_rerun_in_one_branch_leaves_the_other_done(stock):
    id = stock.run(*FORK)
    row = stock.finish("b", "a")
    assert stock.state(id) == "COMPLETED C C C C"
    rerun(stock, id, row)
    assert stock.state(id) == "RUNNING C S C IP"
    stock.finish("a")
    assert stock.state(id) == "COMPLETED C C C C"


def test_a_rerun_can_name_a_task_of_a_descendant_or_the_sub_workflow_itself(stock):
    root, middle, leaf = three_deep(stock)
    stock.finish("a")
    row = stock.fail("b")
    stock.reach(root, "FAILED F")

    rerun(stock, root, row)

    assert [stock.state(id) for id in (root, middle, leaf)] == ["RUNNING IP", "RUNNING IP", "RUNNING C S"]
    stock.finish("b", "c")
    rerun(stock, root, stock.get(root).tasks[0])
    assert stock.finish("a", "b").workflow_instance_id != leaf
    stock.finish("c")
    assert stock.state(root) == "COMPLETED C C"


def test_a_skip_gives_its_output_to_later_tasks(stock):
    id = stock.run("a", "b", task("c", inputs={"n": "${b.output.n}"}))
    for ref, status in (("a", 409), ("nothing", 400)):
        with refused(status, ref):
            stock.workflows.skip_task_from_workflow(id, ref, SkipTaskRequest())
    stock.workflows.skip_task_from_workflow(id, "b", SkipTaskRequest(task_output={"n": [True, None, "é"]}))
    with refused(409):
        stock.workflows.skip_task_from_workflow(id, "b", SkipTaskRequest())
    assert stock.finish("a", "c").input_data == {"n": [True, None, "é"]}


def test_bulk_actions_say_what_became_of_each(stock):
    bulk = WorkflowBulkResourceApi(stock.workflows.api_client)
    ids = [stock.run("a") for _ in range(3)]
    for call, state in (
        (bulk.pause_workflow, "PAUSED S"),
        (bulk.resume_workflow, "RUNNING S"),
        (bulk.terminate, "TERMINATED X"),
        (bulk.retry, "RUNNING X S"),
        (bulk.terminate, "TERMINATED X X"),
        (bulk.restart, "RUNNING S"),
    ):
        answer = call([*ids, "nothing", ids[0]])
        assert (answer.bulk_successful_results, list(answer.bulk_error_results)) == (ids, ["nothing"])
        assert {stock.state(id) for id in ids} == {state}
