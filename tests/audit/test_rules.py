"""Each rule of `headrace check`, on a database that real services filled and the test damages."""

import json
import re
import sqlite3
from contextlib import contextmanager
from functools import partial

import psycopg
import pytest
from msgspec.structs import replace

from headrace import Reason
from headrace.errors import SetupError
from headrace_lifecycle.task_parts import Child
from headrace_runtime.settings import Settings
from headrace_scheduler.audit import audit, slots
from headrace_scheduler.records import decode_state, encode
from headrace_store import tables
from headrace_store.postgres import Postgres
from headrace_store.sqlite import Sqlite
from tests.harness.processes import run
from tests.upgrades.loading import RELEASES, load

GHOST = "f" * 32
ITS = "execution_id = '{id}'"


def first_task(change):
    def changed(state):
        task = next(iter(state.tasks.values()))
        return replace(state, tasks={task.number: change(task)})

    return changed


def admitted(state):
    return replace(state, tickets={0: (replace(state.tickets[0][0], admitted=True),)})


def running(state):
    return first_task(lambda task: replace(task, queued_at=None, child=Child(GHOST, 0, None)))(state)


# The rule, what it says, the key of the execution that it names, and SQL or a change of that one's state.
DAMAGE = [
    ("state", "cannot be read", "delay", "UPDATE executions SET state = 'junk' WHERE id = '{id}'"),
    ("state", "workflow loops, cannot", "loops", "DELETE FROM workflows WHERE deployment = 'loops'"),
    ("state", "makes it PAUSED", "delay", lambda state: replace(state, halts=())),
    ("state", "still has open tasks", "hook", lambda state: replace(state, reason=Reason.FORCED)),
    ("state", "its workflow lacks", "hook", first_task(lambda task: replace(task, step="other"))),
    ("state", "exactly one thing", "hook", first_task(lambda task: replace(task, suspension=None))),
    ("columns", "status holds RUNNING", "delay", "UPDATE executions SET status = 'RUNNING' WHERE id = '{id}'"),
    ("columns", "result_task holds 1", "ended", "UPDATE executions SET result_task = 1 WHERE id = '{id}'"),
    ("jobs", "no job in the queue idle/", "worker", f"DELETE FROM jobs WHERE {ITS}"),
    ("jobs", "no job in the queue idle/", "worker", f"UPDATE jobs SET rank = 5 WHERE {ITS}"),
    ("jobs", "is HELD, and has a row", "held", "INSERT INTO jobs VALUES ('off/', 1, '{id}', 0)"),
    ("timers", "has no timer,", "scheduled", f"DELETE FROM timers WHERE {ITS}"),
    ("timers", "no timer for the lease", "report", f"DELETE FROM timers WHERE {ITS} AND worker <> ''"),
    ("timers", "is 2.000s late", "delay", f"UPDATE timers SET due_at = due_at + 2000000 WHERE {ITS}"),
    ("timers", "is SUCCEEDED, and has a row", "ended", "INSERT INTO timers VALUES ('', '{id}', 1)"),
    ("listeners", "has no listener", "event", f"DELETE FROM listeners WHERE {ITS}"),
    ("listeners", "that it should not", "delay", "INSERT INTO listeners VALUES ('topic', '{id}')"),
    ("tickets", "is not in the line", "slot 3", "DELETE FROM line WHERE id LIKE '%{id}%'"),
    ("tickets", "with no ticket", "ended", "INSERT INTO line (id) VALUES ('waits//rate/ 0 {id} 1')"),
    ("tickets", "still in the line", "slot 3", admitted),
    ("tickets", "without having passed", "rate 2", running),
    ("gates", "counts 2 as taken, and 1 are", None, "UPDATE gates SET taken = 2 WHERE name LIKE 'narrow/%'"),
    ("gates", "counts 0 as taken, and 1 are", None, "DELETE FROM gates WHERE name LIKE 'paced/%'"),
    ("gates", "counts 1 as taken, and 0 are", None, "DELETE FROM stirs"),
    ("gates", "counts 1 as taken, and 0 are", None, "INSERT INTO gates VALUES ('idle//concurrency/', 1, 1)"),
    ("gates", "@/mail/rate/ counts 1", None, "INSERT INTO gates VALUES ('@/mail/rate/', 1, 1)"),
    ("gates", "nothing will move it", None, "UPDATE gates SET size = 2 WHERE name LIKE 'narrow/%'"),
    ("signals", "cannot be read", "paid", f"UPDATE signals SET data = 'junk' WHERE {ITS}"),
    ("signals", "what to undo next", "cut short/cleanup", f"DELETE FROM signals WHERE {ITS}"),
    ("history", "history has", "ended", f"DELETE FROM history WHERE {ITS} AND number = 1"),
    ("history", "ends with FAILED", "ended", f"UPDATE history SET status = 'FAILED' WHERE {ITS}"),
    ("tasks", "2 of the rows from 1 to 3", "ended", f"DELETE FROM tasks WHERE {ITS} AND number = 2"),
    ("tasks", "from 1 to 9", "ended", f"UPDATE tasks SET number = 9 WHERE {ITS} AND number = 2"),
    ("tasks", "both open and closed", "hook", f"UPDATE tasks SET number = 2 WHERE {ITS}"),
    ("tasks", "more than one result", "ended", f"UPDATE tasks SET step = 'first' WHERE {ITS}"),
    ("tasks", "turn has more than one", "loops", f"UPDATE tasks SET step = 'turn' WHERE {ITS} AND step = 'rest'"),
    ("inputs", "its event", "held", "DELETE FROM events WHERE execution_ids = '{id}'"),
    ("inputs", "its event", "delay", "UPDATE events SET expired_at = 1 WHERE execution_ids = '{id}'"),
    ("inputs", "needs attachment 1", "rerun", f"DELETE FROM attachments WHERE {ITS}"),
    ("inputs", "can be undone", "will undo", f"DELETE FROM undoables WHERE {ITS}"),
    ("family", "has ended or is gone", "child", "DELETE FROM executions WHERE parent_id = '{id}'"),
    ("family", "has ended or is gone", "child ended", f"DELETE FROM signals WHERE {ITS}"),
    ("family", "no longer waits for it", "abandoned/child", f"DELETE FROM signals WHERE {ITS}"),
    ("family", "its parent", "child/child", "DELETE FROM executions WHERE id = '{root}'"),
    ("family", "stems from", "child ended/child", "DELETE FROM executions WHERE id = '{root}'"),
    ("family", "cleans up after", "undoing/cleanup", "DELETE FROM executions WHERE id = '{root}'"),
    ("orphans", "rows in tasks", "ended", "DELETE FROM executions WHERE id = '{id}'"),
    ("orphans", "rows in jobs", "worker", "DELETE FROM executions WHERE id = '{id}'"),
    ("orphans", "rows in parts", GHOST, "INSERT INTO parts VALUES ('{id}', 1, 'step', 0, 1)"),
]  # fmt: skip


