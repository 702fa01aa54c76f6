"""A step's status apart from its execution's, shown with a worker that says only what it is told to."""

from datetime import timedelta

from headrace.v1.workers_pb2 import Pause, Rerun
from tests.harness.hand_worker import offer, parallel, sequence, step
from tests.harness.stack import eventually
from tests.steps.driving import tasks

HOUR = timedelta(hours=1)


async def deliver(stack):
    return (await stack.client.deliver("flow", None)).execution_ids[0]


async def test_an_execution_is_running_while_its_step_waits_to_hear_that_the_repeat_has_begun(stack, connect):
    worker = await connect(offer("flow", step("only")))
    id = await deliver(stack)
    task = await worker.take()

    async def shown():
        execution = await stack.client.executions.get(id)
        return execution.status, execution.steps["only"].status, tasks(execution, "only")[-1]

    async def begun():
        return await shown() == ("RUNNING", "RUNNING", "IN_PROGRESS")

    assert await begun()
    for stop in (worker.fail, lambda task: worker.report(task, rerun=Rerun())):
        await stop(task)
        task = await worker.take()
        assert await shown() == ("RUNNING", "WAITING_RERUN", "SCHEDULED")
        await worker.say(heartbeats=[task.token])
        await eventually(begun, "the repeat to show as begun")


async def test_with_several_branches_open_the_busiest_gives_the_status(stack, connect):
    names = ["pauses", "delays", "reruns", "works"]
    branches = [*map(step, names[:3]), sequence(step("works"), step("unoffered"))]
    worker = await connect(offer("flow", parallel(*branches)))
    executions, id = stack.client.executions, await deliver(stack)
    held = {task.step: task for task in [await worker.take() for _ in names]}

    async def shown():
        execution = await executions.get(id)
        return execution.status, {wait.step: wait.kind for wait in execution.waiting_on}

    await worker.report(held["pauses"], pause=Pause())
    await worker.complete(held["delays"], delay=HOUR)
    await worker.report(held["reruns"], rerun=Rerun(delay=HOUR))
    waits = {"pauses": "HOOK", "delays": "TIMER", "reruns": "TIMER"}
    assert await shown() == ("RUNNING", waits | {"works": "REPORT"})
    steps = (await executions.get(id)).steps
    assert [steps[name].status for name in names] == ["RUNNING", "SUCCEEDED", "WAITING_RERUN", "RUNNING"]

    await executions.pause(id)
    assert await shown() == ("PAUSED", {None: "OPERATOR", "pauses": "HOOK", "works": "REPORT"})
    await executions.unpause(id)

    await worker.say(draining=True)
    await worker.complete(held["works"])
    assert await shown() == ("WAITING", waits | {"unoffered": "WORKER"})
    assert (await executions.skip(id, "unoffered")).status == "WAITING_RERUN"
    assert (await executions.skip(id, "reruns")).status == "DELAYED"


async def test_an_exit_cancels_the_other_branches_and_their_late_reports_change_nothing(stack, connect):
    branches = parallel(step("exits"), sequence(step("works"), step("next")))
    worker = await connect(offer("flow", branches, step("last")))
    id = await deliver(stack)
    held = {task.step: task for task in [await worker.take(), await worker.take()]}

    await worker.report(held["exits"], exit=b"7")
    await eventually(lambda: held["works"].token in worker.revoked, "the other branch to be stopped")
    await worker.complete(held["works"])

    done = await stack.client.executions.get(id)
    assert (done.reason, done.output) == ("EXITED", 7)
    assert [tasks(done, name) for name in done.steps] == [
        ["COMPLETED"],
        ["CANCELED"],
        ["SKIPPED"],
        ["SKIPPED"],
    ]


async def test_a_report_with_a_bad_duration_or_state_fails_its_step_with_the_cause(stack, connect):
    worker = await connect(offer("flow", step("only")))
    for cause, result in [
        ("the delay is", {"output": b"1", "delay": -HOUR}),
        ("between zero and 100 years", {"rerun": Rerun(delay={"seconds": 10**11})}),
        ("expires_in is", {"pause": Pause(expires_in={"seconds": 2**62})}),
        ("state is not JSON", {"rerun": Rerun(state=b"\xff")}),
        ("output is not JSON", {"exit": b""}),
    ]:
        id = await deliver(stack)
        await worker.report(await worker.take(), **result)
        assert cause in (await stack.client.executions.get(id)).error.message
