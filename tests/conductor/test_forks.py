from tests.conductor.forms import (
    broken,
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
)
from tests.conductor.shapes import statuses, task


async def test_a_join_waits_only_for_what_it_names(rest):
    branches = [task("a"), task("a_tail")], [task("b")], [task("free")]
    id = await rest.start(
        [*fork("fork", *branches, on=["a", "b"]), task("next", inputs={"x": "${a.output.x}"})]
    )

    await rest.finish("a", {"x": 1})
    tail = await rest.take("a_tail")
    assert rows(await rest.get(id))["fork_join"]["status"] == "IN_PROGRESS"
    await rest.finish("b")
    assert (await rest.finish("next"))["inputData"] == {"x": 1}
    await rest.finish("free")
    workflow = await rest.get(id)
    assert (workflow["status"], rows(workflow)["fork_join"]["outputData"]) == ("RUNNING", {"a": {"x": 1}})

    await rest.call("POST", "/tasks", {"taskId": tail["taskId"], "status": "COMPLETED"})
    assert (await rest.ended(id))["status"] == "COMPLETED"


async def test_a_join_on_the_middle_of_a_branch_waits_in_each_iteration_and_after_a_retry(rest):
    body = fork("fork", [task("a", retryCount=0), noop("tail")], [noop("b")], on=["a", "b"])
    id = await rest.start([loop("loop", 2, *body)])
    await rest.finish("a", {"n": 1})
    await rest.finish("a", status="FAILED")
    assert rows(await rest.ended(id))["fork_join__2"]["status"] == "CANCELED"

    await rest.call("POST", f"/workflow/{id}/retry")
    await rest.finish("a", {"n": 2})

    ran = rows(await rest.ended(id))
    assert [ran[f"fork_join__{n}"]["outputData"] for n in (1, 2)] == [{"a": {"n": 1}}, {"a": {"n": 2}}]


async def test_a_branch_sees_the_outputs_and_variables_of_another(rest):
    setter = [task("set", "SET_VARIABLE", {"n": "${loop.output.iteration}"}), task("first")]
    reader = [task("second"), noop("read", n="${workflow.variables.n}", said="${first.output.n}")]
    id = await rest.start([loop("loop", 2, *fork("fork", setter, reader))])

    for n in (1, 2):
        await rest.finish("first", {"n": n})
        await rest.finish("second")

    ran = rows(await rest.ended(id))
    assert [ran[f"read__{n}"]["inputData"] for n in (1, 2)] == [{"n": 1, "said": 1}, {"n": 2, "said": 2}]


async def test_a_failure_in_a_branch_decides_the_join(rest):
    required = await run(rest, [*fork("fork", [broken("a")], [task("never")]), noop("next")])
    assert (required["status"], rows(required)["fork_join"]["status"]) == ("FAILED", "CANCELED")

    optional = await run(rest, [*fork("fork", [broken("a", optional=True)], [noop("b")]), noop("next")])
    assert (optional["status"], rows(optional)["fork_join"]["status"]) == (
        "COMPLETED",
        "COMPLETED_WITH_ERRORS",
    )

    id = await rest.start([*fork("fork", [broken("a", permissive=True)], [task("b")]), noop("next")])
    await rest.finish("b")
    permissive = await rest.ended(id)
    assert permissive["status"] == "FAILED"
    assert statuses(permissive)[1:] == [
        ("a", "FAILED_WITH_TERMINAL_ERROR"),
        ("b", "COMPLETED"),
        ("fork_join", "FAILED"),
    ]


async def test_joins_in_a_loop_go_by_the_current_iteration(rest):
    pick = switch("pick", "${loop.output.iteration}", {"1": [script("one", "1")], "2": [script("two", "2")]})
    either = task("either", "EXCLUSIVE_JOIN", joinOn=["one", "two"], defaultExclusiveJoinTask=["zero"])
    body = [*fork("fork", [pick, either], on=["one", "either"])]

    workflow = await run(rest, [script("zero", "0"), loop("loop", 3, *body)])

    assert [results(workflow)[f"either__{n}"] for n in (1, 2, 3)] == [1, 2, 0]
    assert rows(workflow)["fork_join__2"]["outputData"] == {"either": {"result": 2}}