class Stored:
    def __init__(self, place, engine):
        self.place, self._engine = place, engine
        load(RELEASES[-1], place).migrate()
        is_file = engine == "sqlite"
        self.opener = partial(Sqlite, place, read_only=True) if is_file else partial(Postgres, place)
        self._mark = "?" if is_file else "%s"
        self.connection = (
            sqlite3.connect(place / "headrace.db", isolation_level=None)
            if is_file
            else psycopg.connect(place, autocommit=True)
        )
        self.sql("PRAGMA synchronous = OFF" if is_file else "SET synchronous_commit = off")
        for name in tables.metadata.tables:
            self.sql(f"CREATE TEMPORARY TABLE kept_{name} AS SELECT * FROM {name}")

    def sql(self, statement, *arguments):
        cursor = self.connection.execute(statement.replace("?", self._mark), *filter(None, [arguments]))
        return cursor.fetchall() if cursor.description else None

    def ids_of(self, name):
        """KEY, KEY/child or KEY/cleanup."""
        if name in (None, GHOST):
            return {"id": name}
        key, _, kin = name.partition("/")
        [(root,)] = self.sql("SELECT execution_ids FROM events WHERE key = ?", key.encode())
        [(id,)] = self.sql("SELECT id FROM executions WHERE root_id = ?", root) if kin else [(root,)]
        return {"id": id, "root": root}

    @contextmanager
    def damaged(self, name, damage):
        ids = self.ids_of(name)
        if callable(damage):
            [(state,)] = self.sql("SELECT state FROM executions WHERE id = ?", ids["id"])
            self.sql(
                "UPDATE executions SET state = ? WHERE id = ?", encode(damage(decode_state(state))), ids["id"]
            )
        else:
            junk = "x'c1'" if self._engine == "sqlite" else r"'\xc1'"
            self.sql(damage.format(**ids).replace("'junk'", junk))
        table = "executions" if callable(damage) else re.search(r"(?:UPDATE|FROM|INTO) (\w+)", damage)[1]
        try:
            yield ids["id"]
        finally:
            self.sql(f"DELETE FROM {table}")
            self.sql(f"INSERT INTO {table} SELECT * FROM kept_{table}")

    async def findings(self, **options):
        await (db := self.opener()).open()
        try:
            return await audit(db, Settings(), **options)
        finally:
            await db.close()

    def check(self, *flags):
        if self._engine == "sqlite":
            return run("check", "--data", self.place, *flags)
        return run("check", *flags, database_url=self.place)


