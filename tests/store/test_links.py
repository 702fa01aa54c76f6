"""The PostgreSQL links and their pool, when users give up and servers go away."""

import asyncio

import psycopg
import pytest
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, MetaData, Table, Text, text

from headrace.errors import Unavailable
from headrace_store import postgres_link
from headrace_store.bulk import Batch, Insert
from headrace_store.database import Query
from headrace_store.postgres import Postgres
from tests.harness.stack import eventually

COLUMNS = {"id": Text, "number": BigInteger, "flag": Boolean, "words": Text, "data": LargeBinary}
ADD = Insert(Table("things", MetaData(), *(Column(*each) for each in COLUMNS.items())), tuple(COLUMNS))
GATE = "SELECT pg_advisory_xact_lock_shared(1)"


def sql(statement):
    return Query(text(statement))


def adding(*ids):
    return Batch(None, (), [(ADD, [(id, 1, True, "", b"") for id in ids])])


class Outside:
    """A second session. While it keeps the gate shut, statements that pass through GATE wait."""

    def __init__(self, connection):
        self.run = connection.execute

    def ids(self):
        return [id for (id,) in self.run("SELECT id FROM things ORDER BY id")]

    def links(self, where="true"):
        ours = "datname = current_database() AND application_name = 'headrace'"
        return [pid for (pid,) in self.run(f"SELECT pid FROM pg_stat_activity WHERE {ours} AND {where}")]

    def shut(self):
        self.run("SELECT pg_advisory_lock(1)")

    def open(self):
        self.run("SELECT pg_advisory_unlock(1)")

    async def waiting(self):
        await eventually(lambda: self.links("wait_event = 'advisory'"), "a statement at the gate")

    def end_links(self):
        for pid in self.links():
            self.run("SELECT pg_terminate_backend(%s, 5000)", [pid])


@pytest.fixture
def outside(database_url):
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute(
            "CREATE TABLE things (id text UNIQUE DEFERRABLE, number int8, flag bool, words text, data bytea)"
        )
        yield Outside(connection)


@pytest.fixture(params=[True, False], ids=["prepared", "unprepared"])
async def db(request, database_url, outside):
    db = Postgres(database_url, prepare=request.param)
    await db.open()
    yield db
    await db.close()


async def give_up(outside, work):
    outside.shut()
    task = asyncio.ensure_future(work)
    await outside.waiting()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@pytest.mark.parametrize("values", [(None,) * 4, (0, False, "", b""), (-(2**63), True, "é😀", b"\0\xff")])
async def test_a_row_is_stored_alike_alone_and_in_a_batch(db, values):
    await db.write_all((ADD, [("a", *values)]))
    await db.write_all((ADD, [("b", *values), ("c", *values)]))
    await db.write_all((ADD, [("d", *values), ("other", 5, True, "x", b"x")]))

    stored = await db.fetch(sql("SELECT number, flag, words, data FROM things WHERE id <> 'other'"))
    assert stored == [values] * 4


async def test_25_mib_go_there_and_back(db):
    data = bytes(range(256)) * (25 << 12)
    async with db.transaction() as tx:
        await tx.write(Batch(None, (), [(ADD, [("a", 1, True, "", data)])]), last=True)

    [(stored,)] = await db.fetch(sql("SELECT data FROM things"))
    assert (stored == data) is True


@pytest.mark.parametrize("checked", ["IMMEDIATE", "DEFERRED"])
async def test_a_last_write_or_its_commit_that_fails_is_raised_and_stores_nothing(db, outside, checked):
    with pytest.raises(psycopg.errors.UniqueViolation):
        async with db.transaction() as tx:
            await tx.fetch(sql(f"SET CONSTRAINTS ALL {checked}"))
            await tx.write(adding("a", "b"))
            await tx.write(adding("a"), last=True)

    await db.write(adding("c"))
    assert outside.ids() == ["c"]


async def test_a_transaction_whose_error_was_swallowed_does_not_seem_to_commit(db, outside):
    with pytest.raises(psycopg.errors.DivisionByZero):
        async with db.transaction() as tx:
            await tx.write(adding("a"))
            with pytest.raises(psycopg.errors.DivisionByZero):
                await tx.fetch(sql("SELECT 1 / 0"))

    assert outside.ids() == []


