"""Every supported operator, as conductor-python's builder writes it."""

from conductor.client.configuration.configuration import Configuration
from conductor.client.http.api_client import ApiClient
from conductor.client.http.models import StartWorkflowRequest
from conductor.client.workflow.conductor_workflow import ConductorWorkflow
from conductor.client.workflow.task.do_while_task import DoWhileTask, ForEachTask, LoopTask
from conductor.client.workflow.task.dynamic_fork_task import DynamicForkTask
from conductor.client.workflow.task.dynamic_task import DynamicTask
from conductor.client.workflow.task.event_task import ConductorEventTask
from conductor.client.workflow.task.fork_task import ForkTask
from conductor.client.workflow.task.http_task import HttpInput, HttpMethod, HttpTask
from conductor.client.workflow.task.human_task import HumanTask
from conductor.client.workflow.task.inline import InlineTask
from conductor.client.workflow.task.javascript_task import JavascriptTask
from conductor.client.workflow.task.join_task import JoinTask
from conductor.client.workflow.task.json_jq_task import JsonJQTask
from conductor.client.workflow.task.set_variable_task import SetVariableTask
from conductor.client.workflow.task.simple_task import SimpleTask
from conductor.client.workflow.task.start_workflow_task import StartWorkflowTask
from conductor.client.workflow.task.sub_workflow_task import InlineSubWorkflowTask, SubWorkflowTask
from conductor.client.workflow.task.switch_task import SwitchTask
from conductor.client.workflow.task.terminate_task import TerminateTask, WorkflowStatus
from conductor.client.workflow.task.wait_task import WaitForDurationTask, WaitTask, WaitUntilTask

from tests.conductor.forms import ending, noop, results, rows


async def test_the_builders_operators_run(rest):
    client = ApiClient(Configuration(server_api_url=rest.url))
    inner = ConductorWorkflow(None, "inner", 1) >> InlineTask("it", "$.n + 1", {"n": "${workflow.input.n}"})
    spread = DynamicForkTask("spread", join_task=JoinTask("gather"))
    spread.input_parameters = {"dynamicTasks": [noop("forked")], "dynamicTasksInputs": {"forked": {"n": 1}}}
    # The gateway's own port, which it must refuse to call.
    call = HttpTask("call", HttpInput(HttpMethod.POST, rest.url, {"a": ["b"]}, read_timeout=500, body={}))
    call.optional = True
    flow = ConductorWorkflow(None, "flow", 1)
    for step in [
        work := SimpleTask("work", "work"),
        DynamicTask("work", "chosen"),
        HumanTask("human", "Approve"),
        SetVariableTask("set").input_parameter("n", work.output("n")),
        SwitchTask("by_value", work.output("n")).switch_case("1", JavascriptTask("one", "1")),
        SwitchTask("by_script", "1 + 1", use_javascript=True).default_case(JsonJQTask("jq", "2")),
        LoopTask("twice", 2, [InlineTask("turn", "3")]),
        DoWhileTask("once", "false", [ForkTask("pair", [[InlineTask("a", "4")]], join_on=["a"])]),
        ForEachTask(
            "each", [InlineTask("item", "$.it", {"it": "${each.output.loopItem}"})], work.output("list")
        ),
        [
            [WaitForDurationTask("wait", 0), WaitUntilTask("until", "2001-01-01 10:00 PST")],
            WaitTask("wait_until", wait_until="2001-01-01"),
        ],
        spread,
        SubWorkflowTask("named", "inner").input_parameter("n", 6),
        InlineSubWorkflowTask("inline", inner).input_parameter("n", "${workflow.variables.n}"),
        StartWorkflowTask("start", "inner", StartWorkflowRequest(input={"n": 1})),
        ConductorEventTask("event", "done"),
        call,
        TerminateTask("end", WorkflowStatus.TERMINATED, "enough"),
    ]:
        flow >>= step
    definitions = client.sanitize_for_serialization([inner.to_workflow_def(), flow.to_workflow_def()])
    await rest.call("PUT", "/metadata/workflow", definitions)
    await rest.call("POST", "/metadata/taskdefs", [{"name": "work"}])

    id = await rest.call("POST", "/workflow/flow", {})
    await rest.finish("work", {"n": 1, "list": [5, 6]})
    await rest.finish("work")
    await rest.call("POST", f"/tasks/{id}/human/COMPLETED", {})

    workflow = await rest.ended(id)
    assert ending(workflow) == ("TERMINATED", "enough")
    assert results(workflow) == {
        "one": 1, "jq": 2, "turn__1": 3, "turn__2": 3, "a__1": 4, "item__1": 5, "item__2": 6,
        "named": 7, "inline": 2,
    }  # fmt: skip
    ran = rows(workflow)
    assert "is not a public address" in ran["call"]["outputData"]["response"]
    assert [ref for ref, row in ran.items() if row["status"] != "COMPLETED"] == ["call"]
