"""The floor: what a reference run writes, written straight to PostgreSQL on one connection.

Triggers record each insert, update and delete of one real run. Each of its commits then becomes one
prepared statement, which writes the same changes for a batch of runs with fresh ids, keys, bodies and times.
It reads nothing and decides nothing, and values that all runs share are part of the statement.
"""

import json
import statistics
import time
import uuid

import psycopg
from psycopg.sql import quote

from benchmarks import meters, on_headrace, workload
from benchmarks.cloning import EARLIEST_TIME, TABLES
from benchmarks.suite import Figure
from headrace.names import new_id

BATCHES = (128, 1)
_GIVEN = {"id": "text", "event": "text", "key": "bytea", "body": "bytea", "shift": "int8"}
_RECORDER = """
    CREATE TABLE changes (number serial, transaction xid8, name text, old jsonb, new jsonb);
    CREATE FUNCTION record_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO changes VALUES (DEFAULT, pg_current_xact_id(), TG_TABLE_NAME, to_jsonb(OLD), to_jsonb(NEW));
        RETURN NULL;
    END $$"""


async def floor(bench):
    async with on_headrace.running() as services:
        postgres = services.postgres
        postgres.sql(_RECORDER)
        for table in TABLES:
            postgres.sql(
                f"CREATE TRIGGER recorded AFTER INSERT OR UPDATE OR DELETE ON {table} "
                "FOR EACH ROW EXECUTE FUNCTION record_change()"
            )
        assert await services.client.run("flow", workload.payload(0)) == workload.STEPS
        for process in services.processes:
            process.kill()
        postgres.sql("DROP FUNCTION record_change CASCADE")
        statements, one_run, runs = _statements(postgres), _census(postgres), 1
        yield Figure("commits of one run", len(statements))
        yield Figure("row changes of one run", postgres.sql("SELECT count(*) FROM changes")[0][0])

        def meter():
            return meters.cpu({"PostgreSQL": postgres.process.pid}) | meters.storage(postgres)

        for size in BATCHES:
            before = meter()
            times = _write(postgres, statements, size, bench.seconds(5))
            after, written = meter(), size * len(times)
            runs += written
            assert _census(postgres) == {name: rows * runs for name, rows in one_run.items()}
            yield Figure(f"runs/s, {size} at a time", written / sum(times))
            yield Figure(f"median ms, {size} at a time", statistics.median(times) * 1000)
            for name in ("PostgreSQL CPU µs", "commits", "WAL bytes", "disk bytes"):
                yield Figure(f"{name} a run, {size} at a time", (after[name] - before[name]) / written)


def _census(postgres):
    sets = [*map(str, TABLES), "executions WHERE status = 'SUCCEEDED'"]
    return {rows: postgres.sql(f"SELECT count(*) FROM {rows}")[0][0] for rows in sets}


def _write(postgres, statements, size, seconds):
    """Returns how long each batch took, without the making of its inputs."""
    times = []
    # The tables start out empty, when a scan looks cheapest, and a prepared plan would keep to it.
    options = "-c enable_seqscan=off -c enable_hashjoin=off -c enable_mergejoin=off -c jit=off"
    options += " -c plan_cache_mode=force_generic_plan"
    with psycopg.connect(postgres.url(), autocommit=True, prepare_threshold=0, options=options) as connection:
        opened = time.perf_counter()
        while time.perf_counter() - opened < seconds:
            given = {
                "id": [new_id() for _ in range(size)],
                "event": [new_id() for _ in range(size)],
                "key": [uuid.uuid4().hex.encode() for _ in range(size)],
                "body": [json.dumps(workload.payload(n)).encode() for n in range(size)],
                "shift": [time.monotonic_ns() // 1000 + n for n in range(size)],
            }
            began = time.perf_counter()
            for statement in statements:
                connection.execute(statement, given)
            times.append(time.perf_counter() - began)
    return times


def _statements(postgres):
    [run] = postgres.sql(
        "SELECT to_jsonb(x.id), to_jsonb(e.id), to_jsonb(key), to_jsonb(body) FROM executions x, events e"
    )
    varying = dict(zip(run, _GIVEN, strict=False))

    def value(recorded):
        if recorded in varying:
            return f"given.{varying[recorded]}"
        if isinstance(recorded, int) and recorded > EARLIEST_TIME:
            return f"{recorded} + given.shift"
        return quote(recorded).replace("%", "%%")

    commits, tables = {}, {table.name: table for table in TABLES}
    for transaction, name, old, new in postgres.sql(
        "SELECT transaction, name, old, new FROM changes ORDER BY number"
    ):
        keys = tables[name].primary_key.columns.keys()
        same = old and " AND ".join(f"{name}.{key} = {value(old[key])}" for key in keys)
        if old is None:
            change = f"INSERT INTO {name} ({', '.join(new)}) SELECT {', '.join(map(value, new.values()))} FROM given"
        elif new is None:
            change = f"DELETE FROM {name} USING given WHERE {same}"
        else:
            columns = [column for column in new if new[column] != old[column]] or keys
            changed = ", ".join(f"{column} = {value(new[column])}" for column in columns)
            change = f"UPDATE {name} SET {changed} FROM given WHERE {same}"
        commits.setdefault(transaction, []).append(change)
    return [_statement(changes) for changes in commits.values()]


def _statement(changes):
    parts = ", ".join(f"part{number} AS ({change})" for number, change in enumerate(changes))
    used = [name for name in _GIVEN if f"given.{name}" in parts]
    arrays = ", ".join(f"%({name})b::{_GIVEN[name]}[]" for name in used)
    return f"WITH given ({', '.join(used)}) AS (SELECT * FROM unnest({arrays})), {parts} SELECT 1"