async def test_each_form_of_dynamic_fork(rest):
    await register(rest, "double", [script("it", "2 * $.n", n="${workflow.input.input}")])
    listed = {"tasks": [script("x", "$.a + $.b", a="${workflow.input.a}")], "inputs": {"x": {"b": 2}}}
    old = {"all": {"dynamicTasks": [{"taskName": "work", "referenceName": "y", "input": {"k": 1}}]}}
    id = await rest.start(
        [
            *spread("same", {"forkTaskName": "work", "forkTaskInputs": "${workflow.input.items}"}),
            *spread("listed", listed, dynamicForkTasksParam="tasks", dynamicForkTasksInputParamName="inputs"),
            *spread("old", old, dynamicForkJoinTasksParam="all"),
            *spread("subs", {"forkTaskWorkflow": "double", "forkTaskInputs": [3, 4]}),
            *spread("none", {"forkTaskName": "work", "forkTaskInputs": []}),
        ],
        {"a": 1, "items": [{"text": "${workflow.input.a}"}]},
        outputParameters={
            "x": "${x.output.result}",
            "y": "${old_join.output}",
            "subs": "${subs_join.output.*.result}",
        },
    )

    first, second = await rest.finish("work"), await rest.finish("work", {"done": True})

    assert (first["referenceTaskName"], first["inputData"]) == (
        "_work_0",
        {"text": "${workflow.input.a}", "__index": 0},
    )
    assert (second["referenceTaskName"], second["inputData"]) == ("y", {"k": 1})
    assert ending(await rest.ended(id)) == ("COMPLETED", {"x": 3, "y": {"y": {"done": True}}, "subs": [6, 8]})


async def test_dynamic_forks_side_by_side_name_their_tasks_apart_and_may_be_optional(rest):
    inputs = {"forkTaskType": "INLINE", "forkTaskInputs": [{"expression": "1"}, {"expression": "no such"}]}

    workflow = await run(
        rest, fork("fork", spread("a", inputs, optional=True), spread("b", inputs, optional=True))
    )

    assert workflow["status"] == "COMPLETED"
    assert {ref for ref, status in statuses(workflow) if status == "COMPLETED_WITH_ERRORS"} == {
        "_INLINE_1", "a_join", "_b_INLINE_1", "b_join",
    }  # fmt: skip


async def test_each_retry_of_a_dynamic_fork_counts_on_from_the_last(rest):
    await rest.call("POST", "/metadata/taskdefs", [{"name": "work", "retryCount": 0}])
    id = await rest.start(spread("fork", {"forkTaskName": "work", "forkTaskInputs": [1, 2, 3]}))
    for count in range(3):
        assert [
            row["retryCount"] for row in rows(await rest.get(id)).values() if row["taskType"] == "work"
        ] == [count] * 3
        await rest.finish("work", status="FAILED")
        await rest.ended(id)
        await rest.call("POST", f"/workflow/{id}/retry")


async def test_a_dynamic_fork_of_bad_data_fails_and_says_why(rest):
    tasks = spread("fork", {"tasks": "${workflow.input.tasks}"}, dynamicForkTasksParam="tasks", optional=True)
    for given, cause in [
        (None, "must be a list"),
        ([noop("a"), noop("a")], "taken"),
        ([task("a", "KAFKA_PUBLISH")], "does not support"),
        ([loop("a", 2, noop("b"))], "sub-workflow"),
    ]:
        status, reason = ending(await run(rest, tasks, {"tasks": given}))
        assert status == "FAILED" and "task 'fork'" in reason and cause in reason
