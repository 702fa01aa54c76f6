"""Which of the engines' errors are outages."""

import sqlite3

import psycopg
import pytest
from sqlalchemy import text

from headrace.errors import Unavailable
from headrace_store.database import Query
from headrace_store.sqlite import Sqlite


async def test_a_statement_that_can_never_work_is_no_outage(new_db):
    await new_db.open()
    try:
        for statement in ("SELECT FROM WHERE", "SELECT " + ", ".join(["1"] * 3000)):
            with pytest.raises((psycopg.Error, sqlite3.Error)):
                await new_db.fetch(Query(text(statement)))
        assert new_db.outage is None
    finally:
        await new_db.close()


async def test_a_full_sqlite_is_an_outage_with_its_cause_until_it_has_room(tmp_path, monkeypatch):
    db, fill = Sqlite(tmp_path), Query(text("CREATE TABLE filler AS SELECT zeroblob(1000000)"))
    await db.open()
    try:
        await db.fetch(Query(text("PRAGMA max_page_count = 1")))
        with pytest.raises(Unavailable, match="disk is full"):
            await db.fetch(fill)
        await db.ping()
        assert "disk is full" in db.outage

        await db.fetch(Query(text("PRAGMA max_page_count = 100000")))
        await db.fetch(fill)
        monkeypatch.setattr(db, "_outage_until", 0)
        await db.ping()
        assert db.outage is None
    finally:
        await db.close()
