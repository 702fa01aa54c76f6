import asyncio
from contextlib import asynccontextmanager

import pytest

from headrace import InvalidState, NotFound
from headrace_retention.service import Due, Retention
from headrace_runtime.settings import Settings
from headrace_store import event_expiry, expiry, tables
from tests.harness.stack import eventually
from tests.store.rows import everything, rows_of

DAY = 86_400_000_000
on_postgres = pytest.mark.parametrize("engine", ["postgres"])


@pytest.fixture
def settings():
    """So that the stack's own retention leaves everything to the passes of the test."""
    return {"retention_interval": "1d"}


@pytest.fixture
async def db(stack, flow):
    stack.db.stopped_at = stack.db.now()
    await stack.add_worker(flow())
    return stack.db


def retention(db, executions="90d", events="90d"):
    return Retention(Settings(execution_retention=executions, event_retention=events), db)


async def run(stack, count, then=None):
    async def one():
        receipt = await stack.client.deliver("flow", {"then": then})
        return await stack.client.executions.wait(
            receipt.execution_ids[0], "PAUSED" if then == "pause" else None
        )

    return await asyncio.gather(*(one() for _ in range(count)))


async def counts(stack):
    return await stack.client.executions.count(), len([one async for one in stack.client.events.list()])


@pytest.mark.parametrize(
    ("executions", "due"),
    [("90d", Due(0, {"flow": 1}, {"flow": 6})), ("1d", Due(3, {"flow": 3}, {"flow": 4}))],
    ids=["failures stay", "failures go too"],
)
async def test_a_dry_run_changes_nothing_and_agrees_with_the_pass(stack, db, executions, due):
    await run(stack, 1)
    failing = (await run(stack, 6, "pause"))[:2]
    db.stopped_at += 2 * DAY
    for execution in failing:
        await stack.client.executions.fail(execution.id)
    db.stopped_at += 2 * DAY
    await run(stack, 1)
    service, before = retention(db, executions, "3d"), await everything(db)

    assert await service.dry_run() == due
    assert await everything(db) | {"workers": None} == before | {"workers": None}

    await service.collect()
    assert await counts(stack) == (8 - due.executions, 8 - due.events["flow"])
    assert await service.dry_run() == Due(0, {"flow": 0}, due.events_needed)


async def test_replicas_share_a_backlog_of_many_batches_and_spare_what_is_live(stack, db, monkeypatch):
    monkeypatch.setattr("headrace_retention.service._BATCH", 7)
    live = await run(stack, 10, "pause")
    await run(stack, 60)
    db.stopped_at += 91 * DAY

    await asyncio.gather(*(retention(db).collect() for _ in range(3)))
    # An event whose execution another replica had locked is looked at again an hour later.
    db.stopped_at += DAY
    await retention(db).collect()

    for column in (tables.executions.c.id, tables.tasks.c.execution_id, tables.history.c.execution_id):
        assert set(await rows_of(db, column)) == {(execution.id,) for execution in live}
    assert await rows_of(db, tables.events.c.id) == sorted((execution.event_id,) for execution in live)


class Stalled:
    """A database whose transactions do their work, and then wait to be let commit."""

    def __init__(self, db):
        self._db, self.now = db, db.now
        self.done, self.commit = asyncio.Event(), asyncio.Event()

    @asynccontextmanager
    async def transaction(self):
        async with self._db.transaction() as tx:
            yield tx
            self.done.set()
            await self.commit.wait()


@on_postgres
@pytest.mark.parametrize(
    ("collected", "period", "action", "refusal"),
    [
        ("execution", 90, "retry", NotFound),
        ("event", 90, "retry", InvalidState),
        ("event", 1, "retry", InvalidState),
        ("event", 90, "replay", NotFound),
        ("event", 1, "replay", NotFound),
    ],
)
async def test_what_arrives_during_a_collection_waits_for_it_and_is_refused(
    stack, db, postgres, collected, period, action, refusal
):
    [failed] = await run(stack, 1, "fail")
    db.stopped_at += (period + 1) * DAY
    stalled = Stalled(db)
    collecting = asyncio.create_task(
        expiry.collect_executions(stalled, db.now(), 10)
        if collected == "execution"
        else event_expiry.collect(stalled, "flow", period * DAY, 10)
    )
    await stalled.done.wait()
    assert await stack.client.executions.get(failed.id) == failed

    acting = asyncio.create_task(
        stack.client.executions.retry(failed.id)
        if action == "retry"
        else stack.client.events.replay(failed.event_id)
    )
    await eventually(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"), "a wait for the lock")
    stalled.commit.set()

    assert (await collecting).collected == 1
    with pytest.raises(refusal):
        await acting
    assert await rows_of(db, tables.executions.c.status) == (
        [] if collected == "execution" else [("FAILED",)]
    )


@on_postgres
@pytest.mark.parametrize("executions", ["90d", "365d"])
async def test_whatever_a_retry_or_a_replay_wins_from_collection_is_whole(stack, db, monkeypatch, executions):
    monkeypatch.setattr("headrace_retention.service._BATCH", 3)
    client = stack.client
    ended = [await client.executions.cancel(paused.id) for paused in await run(stack, 40, "pause")]
    db.stopped_at += 91 * DAY

    async def revive(number, execution):
        if number % 2:
            return (await client.executions.retry(execution.id)).id
        return (await client.events.replay(execution.event_id)).execution_ids[0]

    # One is sure to win, and the rest meet the collectors head on.
    won = [await revive(1, ended.pop())]
    collecting = asyncio.gather(*(retention(db, executions).collect() for _ in range(2)))
    results = await asyncio.gather(*(revive(*one) for one in enumerate(ended)), return_exceptions=True)
    await collecting

    assert all(isinstance(result, str | NotFound | InvalidState) for result in results)
    won += [result for result in results if isinstance(result, str)]
    for id in won:
        await client.executions.wait(id, "PAUSED", timeout="30s")
        await client.executions.resume(id)
        assert (await client.executions.wait(id, timeout="30s")).output == [{"then": "pause"}] * 2
    assert await client.executions.count(status="SUCCEEDED") == len(won)