@pytest.fixture(params=["sqlite", "postgres"])
def stored(request, databases):
    return databases[request.param]


@pytest.fixture(scope="module")
def databases(tmp_path_factory, postgres):
    places = {"sqlite": tmp_path_factory.mktemp("data"), "postgres": postgres.url(postgres.create_database())}
    databases = {engine: Stored(place, engine) for engine, place in places.items()}
    yield databases
    for one in databases.values():
        one.connection.close()


# All of it on PostgreSQL, and one case of each rule on SQLite.
CASES = [("postgres", *row) for row in DAMAGE] + list({row[0]: ("sqlite", *row) for row in DAMAGE}.values())


@pytest.mark.parametrize(
    ("stored", "rule", "says", "name", "damage"),
    CASES,
    ids=[" ".join(case[:3]) for case in CASES],
    indirect=["stored"],
)
async def test_damage_is_named(stored, rule, says, name, damage):
    with stored.damaged(name, damage) as id:
        problems = (await stored.findings()).problems

    assert [one for one in problems if (one.rule, one.execution_id) == (rule, id) and says in one.message], (
        problems
    )


async def test_every_row_is_seen_once_whatever_the_page(stored):
    [(count,)] = stored.sql("SELECT count(*) FROM executions")
    whole = await stored.findings(page=2)
    assert (whole.executions, whole.problems) == (count, [])

    with stored.damaged(None, "UPDATE timers SET worker = worker || 'x'"):
        [(timers,)] = stored.sql("SELECT count(*) FROM timers")
        # Each is both missing and in the wrong place.
        assert (await stored.findings(page=5)).counts == {"timers": 2 * timers}


async def test_a_deployment_too_large_for_one_snapshot_is_said_to_be_unchecked(stored, monkeypatch):
    monkeypatch.setattr(slots, "MOST_IN_ONE_SNAPSHOT", 1)

    [unchecked] = (await stored.findings()).unchecked

    assert "the limits of narrow" in unchecked


def test_the_command_names_the_execution_and_fails(stored):
    is_file = not isinstance(stored.place, str)
    with stored.damaged("worker", f"DELETE FROM jobs WHERE {ITS}") as id:
        done = stored.check(*(["--json"] if is_file else []))

    assert done.returncode == 1 and "has 1 problem;" in done.stderr
    if is_file:
        assert [(one["rule"], one["execution_id"]) for one in json.loads(done.stdout)["problems"]] == [
            ("jobs", id)
        ]
    else:
        assert f"jobs  {id}  it has no job" in done.stdout


async def test_a_folder_with_no_data_is_refused_and_left_empty(tmp_path):
    with pytest.raises(SetupError, match="give the folder of `headrace dev`"):
        await Sqlite(tmp_path, read_only=True).open()

    assert list(tmp_path.iterdir()) == []
