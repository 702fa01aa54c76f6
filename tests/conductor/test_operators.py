import json

from tests.conductor.forms import (
    broken,
    child,
    ending,
    fork,
    loop,
    noop,
    register,
    results,
    rows,
    run,
    script,
    spread,
    switch,
    terminate,
)
from tests.conductor.shapes import statuses, task


async def test_switches_and_decisions_choose_by_the_text_of_a_value(rest):
    def cases(ref):
        return {
            "decisionCases": {"true": [noop(f"{ref}_yes")], "7": []},
            "defaultCase": [noop(f"{ref}_else")],
        }

    value = {"value": "${workflow.input.value}"}
    tasks = [
        switch("a", value["value"], {}) | cases("a"),
        task("b", "SWITCH", value, evaluatorType="graaljs", expression="$.value", **cases("b")),
        task("c", "DECISION", value, caseValueParam="value", **cases("c")),
        task("d", "DECISION", value, caseExpression="$.value", **cases("d")),
    ]
    for given, text, taken in [
        (True, "true", "yes"),
        (7, "7", ""),
        (None, "null", "else"),
        ("x" * 300,) * 2 + ("else",),
    ]:
        ran = rows(await run(rest, tasks, {"value": given}))
        assert [ref for ref in ran if "_" in ref] == [f"{ref}_{taken}" for ref in "abcd" if taken]
        assert ran["b"]["outputData"] == {"evaluationResult": [text], "selectedCase": text}

    workflow = await run(rest, [tasks[1] | {"expression": "$.no.such", "optional": True}])
    assert (workflow["status"], statuses(workflow)) == ("FAILED", [("b", "FAILED_WITH_TERMINAL_ERROR")])


async def test_expressions_see_the_workflow_and_its_tasks(rest):
    seen = {"workflow": "${workflow}", "a": "${a}", "id": "${CPEWF_TASK_ID}", "later": "${c.output.x}"}
    tasks = [task("a", inputs={"n": 1}), noop("b", **seen), noop("c")]
    await register(rest, "flow", tasks, version=3, inputTemplate={"x": 1, "y": 2}, variables={"v": 0})
    id = await rest.call("POST", "/workflow/flow", {"y": 3}, correlationId="order-1")
    a = await rest.finish("a", {"m": 2})

    b = rows(await rest.ended(id))["b"]

    seen = b["inputData"]
    assert (seen["id"], seen["later"]) == (b["taskId"], None)
    assert seen["workflow"] == {
        "input": {"x": 1, "y": 3}, "output": {}, "variables": {"v": 0}, "status": "RUNNING", "workflowId": id,
        "parentWorkflowId": None, "parentWorkflowTaskId": None, "workflowType": "flow", "version": 3,
        "correlationId": "order-1", "reasonForIncompletion": None, "schemaVersion": 2,
    }  # fmt: skip
    about_a = {
        "input": {"n": 1},
        "output": {"m": 2},
        "status": "COMPLETED",
        "taskId": a["taskId"],
        "pollCount": 1,
    }
    assert seen["a"] | about_a == seen["a"]


async def test_scripts_and_queries_compute(rest):
    java = "$.list.get(1) + $.list.size() + $.map.get('k') + ($.text.equals('a') ? 10 : 0)"
    query = {"n": 2**63 + 1, "queryExpression": ".n, [1, 2][] # a comment"}
    tasks = [
        script("java", java, list=[1, 2], map={"k": 3}, text="a"),
        script("param", "n", evaluatorType="value-param", n=[1]),
        task("lambda", "LAMBDA", {"n": 2, "scriptExpression": "return {twice: 2 * $.n} // a comment"}),
        task("jq", "JSON_JQ_TRANSFORM", query),
        task("bad", "JSON_JQ_TRANSFORM", {"queryExpression": 'error("no")'}),
    ]

    workflow = await run(rest, tasks)

    assert results(workflow) == {"java": 17, "param": [1], "lambda": {"twice": 4}, "jq": 2**63 + 1}
    assert rows(workflow)["jq"]["outputData"]["resultList"] == [2**63 + 1, 1, 2]
    assert (statuses(workflow)[-1], workflow["output"]) == (("bad", "FAILED"), {"error": "no"})


async def test_optional_and_permissive_tasks_let_the_workflow_go_on(rest):
    tasks = [broken("a", optional=True), noop("b", a="${a.status}")]
    workflow = await run(rest, tasks)
    assert (workflow["status"], rows(workflow)["b"]["inputData"]) == (
        "COMPLETED",
        {"a": "COMPLETED_WITH_ERRORS"},
    )

    tasks = [broken("a", permissive=True), script("b", "1")]
    workflow = await run(rest, tasks, outputParameters={"b": "${b.output.result}"})
    assert (workflow["status"], workflow["output"]) == ("FAILED", {"b": 1})
    assert statuses(workflow) == [("a", "FAILED_WITH_TERMINAL_ERROR"), ("b", "COMPLETED")]


