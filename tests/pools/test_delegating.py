import asyncio
from datetime import timedelta

import pytest
from sqlalchemy import delete, update

from headrace.v1 import errors_pb2
from headrace.v1 import workers_pb2 as pb
from headrace_runtime.settings import Settings
from headrace_scheduler import overview
from headrace_scheduler.audit import audit
from headrace_scheduler.signalling import Signalling
from headrace_store import tables
from headrace_store.database import Query
from tests.harness.hand_worker import outputs_of, step
from tests.harness.stack import eventually
from tests.store.rows import rows_of

OOPS = errors_pb2.Failure(type="Oops", message="it broke")


async def test_a_pool_does_a_task_on_the_terms_that_its_step_gave(pools):
    await pools.put("flow", step("a", attempts=1), step("b"))
    id = await pools.start("flow")
    await pools.delegate({"n": 1}, {"attempts": 2, "optional": True}, pool="gpu")
    counted = await pools.workers.CountPools(pb.CountPoolsRequest(pools=["gpu", "other"]))

    first = await pools.take("gpu")
    await pools.report(first, error=OOPS)
    second = await pools.take("gpu")
    answer = await pools.report(second, error=OOPS, error_output=b"7")

    assert counted.waiting == {"gpu": 1, "other": 0}
    assert (first.input.data, first.HasField("event"), second.attempt) == (b'{"n": 1}', False, 2)
    assert answer.pools == {second.token: "gpu"}
    assert outputs_of(await pools.take("main")) == {"a": 7}
    rows = [(task.pool, task.input, task.output) for task in await pools.tasks(id)]
    assert rows[:2] == [("gpu", b'{"n": 1}', b""), ("gpu", b'{"n": 1}', b"7")]


async def test_a_task_that_nobody_took_is_finished_by_its_address(pools):
    await pools.put("flow", step("a"))
    id = await pools.start("flow")
    address = await pools.delegate(pool="people", delay=timedelta(days=1))

    await pools.report(address, output=b"1")

    assert (await pools.client.executions.get(id)).output == 1


async def test_a_timeout_in_a_pool_runs_on_through_a_rerun(pools):
    await pools.put("flow", step("a"))
    id = await pools.start("flow")
    await pools.delegate(None, {"attempts": 1, "timeout": timedelta(seconds=0.5)}, pool="gpu")

    await pools.report(await pools.take("gpu"), rerun=pb.Rerun(delay=timedelta(days=1)))

    assert (await pools.client.executions.wait(id)).reason == "STEP_TIMED_OUT"


async def test_a_pause_lets_a_queued_attempt_run_but_not_its_retry(pools):
    await pools.put("flow", step("a"))
    id = await pools.start("flow")
    await pools.delegate(None, {"delay": 0}, pool="gpu")
    await pools.client.executions.pause(id)

    await pools.report(await pools.take("gpu"), error=OOPS)
    assert await pools.poll("gpu", wait=0) == []
    await pools.client.executions.unpause(id)

    assert (await pools.take("gpu")).attempt == 2


async def test_a_limit_counts_tasks_of_every_deployment_and_pool_with_its_name(pools):
    ids = []
    for name in ("one", "two"):
        await pools.put(name, step("a"))
        ids.append(await pools.start(name))
        await pools.delegate(None, pools.one_at_a_time(), pool=name, limits_name="mail")

    first = await pools.take("one")
    [wait] = (await pools.client.executions.get(ids[1])).waiting_on
    assert await pools.poll("two", wait=0.1) == []
    await pools.report(first, output=b"1")

    assert "concurrency limit of 1 of step a, shared as mail" in wait.description
    assert (await pools.take("two")).execution_id == ids[1]


async def test_a_retry_can_keep_the_child_that_a_step_chose(pools):
    await pools.put("parent", step("a"))
    await pools.put("kid", step("x"), step("y"))
    id = await pools.start("parent")
    await pools.delegate("about", {"attempts": 1}, child="kid", body=b"5")
    x = await pools.take("main")
    await pools.report(x, output=b"1")
    await pools.report(await pools.take("main"), terminal_error=OOPS)
    assert (await pools.client.executions.wait(id)).status == "FAILED"

    await pools.act(id, "RETRY", keep_children=True)
    await pools.delegate("about", {"attempts": 1}, child="kid", body=b"5")
    y = await pools.take("main")
    await pools.report(y, output=b"2")

    assert (x.event.body, y.execution_id, y.step) == (b"5", x.execution_id, "y")
    assert (await pools.client.executions.wait(id)).output == 2


