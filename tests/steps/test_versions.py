import asyncio

from tests.harness.stack import eventually
from tests.steps.driving import Run, approve, flow, named, tasks


def release(label, *names):
    """A workflow whose steps give the label of their code."""
    return flow(*(approve if name == "approve" else named(name, lambda ctx: label) for name in names))


def ran(execution):
    return [(name, step.output) for name, step in execution.steps.items() if name != "approve"]


def test_a_paused_execution_keeps_its_arrangement_and_runs_the_new_code(clocked):
    old = Run(clocked, release("v1", "a", "approve", "b", "c"))
    new = Run(clocked, release("v2", "added", "approve", "c", "b", "a"))

    clocked.post(old.urls[0])
    clocked.post(new.urls[0])

    assert ran(old.get()) == [("a", "v1"), ("b", "v2"), ("c", "v2")]
    assert ran(new.get()) == [("added", "v2"), ("c", "v2"), ("b", "v2"), ("a", "v2")]
    assert old.get().version != new.get().version == clocked.client.deployments.get("flow").version


def test_a_renamed_step_waits_and_says_so_until_a_rollback_offers_it(clocked):
    old = Run(clocked, release("v1", "approve", "ship"))
    new = Run(clocked, release("v2", "approve", "send"))
    clocked.post(old.urls[0])
    resumed_at = clocked.now
    clocked.advance("1d")

    waiting = old.get()
    assert (waiting.status, waiting.steps["ship"].status, tasks(waiting, "ship")) == (
        "WAITING",
        None,
        ["SCHEDULED"],
    )
    [wait] = waiting.waiting_on
    assert (wait.kind, wait.step, wait.since) == ("WORKER", "ship", resumed_at)
    assert str(wait) == "a worker that offers step ship (none is connected)"

    after_rollback = Run(clocked, release("v1", "approve", "ship"))
    clocked.post(new.urls[0])

    assert (old.get().output, tasks(old.get(), "ship")) == ("v1", ["COMPLETED"])
    assert after_rollback.get().version == old.get().version
    assert "step send (none is connected)" in str(new.get().waiting_on[0])


def test_the_version_is_taken_at_the_first_start_and_at_a_restart_from_the_top(clocked):
    ended = Run(clocked, release("v1", "a"))
    scheduled = Run(clocked, "flow", at=clocked.now.replace(year=clocked.now.year + 4))
    clocked.register(release("v2", "b"))

    clocked.client.executions.restart(ended.id)
    assert ended.get().output == "v2"
    clocked.advance("1500d")
    assert ran(scheduled.get()) == [("b", "v2")]


def test_new_code_in_the_same_arrangement_is_the_same_version_and_moves_no_switch(clocked):
    before = Run(clocked, release("v1", "a")).get()
    clocked.client.deployments.switch_off("flow")

    clocked.register(release("v2", "a"))

    deployment = clocked.client.deployments.get("flow")
    assert (deployment.version, deployment.switched_on) == (before.version, False)


async def test_a_rolling_deploy_and_a_rollback_under_load_fail_no_task(stack):
    def build(*names):
        async def work(ctx):
            ctx.delay(5)

        workflow = flow()
        for name in names:
            workflow.step(work, name=name)
        return workflow

    builds = {"old": build("a", "b", "gone"), "new": build("added", "b", "a", "renamed")}
    ids = []

    async def deliver():
        receipts = await asyncio.gather(*(stack.client.deliver("flow", None) for _ in range(10)))
        ids.extend(receipt.execution_ids[0] for receipt in receipts)
        await stack.client.executions.wait(ids[-1], timeout="30s")
        # These are still under way when the workers change.
        for _ in range(5):
            ids.extend((await stack.client.deliver("flow", None)).execution_ids)

    async def start(label):
        return await stack.add_worker(builds[label], build=label, concurrency=3)

    old = await start("old")
    await deliver()
    new = await start("new")
    await old.stop()
    await deliver()
    await start("old")
    await new.stop()
    await deliver()
    await start("new")

    done = [await stack.client.executions.wait(id, timeout="30s") for id in ids]
    every = [(name, task) for one in done for name, step in one.steps.items() for task in step.tasks]
    assert {one.reason for one in done} == {"FINISHED"}
    assert {(task.status, task.attempt) for _, task in every} == {("COMPLETED", 1)}
    assert all(name in builds[task.build].steps for name, task in every)
    assert {tuple(one.steps) for one in done} == {tuple(workflow.steps) for workflow in builds.values()}


async def test_the_current_version_is_the_newest_that_a_live_worker_offers(stack):
    async def current_is(*steps):
        async def holds():
            return (await stack.client.deployments.get("flow")).steps == list(steps)

        await eventually(holds, f"the version with {steps}")

    await stack.add_worker(release("v1", "a"), build="old")
    newer = await stack.add_worker(release("v2", "b"), build="new")
    await stack.add_worker(release("v1", "a"), build="old")
    assert await stack.client.run("flow", None) == "v2"

    await newer.stop()
    await current_is("a")

    assert await stack.client.run("flow", None) == "v1"
    assert [await stack.client.executions.count(build=build) for build in ("old", "new")] == [1, 1]