async def test_terminate_ends_the_workflow_from_inside_a_branch(rest):
    end = terminate("end", "${workflow.input.status}", terminationReason="enough", workflowOutput={"n": 1})
    tasks = [*fork("fork", [task("go"), loop("loop", 2, end)], [task("never")]), noop("next")]
    for status in ("COMPLETED", "FAILED", "TERMINATED"):
        id = await rest.start(tasks, {"status": status}, outputParameters={"unused": 1})
        await rest.get(id)
        await rest.finish("go")
        workflow = await rest.ended(id)

        assert (workflow["status"], workflow["output"]) == (status, {"n": 1})
        assert status == "COMPLETED" or workflow["reasonForIncompletion"] == "enough"
        assert dict(statuses(workflow)) == {
            "fork": "COMPLETED", "go": "COMPLETED", "never": "CANCELED", "fork_join": "CANCELED",
            "loop": "CANCELED", "end__1": "COMPLETED",
        }  # fmt: skip


async def test_a_childs_ending_is_its_tasks(rest):
    inner = [
        terminate(
            "end", "${workflow.input.status}", workflowOutput={"parent": "${workflow.parentWorkflowId}"}
        )
    ]
    for status, of_task in [("COMPLETED", "COMPLETED"), ("FAILED", "FAILED"), ("TERMINATED", "CANCELED")]:
        workflow = await run(rest, [child("sub", inner, {"status": status})])
        [row] = workflow["tasks"]
        assert (workflow["status"], row["status"]) == (status, of_task)
        assert row["outputData"]["subWorkflowId"] == row["subWorkflowId"]
        assert (await rest.get(row["subWorkflowId"]))["output"] == {"parent": workflow["workflowId"]}

    tasks = [
        child("sub", inner, {"status": "TERMINATED"}, optional=True),
        noop("next", id="${sub.output.subWorkflowId}"),
    ]
    sub, after = (await run(rest, tasks))["tasks"]
    assert (sub["status"], after["inputData"]) == ("COMPLETED_WITH_ERRORS", {"id": sub["subWorkflowId"]})


async def test_a_child_inherits_domains_and_passes_on_its_timeout(rest):
    await register(rest, "inner", [task("work")], timeoutSeconds=1, timeoutPolicy="TIME_OUT_WF")
    await register(
        rest, "flow", [task("sub", "SUB_WORKFLOW", subWorkflowParam={"name": "inner"})], timeoutSeconds=1
    )

    workflow = await rest.ended(
        await rest.call("POST", "/workflow", {"name": "flow", "taskToDomain": {"*": "eu"}})
    )

    assert (workflow["status"], statuses(workflow)) == ("TIMED_OUT", [("sub", "TIMED_OUT")])
    assert (await rest.get(workflow["tasks"][0]["subWorkflowId"]))["taskToDomain"] == {"*": "eu"}


async def test_a_workflows_limit_goes_by_its_key(rest):
    limit = {"concurrentExecLimit": 1, "rateLimitKey": "${workflow.input.shop}"}
    await register(rest, "flow", [task("work", inputs={"n": "${workflow.input.n}"})], rateLimitConfig=limit)
    taken = []
    for n, shop in enumerate("aab"):
        await rest.call("POST", "/workflow/flow", {"n": n, "shop": shop})
        taken += [await rest.take("work")] if n != 1 else []

    await rest.call("POST", "/tasks", {"taskId": taken[0]["taskId"], "status": "COMPLETED"})

    assert [one["inputData"]["n"] for one in [*taken, await rest.take("work")]] == [0, 2, 1]


async def test_children_and_started_workflows_go_by_name_and_version(rest):
    for version in (1, 2):
        about = {"version": version, "correlationId": "${workflow.correlationId}"}
        await register(rest, "inner", [noop("a")], version=version, outputParameters=about)
    await register(rest, "waits", [task("a", "HUMAN")])
    tasks = [
        task("old", "SUB_WORKFLOW", subWorkflowParam={"name": "inner", "version": 1}),
        task("new", "SUB_WORKFLOW", subWorkflowParam={"name": "${workflow.input.name}"}),
        task("start", "START_WORKFLOW", {"startWorkflow": {"name": "waits", "input": {"n": 1}}}),
        task("missing", "SUB_WORKFLOW", subWorkflowParam={"name": "nothing"}),
    ]
    await register(rest, "flow", tasks)

    workflow = await rest.ended(
        await rest.call("POST", "/workflow/flow", {"name": "inner"}, correlationId="c")
    )

    old, new, start, _ = [row["outputData"] for row in workflow["tasks"]]
    assert (old["version"], new["version"], new["correlationId"]) == (1, 2, "c")
    started = await rest.get(start["workflowId"])
    assert (started["status"], started["input"], started["correlationId"]) == ("RUNNING", {"n": 1}, "c")
    assert (
        workflow["status"] == "FAILED" and "no workflow named 'nothing'" in workflow["reasonForIncompletion"]
    )


