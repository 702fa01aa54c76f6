"""`python -m tests.upgrades.record REVISION` dumps the scene as that revision of Headrace stores it.

Run it for each release, and commit the two files that it adds to `dumps`.
"""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from headrace_cli.testing import SyncHeadrace
from headrace_store import schema
from headrace_store.postgres import Postgres
from headrace_store.sqlite import Sqlite
from tests.harness.servers import PostgresServer, program

HERE = Path(__file__).parent


def record_with(revision):
    """Runs this file again, on that revision's code."""
    root = HERE.parents[1]
    commit = subprocess.check_output(["git", "rev-parse", "--short", revision], cwd=root, text=True).strip()
    with tempfile.TemporaryDirectory(prefix="headrace-") as folder:
        code = subprocess.check_output(["git", "archive", commit, "libs", "services", "tests"], cwd=root)
        subprocess.run(["tar", "-x", "-C", folder], input=code, check=True)
        shutil.copytree(HERE, Path(folder, "tests/upgrades"), dirs_exist_ok=True)
        path = os.pathsep.join(f"{folder}/{part}" for part in ("libs", "services"))
        command = [sys.executable, "-m", "tests.upgrades.record", commit, HERE / "dumps"]
        # The actor is stored, and would name this user and this machine.
        env = os.environ | {"PYTHONPATH": path, "HEADRACE_ACTOR": "someone"}
        subprocess.run(command, cwd=folder, env=env, check=True)


def record(commit, into):
    assert Path(schema.__file__).is_relative_to(Path.cwd()), "the installed code would have been recorded"
    # Under a bare name, since tracebacks are stored.
    exec(compile((HERE / "scene.py").read_text(), "scene.py", "exec"), scene := {"__name__": "scene"})
    with PostgresServer() as server:
        url = server.url(server.create_database())
        Postgres(url).migrate()
        for engine, db, dump in (
            ("postgres", Postgres(url), lambda: _dump_postgres(url)),
            ("sqlite", Sqlite(Path("data")), _dump_sqlite),
        ):
            with pytest.MonkeyPatch.context() as patch, SyncHeadrace(db) as headrace:
                # Workers' names are stored too.
                patch.setattr("socket.gethostname", lambda: "host")
                scene["fill"](headrace, patch)
                heading = f"-- Written by commit {commit} at {db.now()}. See record.py.\n"
                (into / f"{schema.REVISIONS[-1]}-{commit}.{engine}.sql").write_text(heading + dump())


def _dump_postgres(url):
    command = [program("pg_dump"), "--no-owner", "--rows-per-insert=1000", url]
    text = subprocess.check_output(command, text=True)
    # Without what only psql, or only this version of the server, understands.
    return re.sub(r"(?m)^(--.*|\\.*|SET .*|SELECT pg_catalog.set_config.*|)\n", "", text)


def _dump_sqlite():
    with closing(sqlite3.connect("data/headrace.db")) as db:
        db.execute("BEGIN")
        return "\n".join(db.iterdump()) + "\n"


if __name__ == "__main__":
    record(sys.argv[1], Path(sys.argv[2])) if sys.argv[2:] else record_with(sys.argv[1])
