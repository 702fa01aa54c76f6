import asyncio

from sqlalchemy import bindparam, update

from headrace.v1.workers_pb2 import Report
from headrace_store.database import Query
from headrace_store.tables import executions, timers
from tests.harness.hand_worker import offer, step
from tests.harness.stack import eventually
from tests.store.rows import rows_of

FLOW = offer("flow", step("only"))
SET_STATE = Query(
    update(executions)
    .where(executions.c.id == bindparam("which"))
    .values(state=bindparam("to"), revision=executions.c.revision + 1)
)


async def corrupt(db, id):
    """Returns the state that it had."""
    state = dict(await rows_of(db, executions.c.id, executions.c.state))[id]
    await db.fetch(SET_STATE, which=id, to=b"\xc1 not a state")
    return state


async def test_a_corrupt_execution_at_the_head_of_a_queue_stops_no_other(stack, connect):
    await (await connect(FLOW)).close()
    await eventually(lambda: no_workers(stack), "the worker to leave")
    bad, *good = [(await stack.client.deliver("flow", {})).execution_ids[0] for _ in range(4)]
    state = await corrupt(stack.db, bad)

    worker = await connect(FLOW, concurrency=1)
    for id in good:
        task = await worker.take()
        assert task.execution_id == id
        await worker.complete(task)

    await stack.db.fetch(SET_STATE, which=bad, to=state)
    assert (await worker.take()).execution_id == bad


async def test_a_report_on_a_corrupt_execution_spares_its_batch_and_is_kept(stack, connect):
    worker = await connect(FLOW)
    for _ in range(2):
        await stack.client.deliver("flow", {})
    bad, good = await worker.take(), await worker.take()
    state = await corrupt(stack.db, bad.execution_id)

    await worker.say(reports=[Report(token=task.token, output=b"1") for task in (bad, good)])

    assert await eventually(lambda: worker.acknowledged, "an acknowledgement") == [good.token]
    await stack.db.fetch(SET_STATE, which=bad.execution_id, to=state)
    assert (await stack.client.executions.wait(bad.execution_id, timeout="30s")).output == 1


async def test_the_due_timer_of_a_corrupt_execution_does_not_make_the_scheduler_spin(
    stack, connect, monkeypatch
):
    worker = await connect(FLOW)
    await stack.client.deliver("flow", {})
    await corrupt(stack.db, (await worker.take()).execution_id)
    begun, begin = [], stack.db.transaction
    monkeypatch.setattr(stack.db, "transaction", lambda *switches: begun.append(1) or begin(*switches))

    await stack.db.fetch(Query(update(timers).values(due_at=0)))
    await eventually(lambda: begun, "the timer to fire")
    await asyncio.sleep(1)

    assert len(begun) < 20


async def test_a_corrupt_execution_in_the_queue_does_not_keep_switching_off_from_returning(stack, connect):
    await (await connect(FLOW)).close()
    await eventually(lambda: no_workers(stack), "the worker to leave")
    bad, good = [(await stack.client.deliver("flow", {})).execution_ids[0] for _ in range(2)]
    await corrupt(stack.db, bad)

    async with asyncio.timeout(15):
        await stack.client.deployments.switch_off("flow")

    assert (await stack.client.executions.get(good)).status == "HELD"


async def no_workers(stack):
    return (await stack.client.deployments.get("flow")).workers == 0