async def test_a_failure_workflow_starts_unless_somebody_asked_for_the_ending(rest, stack):
    await register(rest, "mend", [noop("a")])
    fields = {"failureWorkflow": "$workflow.input.mend", "failureWorkflowVersion": 1}
    timeout = {"timeoutSeconds": 1, "timeoutPolicy": "TIME_OUT_WF"}
    id = await rest.start([task("a", "HUMAN")], {"mend": "mend"}, **fields)
    await rest.get(id)
    await rest.call("DELETE", f"/workflow/{id}")
    assert (await rest.ended(id))["output"] == {}

    for tasks, more, status in [([broken("a")], {}, "FAILED"), ([task("a", "HUMAN")], timeout, "TIMED_OUT")]:
        failed = await run(rest, tasks, {"mend": "mend"}, **fields, **more)
        while not (
            mending := (await rest.get(failed["workflowId"]))["output"].get("conductor.failure_workflow")
        ):
            pass
        given = (await rest.ended(mending))["input"]
        assert given.pop("failedWorkflow")["status"] == status
        assert given == {
            "mend": "mend",
            "workflowId": failed["workflowId"],
            "reason": failed["reasonForIncompletion"],
            "failureStatus": status,
            "failureTaskId": failed["tasks"][0]["taskId"] if status == "FAILED" else None,
        }
    assert await stack.client.executions.count(deployment="mend.v1") == 2


async def test_waits_end_by_time_or_by_an_update(rest):
    timed = [task("short", "WAIT", {"duration": "1s"}), task("past", "WAIT", {"until": "2001-01-01"})]
    waits = fork(
        "fork",
        timed,
        [task("wait", "WAIT")],
        [task("human", "HUMAN")],
        [task("long", "WAIT", {"duration": "9d"})],
    )
    id = await rest.start([*waits, task("bad", "WAIT", {"until": "${human.output.when}"})])
    assert {rows(await rest.get(id))[ref]["status"] for ref in ("wait", "human", "long")} == {"IN_PROGRESS"}

    for ref in ("wait", "human", "long"):
        await rest.call("POST", f"/tasks/{id}/{ref}/COMPLETED", {"when": "soon"})

    workflow = await rest.ended(id)
    short = rows(workflow)["short"]
    assert short["endTime"] - workflow["startTime"] >= 1000
    assert statuses(workflow)[-1] == ("bad", "FAILED_WITH_TERMINAL_ERROR")


async def test_a_dynamic_task_is_named_by_its_input(rest):
    await rest.call("POST", "/metadata/taskdefs", [{"name": "ship"}])
    tasks = [task("any", "DYNAMIC", {"which": "${workflow.input.which}"}, dynamicTaskNameParam="which")]
    id = await rest.start(tasks, {"which": "ship"})
    await rest.finish("ship", {"n": 1})
    assert ending(await rest.ended(id)) == ("COMPLETED", {"n": 1})

    status, reason = ending(await run(rest, tasks, {"which": "fly"}))
    assert status == "FAILED" and "no task definition named 'fly'" in reason


async def test_events_are_delivered_to_sources(rest, stack):
    await register(rest, "listener", [noop("a")])
    tasks = [
        task("own", "EVENT", {"n": 1}, sink="conductor"),
        task("other", "EVENT", {"n": 2, "asyncComplete": True}, sink="headrace:${workflow.input.to}"),
    ]
    id = await rest.start(tasks, {"to": "listener.v1"})
    while not (heard := [one async for one in stack.client.executions.list(deployment="listener.v1")]):
        pass

    given = (await rest.ended(heard[0].id))["input"]
    assert (given["n"], given["workflowInstanceId"], given["workflowType"]) == (2, id, "flow")
    assert statuses(await rest.get(id)) == [("own", "COMPLETED"), ("other", "IN_PROGRESS")]
    [event] = [one async for one in stack.client.events.list(source="conductor.flow.own")]
    assert json.loads((await stack.client.events.get(event.id)).body)["n"] == 1
    await rest.call("POST", f"/tasks/{id}/other/COMPLETED", {"ok": True})
    assert ending(await rest.ended(id)) == ("COMPLETED", {"ok": True})


async def test_large_values_pass_through_every_kind_of_task(rest):
    tasks = [
        task("work", inputs={"text": "${workflow.input.text}"}),
        task("set", "SET_VARIABLE", {"text": "${work.output.text}"}),
        loop(
            "loop",
            2,
            child(
                "sub",
                [script("it", "$.text", text="${workflow.input.text}")],
                {"text": "${workflow.variables.text}"},
            ),
        ),
        *spread(
            "fork",
            {
                "forkTaskType": "INLINE",
                "forkTaskInputs": [{"expression": "$.t", "t": "${sub.output.result}"}] * 2,
            },
        ),
        task("again", "SET_VARIABLE", {"more": "${fork_join.output._INLINE_1.result}"}),
    ]
    for size, last in [(9000, "COMPLETED"), (140_000, "FAILED_WITH_TERMINAL_ERROR")]:
        id = await rest.start(tasks, {"text": "x" * size})
        assert (await rest.finish("work", {"text": "y" * size}))["inputData"] == {"text": "x" * size}
        workflow = await rest.ended(id)
        again = workflow["tasks"][-1]
        assert (again["inputData"], again["status"]) == ({"more": "y" * size}, last)
    assert "over the limit of 262,144" in workflow["reasonForIncompletion"]
    assert workflow["variables"].keys() == {"text"}