async def test_a_transaction_that_carries_on_after_giving_up_a_statement_does_not_seem_to_commit(db, outside):
    with pytest.raises(psycopg.Error, match="before the last one ended"):
        async with db.transaction() as tx:
            await tx.write(adding("a"))
            await give_up(outside, tx.fetch(sql(GATE)))
            outside.open()

    assert outside.ids() == []


async def test_an_error_in_a_statement_that_was_given_up_still_fails_its_transaction(db, outside):
    with pytest.raises(psycopg.Error):
        async with db.transaction() as tx:
            await tx.write(adding("a"))
            await give_up(outside, tx.fetch(sql(f"SELECT 1 / (count(*) - 1) FROM ({GATE}) AS gate")))
            outside.open()
            await eventually(lambda: tx._link._done is None, "the answer")

    assert outside.ids() == []


async def test_a_statement_that_was_given_up_and_never_prepared_works_the_next_time(db, outside):
    reading = sql("SELECT id FROM things")
    outside.run("BEGIN; LOCK things")
    task = asyncio.ensure_future(db.fetch(reading))
    blocked = "SELECT pid FROM pg_locks WHERE relation = 'things'::regclass AND NOT granted"
    [(pid,)] = await eventually(lambda: outside.run(blocked).fetchall(), "the read to wait")
    task.cancel()
    await eventually(lambda: db._indexed._mending, "its link to be given back")
    outside.run("SELECT pg_cancel_backend(%s)", [pid])
    await eventually(lambda: not db._indexed._mending, "its link to be mended")
    outside.run("COMMIT")

    assert await db.fetch(reading) == []


async def test_a_cancelled_transaction_is_rolled_back_and_its_rows_reach_nobody_else(db, outside):
    async def work():
        async with db.transaction() as tx:
            await tx.write(adding("a"))
            await tx.fetch(sql(GATE))

    await give_up(outside, work())
    outside.open()
    await eventually(lambda: not db._indexed._mending, "its link to be mended")

    assert await db.fetch(sql("SELECT count(*) FROM things")) == [(0,)]
    assert outside.links("state <> 'idle'") == []


async def test_a_bad_first_argument_leaves_no_transaction_open(db, outside):
    with pytest.raises(psycopg.DataError):
        async with db.transaction() as tx:
            await tx.fetch(sql("SELECT CAST(:words AS text)"), words="\0")
    await eventually(lambda: not db._indexed._mending, "its link to be mended")

    await db.write(adding("a"))
    assert outside.ids() == ["a"]


async def test_a_server_that_goes_away_is_an_outage_for_busy_links_and_unseen_for_idle_ones(db, outside):
    outside.shut()
    busy = asyncio.ensure_future(db.fetch(sql(GATE)))
    await outside.waiting()
    await db.write(adding("a"))

    outside.end_links()

    with pytest.raises(Unavailable):
        await busy
    await eventually(lambda: all(link.broken for link in db._indexed._idle), "the idle link to notice")
    assert await db.fetch(sql("SELECT id FROM things")) == [("a",)]


async def test_a_transaction_that_lost_its_link_does_not_seem_to_commit(db, outside):
    with pytest.raises(Unavailable):
        async with db.transaction() as tx:
            await tx.write(adding("a"))
            outside.end_links()

    assert outside.ids() == []


async def test_users_who_hold_every_link_and_want_another_are_refused_and_the_pool_recovers(db, monkeypatch):
    monkeypatch.setattr(postgres_link, "_WAIT_SECONDS", 0.01)

    async def nest():
        async with db.transaction():
            await nest()

    with pytest.raises(Unavailable, match="no connection was free"):
        await nest()

    monkeypatch.undo()
    assert await asyncio.gather(*(db.fetch(sql("SELECT 1")) for _ in range(20))) == [[(1,)]] * 20


async def test_closing_waits_for_no_statement_and_leaves_no_connection(db, outside):
    await give_up(outside, db.fetch(sql(GATE)))
    async with db.transaction() as tx:
        await tx.write(adding("a"))
        await db.close()
    outside.open()

    await eventually(lambda: not outside.links(), "the connections to end")
    assert outside.ids() == ["a"]
