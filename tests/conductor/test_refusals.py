from functools import reduce

from tests.conductor.forms import child, fork, loop, noop, register, run, script, switch, terminate
from tests.conductor.shapes import task

A, B = noop("a"), noop("b")
UNSUPPORTED = {"name": "inner", "tasks": [task("bad", "USER_TASK")]}


def nested(depth):
    return reduce(lambda inner, n: [switch(f"bad{n}", 1, {"1": inner})], range(depth), [A])


REFUSED = [
    ("KAFKA_PUBLISH", [task("bad", "KAFKA_PUBLISH")]),
    ("USER_TASK", [child("sub", [task("bad", "USER_TASK")])]),
    ("taken", [noop("bad"), loop("loop", 2, noop("bad"))]),
    ("nobody", [noop("bad", x=["${nobody.output.x}"])]),
    ("HOME", [noop("bad", x="${HOME}")]),
    ("workflow.env", [noop("bad", x="${workflow.env.HOME}")]),
    ("path", [noop("bad", x="${workflow.input[}")]),
    ("inputParameters", [task("bad", inputs=[1])]),
    ("startDelay", [task("bad", startDelay=-1)]),
    ("cacheConfig", [task("bad", cacheConfig={"key": "k", "ttlInSecond": 5})]),
    ("asyncComplete", [task("bad", "NOOP", asyncComplete=True)]),
    ("loopOver", [switch("bad", 1, {"1": [A]}) | {"loopOver": [B]}]),
    ("python", [switch("bad", 1, {"1": [A]}) | {"evaluatorType": "python"}]),
    ("python", [script("bad", "1", evaluatorType="python")]),
    ("python", [loop("bad", 2, A, evaluatorType="python")]),
    ("too long", [switch("bad", 1, {"k" * 201: [A]})]),
    ("too deep", nested(17)),
    ("deep", nested(100)),
    ("too deep", [one for n in range(40) for one in fork(f"bad{n}", [noop(f"a{n}")], on=[])]),
    ("JOIN must follow", fork("bad", [A])[:1]),
    ("empty branch", fork("bad", [A], [], on=[])),
    ("nobody", fork("bad", [A], on=["nobody"])),
    ("later", [*fork("bad", [A], on=["b"]), B]),
    ("leaves running", [*fork("fork", [A], [B], on=["a"]), task("bad", "JOIN", joinOn=["b"])]),
    ("nobody", [task("bad", "EXCLUSIVE_JOIN", defaultExclusiveJoinTask=["nobody"])]),
    ("dynamicForkTasksParam", [task("bad", "FORK_JOIN_DYNAMIC"), task("join", "JOIN")]),
    ("loopCondition", [loop("bad", None, A)]),
    ("dynamicTaskNameParam", [task("bad", "DYNAMIC")]),
    ("subWorkflowParam", [task("bad", "SUB_WORKFLOW")]),
    ("terminationStatus", [terminate("bad", "PAUSED")]),
    ("sqs:orders", [task("bad", "EVENT", sink="sqs:orders")]),
    ("both", [task("bad", "WAIT", {"duration": "1s", "until": "2030-01-01"})]),
    ("soon", [task("bad", "WAIT", {"until": "soon"})]),
    ("uri", [task("bad", "HTTP")]),
    ("queryExpression", [task("bad", "JSON_JQ_TRANSFORM")]),
    ("startWorkflow", [task("bad", "START_WORKFLOW")]),
    ("uri", [child("sub", [task("bad", "HTTP")])]),
    ("HOME", [task("bad", taskDefinition={"inputTemplate": {"x": "${HOME}"}})]),
    ("USER_TASK", [task("start", "START_WORKFLOW", {"startWorkflow": {"workflowDef": UNSUPPORTED}})]),
]


async def test_a_bad_task_is_refused_by_name(rest):
    for cause, tasks in REFUSED:
        for path in ("/metadata/workflow", "/metadata/workflow/validate"):
            error = await rest.call("POST", path, {"name": "flow", "tasks": tasks}, expect=400)
            assert "task 'bad" in error["message"] and cause in error["message"], (cause, error)

    for field, value in {
        "tasks": [],
        "schemaVersion": 1,
        "timeoutPolicy": "RETRY",
        "outputParameters": {"x": "${nobody.output}"},
        "workflowStatusListenerSink": "kafka:endings",
        "failureWorkflow": "${HOME}",
    }.items():
        definition = {"name": "flow", "tasks": [A], field: value}
        assert field in (await rest.call("POST", "/metadata/workflow", definition, expect=400))["message"]

    assert await rest.call("GET", "/metadata/workflow") == []


async def test_what_is_just_within_the_rules_runs(rest):
    await register(rest, "deep", nested(16))
    template = {"name": "sum", "inputTemplate": {"queryExpression": "1 + 2"}}
    await rest.call("POST", "/metadata/taskdefs", [template])
    odd = [noop(ref) for ref in ("é 日本", "a/b", "loop.turn", "workflow.output", "x" * 255)]
    tasks = [loop("loop", 1, switch("pick", "k" * 200, {"k" * 200: odd})), task("sum", "JSON_JQ_TRANSFORM")]

    workflow = await run(rest, tasks, workflowStatusListenerEnabled=True)

    assert (len(workflow["tasks"]), workflow["output"]["result"]) == (8, 3)
