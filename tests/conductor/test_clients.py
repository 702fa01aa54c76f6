"""The stock client's calls that define, start, await and signal workflows."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from conductor.client.http.models import StartWorkflowRequest, TaskDef, WorkflowDef, WorkflowTask
from conductor.client.http.models.start_workflow_request import IdempotencyStrategy
from conductor.client.http.models.workflow_test_request import TaskMock, WorkflowTestRequest
from conductor.client.workflow.conductor_workflow import ConductorWorkflow
from conductor.client.workflow.task.fork_task import ForkTask
from conductor.client.workflow.task.set_variable_task import SetVariableTask
from conductor.client.workflow.task.simple_task import SimpleTask
from conductor.client.workflow.task.switch_task import SwitchTask
from conductor.client.workflow.task.wait_task import WaitTask

from tests.conductor.shapes import task
from tests.conductor.stock import refused


def test_workflow_definitions_have_versions(stock):
    metadata = stock.metadata

    def definition(version, ref):
        return WorkflowDef(
            name="a/b {c}", version=version, tasks=[WorkflowTask(name=ref, task_reference_name=ref)]
        )

    metadata.register_workflow_def(definition(10, "new"), overwrite=False)
    metadata.update_workflow_def(definition(9, "old"))
    metadata.update_workflow_def(definition(9, "old"), overwrite=False)
    for call, version in ((metadata.register_workflow_def, 9), (metadata.update_workflow_def, 10)):
        with refused(409, f"already has version {version}"):
            call(definition(version, "old"), overwrite=False)

    latest = metadata.get_workflow_def("a/b {c}")
    assert (latest.version, latest.timeout_policy, latest.restartable) == (10, "ALERT_ONLY", True)
    assert metadata.get_workflow_def("a/b {c}", 9).tasks[0].name == "old"
    assert [one.version for one in metadata.get_all_workflow_defs()] == [9, 10]
    ids = [stock.workflows.start_workflow_by_name("a/b {c}", {}, version) for version in (None, 9)]
    metadata.unregister_workflow_def("a/b {c}", 10)
    ids.append(stock.start("a/b {c}"))
    assert [stock.get(id).tasks[0].task_def_name for id in ids] == ["new", "old", "old"]
    for call in (
        metadata.get_workflow_def,
        metadata.unregister_workflow_def,
        lambda n, v: stock.start(n, version=v),
    ):
        with refused(404, "version 10"):
            call("a/b {c}", 10)


def test_task_definitions_are_stored_with_their_defaults(stock):
    metadata = stock.metadata
    with refused(404):
        metadata.update_task_def(TaskDef(name="a"))
    metadata.register_task_def(TaskDef(name="a", description="charges"))
    stored = metadata.get_task_def("a")
    assert (stored.retry_count, stored.retry_delay_seconds, stored.response_timeout_seconds) == (3, 60, 3600)
    assert (stored.retry_logic, stored.timeout_policy, stored.description) == (
        "FIXED",
        "TIME_OUT_WF",
        "charges",
    )
    stored.retry_count = 0
    metadata.update_task_def(stored)
    assert [one.retry_count for one in metadata.get_all_task_defs()] == [0]
    metadata.unregister_task_def("a")
    with refused(404):
        metadata.get_task_def("a")
    for fields, words in (
        ({"timeoutSeconds": 60}, "responseTimeoutSeconds 3600"),
        ({"timeoutSeconds": 9, "responseTimeoutSeconds": 9, "totalTimeoutSeconds": 8}, "totalTimeoutSeconds"),
        ({"responseTimeoutSeconds": 0}, "at least 1"),
        ({"backoffScaleFactor": 0}, "backoffScaleFactor"),
        ({"retryLogic": "SOMETIMES"}, "retryLogic"),
    ):
        with refused(400, words):
            stock.define("a", **fields)


def test_a_built_workflow_runs_registered_or_not(stock):
    built = ConductorWorkflow(stock.executor, "built", 1)
    first = SimpleTask("a", "first").input_parameter("n", built.input("n"))
    choice = SwitchTask("choice", first.output("size")).switch_case("big", [SimpleTask("b", "second")])
    fork = ForkTask("fork", [[choice], [SetVariableTask("note").input_parameter("seen", built.input("n"))]])
    built >> first >> fork >> SimpleTask("c", "last")
    built.output_parameters({"size": first.output("size")})
    unregistered = built.start_workflow_with_input({"n": 1}, correlation_id="order-1", priority=7)
    assert stock.metadata.get_all_workflow_defs() == []
    built.register(overwrite=True)

    for id in (unregistered, stock.workflows.start_workflow_by_name("built", {"n": 1}, 1, "order-1", 7)):
        stock.finish("a", output={"size": "big"})
        last = stock.finish("b", "c")
        stock.reach(id, "COMPLETED" + " C" * 7)
        status = stock.workflows.get_workflow_status(id, include_output=True, include_variables=True)
        assert (status.output, status.variables, status.correlation_id) == (
            {"size": "big"},
            {"seen": 1},
            "order-1",
        )
        read = stock.tasks.get_task(last.task_id)
        assert (read.status, read.seq, read.workflow_priority, read.workflow_type) == (
            "COMPLETED",
            7,
            7,
            "built",
        )
        assert stock.workflows.workflowResourceApi.get_execution_status(id, include_tasks=False).tasks == []


def test_a_single_poll_takes_the_highest_priority(stock):
    stock.register("a")
    ids = [stock.get(stock.start(priority=priority)).workflow_id for priority in (0, 50)]
    assert stock.tasks.get_queue_size_for_task("a") == 2
    assert [stock.tasks.poll_task("a").workflow_instance_id for _ in ids] == ids[::-1]
    assert not stock.tasks.poll_task("a").task_id
    with refused(400, "5,000"):
        stock.tasks.batch_poll_tasks("a", timeout_in_millisecond=5001)


def test_idempotency_keys(stock):
    stock.register("a")

    def start(strategy):
        return stock.start(idempotency_key="once", idempotency_strategy=strategy)

    ids = [start(IdempotencyStrategy.FAIL)]
    assert start(IdempotencyStrategy.RETURN_EXISTING) == ids[0]
    with refused(409, ids[0]):
        start(IdempotencyStrategy.FAIL)
    for _ in range(2):
        with refused(409, ids[-1]):
            start("FAIL_ON_RUNNING")
        stock.workflows.terminate_workflow(ids[-1])
        stock.workflows.remove_workflow(ids[-1])
        ids.append(start("FAIL_ON_RUNNING"))
    assert len(set(ids)) == 3


def test_execute_answers_at_the_end_at_a_named_task_or_when_its_time_is_up(stock):
    stock.register("a", "b", outputParameters={"n": "${a.output.n}"})
    with ThreadPoolExecutor() as pool:
        whole = pool.submit(stock.executor.execute, "flow", 1, wait_for_seconds=100, request_id="asked")
        stock.finish("a", "b", output={"n": 1})
        run = whole.result()
        assert (run.status, run.output, run.request_id, len(run.tasks)) == ("COMPLETED", {"n": 1}, "asked", 2)
        part = pool.submit(stock.executor.execute, "flow", 1, wait_until_task_ref="a", wait_for_seconds=100)
        stock.finish("a")
        assert [row.status for row in part.result().tasks] == ["COMPLETED", "SCHEDULED"]
    run = stock.executor.execute_workflow(StartWorkflowRequest(name="flow", version=0), wait_for_seconds=1)
    assert (run.status, run.output) == ("RUNNING", {})


def test_tasks_are_updated_by_reference_name(stock):
    built = ConductorWorkflow(stock.executor, "built", 1)
    built >> WaitTask("first") >> WaitTask("second")
    id = built.execute(wait_for_seconds=100).workflow_id
    with refused(404, "second"):
        stock.tasks.update_task_by_ref_name(id, "second", "COMPLETED", 1)
    with refused(400, "status"):
        stock.tasks.update_task_by_ref_name(id, "first", "DONE", 1)
    task_id = stock.tasks.update_task_by_ref_name(id, "first", "COMPLETED", 1)
    assert stock.tasks.get_task(task_id).output_data == {"result": 1}
    ended = stock.tasks.update_task_sync(id, "second", "FAILED", {"why": "no"})
    assert (ended.status, ended.output) == ("FAILED", {"why": "no"})


def test_signals_reach_the_task_that_waits_in_a_sub_workflow(stock):
    waits = [task(f"wait{n}", "WAIT", {"n": n}) for n in range(4)]
    stock.register(*waits, task("ask", "HUMAN"), name="inner")
    stock.register(task("inner", "SUB_WORKFLOW", subWorkflowParam={"name": "inner"}))
    executor, request = stock.executor, StartWorkflowRequest(name="flow", version=1)

    blocked = executor.execute_workflow_with_return_strategy(
        request, None, 100, return_strategy="BLOCKING_TASK"
    )

    id, child = blocked.target_workflow_id, blocked.workflow_id
    assert (blocked.reference_task_name, blocked.input, child) == (
        "wait0",
        {"n": 0},
        stock.get(id).tasks[0].sub_workflow_id,
    )
    with refused(409, "update those"):
        stock.tasks.update_task_by_ref_name(id, "inner", "COMPLETED", 1)
    with refused(400, "returnStrategy"):
        executor.signal(id, "COMPLETED", {}, "WHATEVER")
    assert executor.signal(id, "COMPLETED", {}, "BLOCKING_TASK_INPUT").input == {"n": 1}
    assert executor.signal(id, "COMPLETED", {}, "BLOCKING_WORKFLOW").workflow_id == child
    answer = executor.signal(id, "COMPLETED", {})
    assert (answer.response_type, answer.workflow_id, answer.target_workflow_status) == (
        "TARGET_WORKFLOW",
        id,
        "RUNNING",
    )
    executor.signal_async(id, "COMPLETED", {})
    answer = executor.signal(id, "COMPLETED", {"by": "finance"})
    assert (answer.target_workflow_status, answer.output["by"]) == ("COMPLETED", "finance")
    with refused(404, "no open WAIT"):
        executor.signal_async(id, "COMPLETED", {})


def trial(stock, **fields):
    return stock.workflows.test_workflow(WorkflowTestRequest(name="flow", **fields))


def test_a_test_run_takes_its_results_from_mocks(stock, shared):
    stock.register("b", task("ask", "HUMAN"), name="inner")
    loop = task("loop", "DO_WHILE", loopCondition="$.c.more", loopOver=[task("c")])
    stock.register(
        "a",
        task("call", "HTTP", {"uri": f"{shared.url}/nothing"}),
        task("inner", "SUB_WORKFLOW", subWorkflowParam={"name": "inner"}),
        loop,
        outputParameters={"a": "${a.output.n}", "call": "${call.output.n}", "inner": "${inner.output.n}"},
    )
    mocks = {
        "a": [TaskMock(), {"output": {"n": 1}}],
        "call": [{"output": {"n": 2}}],
        "c__1": [{"output": {"more": True}}],
        "c": [{"output": {"more": False}}],
    }
    # Its constructor loses the status.
    mocks["a"][0].status = "FAILED"
    inner = WorkflowTestRequest(
        name="inner", task_ref_to_mock_output={"b": [{}], "ask": [TaskMock(output={"n": 3})]}
    )

    tried = trial(stock, task_ref_to_mock_output=mocks, sub_workflow_test_request={"inner": inner})

    assert (tried.status, tried.output) == ("COMPLETED", {"a": 1, "call": 2, "inner": 3})
    assert [row.task_type for row in tried.tasks] == ["a", "a", "HTTP", "SUB_WORKFLOW", "DO_WHILE", "c", "c"]
    assert stock.workflows.search(query=f"workflowId = {tried.workflow_id}").results == []


def test_a_test_run_stops_at_a_task_with_no_mock_and_gives_it_to_no_worker(stock):
    stock.define("a", timeoutSeconds=1, responseTimeoutSeconds=1)
    stock.register("a", "b")
    tried = trial(stock, task_ref_to_mock_output={"a": [{}]})
    assert (tried.status, [row.status for row in tried.tasks]) == ("RUNNING", ["COMPLETED", "SCHEDULED"])
    assert (tried.tasks[1].domain, stock.state(tried.workflow_id)) == ("headrace-test", "TERMINATED C X")
    with refused(400, "cannot time out"):
        trial(stock, task_ref_to_mock_output={"a": [{"executionTime": 2000}]})


def test_executions_can_be_held_and_released_natively(stock, shared):
    native = shared.native
    stock.register(task("ask", "HUMAN"), "a", name="held")
    native.deployments.switch_off("held.v1")
    id = stock.start("held", correlation_id="held")
    assert (native.executions.get(id).status, stock.state(id)) == ("HELD", "RUNNING")
    assert [one.workflow_id for one in stock.workflows.search(query="workflowType = held").results] == [id]

    native.deployments.switch_on("held.v1")
    native.operations.wait(native.deployments.release("held.v1").id)

    assert stock.state(id) == "RUNNING IP"
    native.executions.resume(id, {"by": "the console"})
    stock.finish("a", output={"n": 1})
    assert stock.get(id).tasks[0].output_data == {"by": "the console"}
    execution = native.executions.get(id)
    assert (execution.workflow_status, execution.steps["a"].output) == ("COMPLETED", {"n": 1})


@pytest.mark.parametrize(
    "call",
    [
        lambda stock, id: stock.workflows.update_variables(id, {"n": 1}),
        lambda stock, id: stock.workflows.send_message(id, {"n": 1}),
        lambda stock, id: stock.tasks.taskResourceApi.search1(),
        lambda stock, id: stock.tasks.taskResourceApi.requeue_pending_task("a"),
        lambda stock, id: stock.metadata.get_workflow_tags("flow"),
    ],
)
def test_a_call_that_is_not_supported_says_so(stock, call):
    with refused(404, "Conductor API has no"):
        call(stock, "0" * 32)
