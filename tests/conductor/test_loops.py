import pytest

from headrace_conductor.core import Core
from tests.conductor.forms import broken, child, ending, fork, loop, noop, results, rows, run, script, spread
from tests.conductor.shapes import statuses, task


async def test_a_condition_sees_inputs_the_body_and_earlier_iterations(rest):
    double = script("double", "2 * ($.last || 1)", last="${double.output.result}")
    condition = "$.double.result < $.items * $.loop['1'].double.result"
    outputs = {
        "loop": "${loop.output}",
        "second": "${double__2.output.result}",
        "last": "${double.iteration}",
    }

    workflow = await run(
        rest,
        [loop("loop", None, double, inputs={"items": 4}, loopCondition=condition)],
        outputParameters=outputs,
    )

    turns = {str(n): {"double": {"result": 2**n}} for n in (1, 2, 3)}
    assert ending(workflow) == ("COMPLETED", {"loop": {"iteration": 3} | turns, "second": 4, "last": 3})


async def test_a_loop_goes_over_items(rest):
    def each(ref, **fields):
        body = script(
            f"{ref}_body", "[$.i, $.it]", i=f"${{{ref}.output.loopIndex}}", it=f"${{{ref}.output.loopItem}}"
        )
        return loop(ref, fields.pop("times", None), body, **fields)

    tasks = [
        each("all", items="${workflow.input.list}"),
        each("some", inputs={"_items": "${workflow.input.list}"}, times=1),
        each("none", inputs={"_items": []}),
    ]
    workflow = await run(rest, tasks, {"list": ["a", None]})

    assert results(workflow) == {"all_body__1": [0, "a"], "all_body__2": [1, None], "some_body__1": [0, "a"]}
    assert statuses(workflow)[-1] == ("none", "COMPLETED")
    status, reason = ending(await run(rest, tasks, {"list": "ab"}))
    assert status == "FAILED" and "must be a list" in reason


async def test_a_loop_counts_with_a_variable_and_keeps_its_last_iterations(rest):
    body = (
        script("less", "$.n - 1", n="${workflow.variables.n}"),
        task("set", "SET_VARIABLE", {"n": "${less.output.result}"}),
    )
    inputs = {"n": "${workflow.variables.n}", "keepLastN": 2}

    workflow = await run(
        rest, [loop("loop", None, *body, inputs=inputs, loopCondition="$.n")], variables={"n": 4, "m": 1}
    )

    assert (workflow["variables"], results(workflow)) == ({"n": 0, "m": 1}, {"less__3": 1, "less__4": 0})
    assert rows(workflow)["loop"]["outputData"].keys() == {"iteration", "3", "4"}


async def test_loops_forks_and_children_nest(rest):
    at = {"outer": "${outer.output.iteration}", "inner": "${inner.output.iteration}"}
    leaf = child("leaf", [script("it", "10 * $.at.outer + $.at.inner", at="${workflow.input}")], at)
    inner = loop("inner", 2, *fork("pair", [leaf], [noop("other")]))

    workflow = await run(
        rest,
        [loop("outer", 2, *fork("fork", [inner], [noop("beside")]))],
        outputParameters={"one": "${leaf__1__2.output.result}", "last": "${inner.output.1.leaf.result}"},
    )

    assert results(workflow) == {"leaf__1__1": 11, "leaf__1__2": 12, "leaf__2__1": 21, "leaf__2__2": 22}
    assert ending(workflow) == ("COMPLETED", {"one": 12, "last": 21})
    assert {status for _, status in statuses(workflow)} == {"COMPLETED"}
    assert len(rows(workflow)) == len(workflow["tasks"]) == 25


async def test_failures_in_a_loop(rest):
    bad = loop("loop", None, noop("a"), loopCondition="$.no.such")
    workflow = await run(rest, [bad, noop("next")])
    assert statuses(workflow) == [("loop", "FAILED_WITH_TERMINAL_ERROR"), ("a__1", "COMPLETED")]
    assert "loopCondition of task 'loop'" in workflow["reasonForIncompletion"]

    workflow = await run(rest, [bad | {"optional": True}, noop("next")])
    assert statuses(workflow) == [
        ("loop", "COMPLETED_WITH_ERRORS"),
        ("a__1", "COMPLETED"),
        ("next", "COMPLETED"),
    ]

    workflow = await run(rest, [loop("loop", 2, broken("a", optional=True))])
    assert (workflow["status"], statuses(workflow)[-1]) == ("COMPLETED", ("a__2", "COMPLETED_WITH_ERRORS"))

    once = script("a", "if ($.n == 1) throw 1", {"permissive": True}, n="${loop.output.iteration}")
    workflow = await run(rest, [loop("loop", 2, once, noop("b"))])
    assert (workflow["status"], statuses(workflow)[-1]) == ("FAILED", ("b__1", "COMPLETED"))


LIST = "${workflow.input.list}"
JOBS = {
    "items": [loop("loop", None, noop("a", item="${loop.output.loopItem}", last="${a.status}"), items=LIST)],
    "condition": [
        loop("loop", "$.loop_end", noop("a"), inputs={"loop_end": "${workflow.input.list.length()}"})
    ],
    "fork": spread("fork", {"forkTaskType": "NOOP", "forkTaskInputs": LIST}),
}


@pytest.mark.parametrize("job", JOBS)
async def test_the_gateway_reads_in_proportion_to_the_job(job, rest, stack, monkeypatch):
    call, read = Core.call, []

    async def counted(*arguments, **options):
        answer = await call(*arguments, **options)
        read[-1] += answer.ByteSize()
        return answer

    monkeypatch.setattr(Core, "call", counted)
    for size in (10, 40):
        read.append(0)
        await stack.client.executions.wait(await rest.start(JOBS[job], {"list": ["x" * 500] * size}))

    assert 2 * read[0] < read[1] < 5 * read[0]
