from tests.conductor.shapes import statuses, task


async def test_tasks_pass_data_along_and_the_output_is_resolved(rest):
    tasks = [
        task("a", inputs={"n": "${workflow.input.n}"}),
        task("b", inputs={"said": "got ${a.output.m} of ${a.input.n}"}),
    ]
    id = await rest.start(tasks, {"n": 10**30}, outputParameters={"m": "${a.output.m}"})
    assert statuses(await rest.get(id)) == [("a", "SCHEDULED")]

    await rest.finish("a", {"m": [1, None]})
    b = await rest.finish("b")

    assert b["inputData"] == {"said": f"got [1, null] of {10**30}"}
    workflow = await rest.get(id)
    assert (workflow["status"], workflow["output"]) == ("COMPLETED", {"m": [1, None]})


async def test_a_fork_shows_its_rows_at_once_and_joins_their_outputs(rest):
    fork = task("fork", "FORK_JOIN", forkTasks=[[task("a"), task("c")], [task("b")]])
    id = await rest.start(
        [fork, task("join", "JOIN", joinOn=["c", "b"]), task("d", inputs={"all": "${join.output}"})]
    )
    assert statuses(await rest.get(id)) == [
        ("fork", "COMPLETED"),
        ("a", "SCHEDULED"),
        ("b", "SCHEDULED"),
        ("join", "IN_PROGRESS"),
    ]

    for name in "acb":
        await rest.finish(name, {name: 1})

    assert (await rest.finish("d"))["inputData"] == {"all": {"c": {"c": 1}, "b": {"b": 1}}}
    assert [ref for ref, _ in statuses(await rest.get(id))] == ["fork", "a", "b", "join", "c", "d"]


async def test_a_loop_of_scripts_switches_and_forks(rest):
    twice = task("twice", "INLINE", {"n": "${loop.output.iteration}", "expression": "[$.n, 2 * $.n]"})
    spread = {"forkTaskName": "NOOP", "forkTaskInputs": "${twice.output.result}"}
    case = [task("spread", "FORK_JOIN_DYNAMIC", spread), task("join", "JOIN")]
    pick = task(
        "pick",
        "SWITCH",
        {"n": "${loop.iteration}"},
        evaluatorType="value-param",
        expression="n",
        decisionCases={"2": case},
    )
    loop = task("loop", "DO_WHILE", loopCondition="$.loop['iteration'] < 3", loopOver=[twice, pick])
    total = task(
        "total",
        "JSON_JQ_TRANSFORM",
        {"all": "${loop.output}", "queryExpression": '.all["3"].twice.result | add'},
    )

    workflow = await rest.ended(await rest.start([loop, total]))

    assert (workflow["status"], workflow["output"]) == ("COMPLETED", {"result": 9, "resultList": [9]})
    assert [ref for ref, _ in statuses(workflow)] == [
        "loop", "twice__1", "pick__1", "twice__2", "pick__2", "spread__2", "_NOOP_0__2", "_NOOP_1__2", "join__2",
        "twice__3", "pick__3", "total",
    ]  # fmt: skip


async def test_retrying_a_sub_workflow_reopens_its_parent(rest):
    inner = {"name": "inner", "tasks": [task("work", retryCount=0), task("approve", "HUMAN")]}
    id = await rest.start(
        [task("sub", "SUB_WORKFLOW", subWorkflowParam={"name": "inner", "workflowDefinition": inner})]
    )
    child = (await rest.finish("work", status="FAILED"))["workflowInstanceId"]
    assert (await rest.ended(id))["status"] == "FAILED"

    await rest.call("POST", f"/workflow/{child}/retry")
    assert (await rest.finish("work"))["retryCount"] == 1
    await rest.call("POST", f"/tasks/{child}/approve/COMPLETED", {"by": "finance"})

    assert (await rest.ended(id))["output"] == {"by": "finance", "subWorkflowId": child}
