import pytest

from headrace import NotFound
from headrace_store import expiry, transitions
from headrace_store.tables import events, executions, history, tasks
from tests.harness.hand_worker import offer, step
from tests.harness.stack import eventually
from tests.store.rows import add_executions, rows_of


async def test_only_what_ended_before_the_period_is_collected_oldest_first(db):
    live, *ended = await add_executions(db, 4)
    changes = transitions.Changes()
    for id, at in zip(ended, (10, 20, 30), strict=True):
        changes.executions.append((id, 0, "SUCCEEDED", "FINISHED", "v", "", None, 1, at, b""))
    await changes.write_if_unchanged(db)

    assert (await expiry.collect_executions(db, ended_before=30, limit=1)).collected == 1
    assert {id for (id,) in await rows_of(db, executions.c.id)} == {live, *ended[1:]}
    assert (await expiry.collect_executions(db, ended_before=30, limit=10)).collected == 1
    assert {id for (id,) in await rows_of(db, executions.c.id)} == {live, ended[2]}


@pytest.mark.parametrize("settings", [{"execution_retention": "200ms", "retention_interval": "20ms"}])
async def test_ended_executions_are_collected_whole_and_older_live_ones_stay(stack, connect):
    worker = await connect(offer("flow", step("first", attempts=1), step("second")))
    await stack.client.deliver("flow", {})
    await worker.complete(await worker.take(), "kept")
    live = await worker.take()
    await stack.client.deliver("flow", {})
    await worker.fail(await worker.take())
    succeeded = await stack.client.deliver("flow", {}, key="key")
    for _ in range(2):
        await worker.complete(await worker.take())

    async def collected():
        return await stack.client.executions.count() == 1

    await eventually(collected, "retention")

    for column in (executions.c.id, tasks.c.execution_id, history.c.execution_id):
        assert set(await rows_of(stack.db, column)) == {(live.execution_id,)}
    assert (await stack.client.executions.get(live.execution_id)).steps["first"].output == "kept"
    with pytest.raises(NotFound):
        await stack.client.executions.get(succeeded.execution_ids[0])
    assert len(await rows_of(stack.db, events.c.id)) == 3
    assert (await stack.client.deliver("flow", {}, key="key")).duplicate


async def test_by_default_an_execution_that_has_just_ended_is_kept(stack, connect):
    worker = await connect(offer("flow", step("only")))
    await stack.client.deliver("flow", {})
    await worker.complete(await worker.take())

    await stack.retention.collect()

    assert await stack.client.executions.count(status="SUCCEEDED") == 1
