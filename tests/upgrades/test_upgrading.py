import subprocess

import psycopg
import pytest

from headrace.statuses import WaitKind
from headrace_cli.testing import SyncHeadrace
from headrace_store import schema
from tests.harness.processes import HEADRACE, environment
from tests.harness.servers import until
from tests.harness.stored import pending
from tests.upgrades import scene
from tests.upgrades.loading import RELEASES, load
from tests.upgrades.looking import problems_in


def test_there_is_a_dump_of_the_first_schema():
    assert RELEASES[0].startswith(schema.REVISIONS[0])


@pytest.mark.parametrize("release", RELEASES)
def test_what_an_earlier_release_left_live_is_finished(release, engine, tmp_path, postgres):
    db = load(release, tmp_path if engine == "sqlite" else postgres.url(postgres.create_database()))

    if engine == "postgres":
        assert db.migrate() == release.partition("-")[0]
    with SyncHeadrace(db) as headrace:
        assert problems_in(headrace) == []
        live = headrace.client.executions.list(workflow_status=["RUNNING", "PAUSED"])
        assert {wait.kind for execution in live for wait in execution.waiting_on} == set(WaitKind)

        scene.finish(headrace)

        assert problems_in(headrace) == []
        assert pending(headrace) == set()


def test_two_migrations_at_once_take_turns(postgres):
    url = postgres.url(name := postgres.create_database())
    # There, the second would go by what it saw before its turn.
    postgres.sql(f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    env = environment({"database_url": url})
    waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"

    with psycopg.connect(url) as blocker:
        blocker.execute("SELECT pg_advisory_xact_lock(%s)", [schema.MIGRATION_LOCK])
        jobs = [subprocess.Popen([HEADRACE, "migrate"], env=env, stdout=subprocess.PIPE) for _ in range(2)]
        until(lambda: postgres.sql(waiting) == [(2,)], "both to wait")
    said = sorted(job.communicate()[0].decode() for job in jobs)

    assert [job.returncode for job in jobs] == [0, 0]
    assert said[0].startswith("Migrated") and "already has schema" in said[1]
