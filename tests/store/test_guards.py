import asyncio

import pytest
from sqlalchemy import text

from headrace import Workflow
from headrace.priorities import rank_of
from headrace.v1.workers_pb2 import Hello
from headrace_lifecycle.tree import Bounds
from headrace_scheduler import hellos, registration
from headrace_store import catalog, events, transitions
from headrace_store.database import Query
from headrace_store.postgres import Postgres
from headrace_store.tables import executions, history, jobs, tasks, timers
from tests.harness.hand_worker import offer, step
from tests.harness.stack import Stack
from tests.store.rows import add_executions, everything, new_event, rows_of


def changes_to(revisions):
    """Changes that touch every table, for executions that were added in this order."""
    changes = transitions.Changes()
    for queued_at, (id, revision) in enumerate(revisions.items()):
        changes.executions.append((id, revision, "RUNNING", None, "v", "", None, None, None, b"\0\xff"))
        changes.tasks.append((id, 1, "a", 1, "COMPLETED", "w", "", 1, 2, 3, None, None, b"1"))
        changes.history.append((id, 1, "RUNNING", 1, "started", "w"))
        changes.dropped_jobs.append((id, "flow/", rank_of(0, queued_at), 0))
        changes.added_jobs.append((id, "flow/b", 3, 2))
        changes.set_timers.append((id, "w", 9))
    return changes


async def claim(db, limit=10):
    rows = await db.fetch(transitions.CLAIM_OLDEST_JOBS, queue="flow/", limit=limit, except_ids=[])
    return [row[0] for row in rows]


async def test_a_refused_execution_writes_none_of_its_rows_and_the_rest_go_through(db):
    stale, current = await add_executions(db, 2)

    assert await changes_to({stale: 7, current: 0}).write_if_unchanged(db) == {current}

    assert dict(await rows_of(db, executions.c.id, executions.c.revision)) == {stale: 0, current: 1}
    assert dict(await rows_of(db, jobs.c.execution_id, jobs.c.queue)) == {stale: "flow/", current: "flow/b"}
    for table in (tasks, history, timers):
        assert await rows_of(db, table.c.execution_id) == [(current,)]


async def test_a_refused_execution_keeps_its_timer(db):
    [id] = await add_executions(db, 1)
    await changes_to({id: 0}).write_if_unchanged(db)
    before = await everything(db)
    again = changes_to({id: 0})
    again.set_timers, again.dropped_timers = [], [(id, "w")]

    assert await again.write_if_unchanged(db) == set()
    assert await everything(db) == before


async def test_of_simultaneous_writes_to_one_revision_one_wins(db):
    [id] = await add_executions(db, 1)

    written = await asyncio.gather(*(changes_to({id: 0}).write_if_unchanged(db) for _ in range(6)))

    assert written.count({id}) == 1
    assert await rows_of(db, executions.c.revision) == [(1,)]


async def test_a_repeated_key_stores_no_execution_and_no_job(db):
    [(revision,)] = await db.fetch(catalog.REVISION)
    first, twin, later, other = map(new_event, ["same", "same", "same", "other"])

    assert await events.insert_if_new(db, [first, twin], revision, 1) == {first.id}
    assert await events.insert_if_new(db, [later, other], revision, 2) == {other.id}

    expected = sorted((event.executions[0].id,) for event in (first, other))
    assert await rows_of(db, executions.c.id) == await rows_of(db, jobs.c.execution_id) == expected


async def test_events_routed_by_a_stale_catalog_are_refused(db):
    [(stale,)] = await db.fetch(catalog.REVISION)
    stream, offers = hellos.read_hello(
        Hello(worker="w", concurrency=1, offers=[offer("flow", step("a"))]), 0, Bounds(), 32
    )
    await registration.register(db, stream, offers, 0, fresh=True, usual_retention=0)
    [(current,)] = await db.fetch(catalog.REVISION)
    before, event = await everything(db), new_event("key")

    assert await events.insert_if_new(db, [event], stale, 1) == set()
    assert await everything(db) == before
    assert await events.insert_if_new(db, [event], current, 1) == {event.id}


@pytest.mark.parametrize("engine", ["postgres"])
async def test_a_locked_execution_is_skipped_and_not_waited_for(db):
    locked, free = await add_executions(db, 2)

    async with db.transaction() as holder, asyncio.timeout(8):
        assert await claim(holder, limit=1) == [locked]

        assert await claim(db) == [free]
        assert await changes_to({locked: 0, free: 0}).write_if_unchanged(db) == {free}

    assert await claim(db) == [locked]
    assert await rows_of(db, tasks.c.execution_id) == [(free,)]


@pytest.mark.parametrize("prepare", [True, False])
async def test_without_prepared_statements_a_session_keeps_nothing(database_url, nats, prepare):
    flow = Workflow("flow")
    flow.step(lambda ctx: ctx.event.json(), name="echo")
    kept = Query(
        text("SELECT count(*) > 0, current_setting('enable_seqscan') = 'off' FROM pg_prepared_statements")
    )

    async with Stack(Postgres(database_url, prepare=prepare), nats.url) as stack:
        await stack.add_worker(flow)
        # More often than the driver takes to prepare a statement by itself.
        assert [await stack.client.run("flow", number) for number in range(12)] == list(range(12))

        assert await stack.db.fetch(kept) == [(prepare, prepare)]
