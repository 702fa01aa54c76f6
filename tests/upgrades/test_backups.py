"""The commands of docs/upgrading.md, on running services."""

import subprocess
import sys

import pytest

from headrace import Workflow
from headrace_cli.testing import SyncHeadrace
from headrace_store.postgres import Postgres
from headrace_store.sqlite import Sqlite
from tests.harness.servers import program
from tests.upgrades import scene
from tests.upgrades.looking import problems_in

COPY = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('VACUUM INTO ?', [sys.argv[2]])"


@pytest.fixture
def back_up(engine, new_db, tmp_path, request):
    """Returns the restored database, not yet opened."""

    def back_up():
        if engine == "sqlite":
            (folder := tmp_path / "backup").mkdir()
            files = f"{new_db.where}/headrace.db", folder / "headrace.db"
            subprocess.run([sys.executable, "-c", COPY, *files], check=True)
            restored = Sqlite(folder)
        else:
            server, url = map(request.getfixturevalue, ("postgres", "database_url"))
            file, empty = tmp_path / "headrace.dump", server.url(server.create_database())
            subprocess.run([program("pg_dump"), "--format=custom", "--file", file, url], check=True)
            restore = [program("pg_restore"), "--single-transaction", "--no-owner", "--dbname", empty, file]
            subprocess.run(restore, check=True)
            restored = Postgres(empty)
        restored.stopped_at = new_db.now()
        return restored

    return back_up


def test_a_restore_carries_on_from_the_backup_and_repeats_what_ran_since(new_db, back_up):
    charges, shop = [], Workflow("shop")
    shop.step(lambda ctx: ctx.delay("1s"), name="before")
    shop.step(lambda ctx: charges.append(ctx.idempotency_key), name="charge")

    with pytest.MonkeyPatch.context() as patch, SyncHeadrace(new_db) as first:
        first.register(shop)
        [id] = first.client.deliver("shop", {}).execution_ids
        scene.fill(first, patch)
        restored = back_up()
        later = first.client.deliver("idle", {}, key="later")
        new_db.stopped_at += 1_000_000
        first.register(shop)
        first.client.executions.wait(id, timeout="30s")

    with SyncHeadrace(restored) as second:
        assert problems_in(second) == []
        second.register(shop)
        scene.finish(second)

        assert charges == [charges[0]] * 2
        again = second.client.deliver("idle", {}, key="later")
        assert not again.duplicate and again.execution_ids != later.execution_ids
