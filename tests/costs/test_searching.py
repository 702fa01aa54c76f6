"""Searches are cut into pieces for speed. The pieces must add up, and read little."""

import random

import psycopg
import pytest
from sqlalchemy import text

from headrace_store import listing
from headrace_store.bulk import Insert
from headrace_store.database import Query
from headrace_store.listing import Filter
from headrace_store.tables import ID_SLACK, deployments, executions, tasks, workflows

START, SECOND = 1_800_000_000_000_000, 1_000_000
STANDINGS = [
    ("SUCCEEDED", "FINISHED"), ("SUCCEEDED", "EXITED"), ("FAILED", "STEP_FAILED"), ("FAILED", "FORCED"),
    ("CANCELLED", "DISCARDED"), ("HELD", None), ("WAITING_RERUN", None),
]  # fmt: skip
# How far an id's time is from `created_at`.
SKEWS = [0, 0, 0, ID_SLACK - 1, ID_SLACK, -ID_SLACK, -ID_SLACK - 1, 100 * SECOND, -100 * SECOND]


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request):
    return request.param


@pytest.fixture
async def db(new_db):
    await new_db.open()
    yield new_db
    await new_db.close()


async def add(db, table, rows):
    await db.write_all((Insert(table, tuple(rows[0])), [tuple(row.values()) for row in rows]))


async def store(db, rows):
    names = {row["deployment"] for row in rows}
    await add(
        db,
        deployments,
        [{"name": name, "source": name, "created_at": 0, "switched_on": True} for name in names],
    )
    versions = {(row["deployment"], row["version"]) for row in rows}
    await add(
        db,
        workflows,
        [{"deployment": d, "version": v, "created_at": 0, "definition": b""} for d, v in versions],
    )
    await add(db, executions, [row | {"build": row["build"][-1]} for row in rows])
    task = {"step": "s", "attempt": 1, "status": "COMPLETED", "scheduled_at": 0, "ended_at": 0}
    # A live one's last task is still open, so only the execution names that one's build.
    closed = [
        {"execution_id": row["id"], "number": number, "build": build, **task}
        for row in rows
        for number, build in enumerate(row["build"] if row["reason"] else row["build"][:-1])
    ]
    await add(db, tasks, closed)


def row_of(number, deployment, status, reason, skew=0, version="v1", first_status="WAITING", builds="z"):
    at = START + number * SECOND
    return {
        "id": f"{at + skew:014x}{number:018x}",
        "deployment": deployment, "event_id": "", "created_at": at, "revision": 0,
        "first_status": first_status, "status": status, "reason": reason, "version": version, "ended_at": reason and at,
        "build": builds, "failed_step": "pay" if reason == "STEP_FAILED" else None,
    }  # fmt: skip


async def test_pages_and_counts_agree_with_a_plain_search_whatever_the_clocks_said(db):
    pick = random.Random(1).choice
    rows = [
        row_of(
            number,
            pick("abcd"),
            *pick(STANDINGS),
            pick(SKEWS),
            pick(["v1", "v2"]),
            pick(["HELD", "DRAFT", "WAITING", "WAITING"]),
            pick(["x", "xxy", "yy", "yxz", "z"]),
        )
        for number in range(200)
    ]
    await store(db, rows)
    reasons = ["FINISHED", "FORCED"]
    searches = [
        ({}, lambda row: True),
        ({"deployment": "a"}, lambda row: row["deployment"] == "a"),
        ({"version": "v2"}, lambda row: row["version"] == "v2"),
        ({"build": "x"}, lambda row: "x" in row["build"]),
        ({"build": "y", "version": "v1"}, lambda row: "y" in row["build"] and row["version"] == "v1"),
        ({"build": "x", "failed_step": "pay"}, lambda row: "x" in row["build"] and row["failed_step"]),
        ({"failed_step": "pay"}, lambda row: row["failed_step"]),
        ({"is_test": True}, lambda row: row["first_status"] == "DRAFT"),
        ({"standings": []}, lambda row: False),
        ({"standings": [("FAILED", ["FORCED"])]}, lambda row: row["reason"] == "FORCED"),
        (
            {"standings": [("SUCCEEDED", reasons), ("FAILED", reasons), ("WAITING_RERUN", None)]},
            lambda row: row["reason"] in reasons or row["status"] == "WAITING_RERUN",
        ),
    ]
    since, until = START + 80 * SECOND, START + 120 * SECOND + 1

    for given, matches in searches:
        for times in ({"since": since}, {"until": until}, {"since": since, "until": until}):
            filter, period = Filter(**given, **times), range(times.get("since", 0), times.get("until", 2**62))
            expected = sorted(row["id"] for row in rows if matches(row) and row["created_at"] in period)[::-1]
            listed = []
            while page := await listing.page(db, filter, listed[-1] if listed else None, 20):
                listed += [row[0] for row in page]
            assert listed == expected, filter
            assert [row[0] for row in await listing.page(db, filter, None, 2)] == expected[:2], filter
            assert await listing.count(db, filter) == len(expected), filter


@pytest.mark.parametrize("engine", ["postgres"])
async def test_a_page_of_old_matches_does_not_read_through_the_newer_executions(db, database_url):
    old = [row_of(n, "old", "FAILED", "STEP_FAILED", 0, "v0", "DRAFT", "ab") for n in range(2000)]
    new = [
        row_of(
            n, "new", "SUCCEEDED", "FINISHED", 0, "v1" if n < 4000 else "v2", builds="z" if n % 400 else "cz"
        )
        for n in range(2000, 12_000)
    ]
    await store(db, old + new)
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE executions, tasks")
    rows_read = Query(
        text("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'executions'")
    )

    for filter in [
        Filter(deployment="old"),
        Filter(standings=[("FAILED", None)]),
        Filter(standings=[("FAILED", ["STEP_FAILED"])]),
        Filter(failed_step="pay"),
        Filter(version="v0"),
        Filter(version="v1"),
        *(Filter(build=build) for build in "abcz"),
        Filter(is_test=True),
        Filter(until=START + 2000 * SECOND),
    ]:
        async with db.snapshot() as reader:
            [(before,)] = await reader.fetch(rows_read)
            assert len(await listing.page(reader, filter, None, 20)) == 20
            [(after,)] = await reader.fetch(rows_read)
        assert 20 <= after - before < 400, filter
