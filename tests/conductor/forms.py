"""Short ways to write operators, and to run a definition."""

from tests.conductor.shapes import task


def noop(ref, **inputs):
    return task(ref, "NOOP", inputs)


def script(ref, expression, fields=None, **inputs):
    return task(ref, "INLINE", {"expression": expression, **inputs}, **fields or {})


def broken(ref, **fields):
    return script(ref, "throw new Error('broken')", fields)


def switch(ref, value, cases, default=()):
    chosen_by = {"evaluatorType": "value-param", "expression": "value"}
    return task(ref, "SWITCH", {"value": value}, decisionCases=cases, defaultCase=list(default), **chosen_by)


def fork(ref, *branches, on=None):
    """With its join, which by default is on the last task of each branch."""
    on = [branch[-1]["taskReferenceName"] for branch in branches] if on is None else on
    return [task(ref, "FORK_JOIN", forkTasks=list(branches)), task(f"{ref}_join", "JOIN", joinOn=on)]


def spread(ref, inputs, **fields):
    return [task(ref, "FORK_JOIN_DYNAMIC", inputs, **fields), task(f"{ref}_join", "JOIN")]


def loop(ref, times, *body, inputs=None, **fields):
    condition = {"loopCondition": f"$.{ref}.iteration < {times}"} if times else {}
    return task(ref, "DO_WHILE", inputs, loopOver=list(body), **condition | fields)


def child(ref, tasks, inputs=None, **fields):
    inner = {"name": f"{ref}_flow", "tasks": tasks}
    return task(ref, "SUB_WORKFLOW", inputs, subWorkflowParam={"workflowDefinition": inner}, **fields)


def terminate(ref, status, **inputs):
    return task(ref, "TERMINATE", {"terminationStatus": status, **inputs})


async def register(rest, name, tasks, **fields):
    await rest.call("PUT", "/metadata/workflow", [{"name": name, "tasks": tasks, **fields}])


async def run(rest, tasks, input=None, **fields):
    return await rest.ended(await rest.start(tasks, input, **fields))


def rows(workflow):
    """The last row of each reference name."""
    return {row["referenceTaskName"]: row for row in workflow["tasks"]}


def results(workflow):
    return {
        ref: row["outputData"]["result"]
        for ref, row in rows(workflow).items()
        if "result" in row["outputData"]
    }


def ending(workflow):
    return workflow["status"], workflow.get("reasonForIncompletion") or workflow["output"]