async def test_a_restart_can_bring_data_and_begin_paused(pools):
    await pools.put("flow", step("a"))
    id = await pools.start("flow")
    await pools.report(await pools.take("main"), output=b"1")

    await pools.act(id, "RESTART", data=b"[2]", paused=True)
    assert await pools.poll("main", wait=0) == []
    await pools.client.executions.unpause(id)

    assert (await pools.take("main")).restart_data.data == b"[2]"
    assert [task.void for task in await pools.tasks(id)] == [True, False]


async def test_bad_terms_fail_the_step_and_name_the_cause(pools):
    await pools.put("flow", step("a"))
    id = await pools.start("flow")

    await pools.delegate(pool="no spaces")

    execution = await pools.client.executions.wait(id)
    assert "cannot name a pool" in execution.error.message


async def test_a_child_that_was_never_made_is_not_waited_for_again(pools, stack, monkeypatch):
    await pools.put("parent", step("a"))
    id = await pools.start("parent")
    with monkeypatch.context() as patch:
        # The parent ends before it hears that there is no such deployment.
        patch.setattr(Signalling, "_claim", lambda *_: asyncio.sleep(0.01, []))
        await pools.delegate(None, {"attempts": 1}, child="missing")
        await stack.client.executions.fail(id)

    await pools.act(id, "RETRY", keep_children=True)
    await pools.delegate(None, {"attempts": 1}, child="missing")

    assert "never made" in (await stack.client.executions.wait(id, timeout="30s")).error.message


@pytest.mark.parametrize("settings", [{"child_depth": 1}])
async def test_a_cleanup_cannot_nest_children_without_end(pools):
    await pools.put("flow", step("a"), on_failure=step("again"))
    await pools.start("flow")

    for _ in range(2):
        await pools.report(await pools.take("main"), terminal_error=OOPS)
        address = await pools.delegate(child="flow")

    cleanup = await pools.client.executions.wait(address.partition(".")[0], timeout="30s")
    assert cleanup.error.type == "ChildrenTooDeep"


async def test_a_test_run_does_not_queue_behind_a_pools_real_work(pools):
    await pools.put("flow", step("a"))
    for test in [False] * 3 + [True]:
        await pools.client.deliver("flow", {}, test=test)
        await pools.delegate(pool="gpu")

    assert any([(await pools.take("gpu")).is_test for _ in range(2)])


async def test_the_audit_knows_shared_limits_and_the_queues_of_pools(pools, stack):
    async def problems():
        return [problem.message for problem in (await audit(stack.db, Settings())).problems]

    async def settled():
        return not (await rows_of(stack.db, tables.stirs) or await rows_of(stack.db, tables.signals))

    for name in ("one", "two"):
        await pools.put(name, step("a"))
        await pools.start(name)
        await pools.delegate(None, pools.one_at_a_time(), pool="gpu")
    await eventually(settled, "the line to stand still")
    assert await problems() == []

    for damage in (update(tables.gates).values(taken=2), delete(tables.jobs)):
        await stack.db.fetch(Query(damage))

    assert sorted(await problems()) == [
        "@/gpu/concurrency/ counts 2 as taken, and 1 are",
        "it has no job in the queue @/gpu, so no worker will be given its task",
    ]


async def test_the_overview_tells_whose_tasks_wait_in_a_pool_with_no_worker(pools, monkeypatch):
    async def unserved():
        views = await pools.client.deployments.overview()
        return {view.name: {pool: str(count) for pool, count in view.unserved.items()} for view in views}

    async def served():
        return not any((await unserved()).values())

    for name in ("one", "two"):
        await pools.put(name, step("a"))
    for name in ("one", "two", "two"):
        await pools.start(name)
        await pools.delegate(pool="gpu")

    assert await unserved() == {"one": {"gpu": "1"}, "two": {"gpu": "2"}}
    monkeypatch.setattr(overview, "_MOST_POOLED", 2)
    assert await unserved() == {"one": {"gpu": "1+"}, "two": {"gpu": "1+"}}
    await pools.take("gpu")
    await eventually(served, "the poller to count as the pool's worker")
