"""The store when its database is silent, slow or behind a pooler."""

import asyncio
import time

import pytest
from sqlalchemy import text

from headrace.errors import Unavailable
from headrace_store import postgres_lookout
from headrace_store.database import Query
from headrace_store.postgres import Postgres
from tests.harness.servers import PgBouncer
from tests.harness.stack import eventually

ONE, FOR_EVER = Query(text("SELECT 1")), Query(text("SELECT 1 FROM pg_sleep(600)"))


@pytest.fixture(params=["direct"])
async def db(request, postgres, database_url, proxy):
    if request.param == "direct":
        db = Postgres(proxy.before(database_url))
    else:
        db = Postgres(request.getfixturevalue("bouncer").before(database_url), prepare=False)
    await db.open()
    yield db
    await db.close()


@pytest.fixture
def bouncer(postgres):
    with PgBouncer(postgres) as bouncer:
        yield bouncer


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(postgres_lookout, "_BETWEEN_ECHOES", 0.01)
    monkeypatch.setattr(postgres_lookout, "_PATIENCE", 1)


async def test_stranded_links_are_all_given_up_together_whether_busy_or_idle(impatient, db, proxy):
    await asyncio.gather(*(db.fetch(ONE) for _ in range(6)))

    proxy.strand()

    with pytest.raises(Unavailable, match="has not answered"):
        await db.fetch(ONE)
    assert await asyncio.gather(*(db.fetch(ONE) for _ in range(6))) == [[(1,)]] * 6


async def test_neither_a_slow_statement_nor_a_stall_of_this_process_passes_for_silence(impatient, db, proxy):
    proxy.slow(0.05)
    slow = asyncio.create_task(db.fetch(Query(text("SELECT 1 FROM pg_sleep(1.5)"))))
    await asyncio.sleep(0.1)
    proxy.black_hole()
    await asyncio.sleep(0.15)

    time.sleep(1)
    proxy.restore()

    assert await slow == [(1,)]


@pytest.mark.parametrize("db", ["direct", "bounced"], indirect=True)
async def test_reads_that_were_given_up_are_stopped_and_keep_no_other_waiting(db, postgres):
    async def read(query):
        async with db.snapshot() as snapshot:
            return await snapshot.fetch(query)

    def sleeping():
        return len(postgres.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))

    slow = [asyncio.create_task(read(FOR_EVER)) for _ in range(4)]
    await eventually(lambda: sleeping() == 4, "the reads to take every link")

    for task in slow:
        task.cancel()

    assert await read(ONE) == [(1,)]
    await eventually(lambda: not sleeping(), "the server to stop them")


async def test_prepared_statements_behind_pgbouncer_are_never_mixed_up_and_the_error_names_the_setting(
    postgres, database_url
):
    async def number(db, n):
        return await db.fetch(Query(text(f"SELECT {n}")))

    with PgBouncer(postgres, default_pool_size=1) as bouncer:
        one, other = (Postgres(bouncer.before(database_url)) for _ in range(2))
        try:
            assert await number(one, 1) == [(1,)]
            # The session that it was prepared in is replaced by one in which another statement is.
            postgres.sql(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE query = 'SELECT 1'"
            )
            await eventually(lambda: "closing because" in bouncer.log(), "PgBouncer to notice")
            assert await number(other, 2) == [(2,)]

            with pytest.raises(Unavailable, match="set HEADRACE_PREPARED_STATEMENTS=false"):
                await number(one, 1)
        finally:
            await asyncio.gather(one.close(), other.close())


async def test_the_server_is_told_to_drop_what_a_vanished_service_holds(db):
    names = ("tcp_keepalives_idle", "tcp_user_timeout", "idle_in_transaction_session_timeout")
    settings = Query(text("SELECT " + ", ".join(f"current_setting('{name}')" for name in names)))

    for begin, idle in ((db.transaction, "10s"), (db.snapshot, "1min")):
        async with begin() as connection:
            assert await connection.fetch(settings) == [("5", "10000", idle)]
