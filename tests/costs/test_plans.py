"""A prepared plan is kept as tables grow, so it must be good at any size, whatever size it was made at."""

import re
from collections import defaultdict

import psycopg

from headrace_store.tables import metadata
from tests.costs import workload
from tests.costs.plans import faults, fill, plans_of
from tests.costs.tap import Statement


def test_no_prepared_statement_reads_more_as_tables_grow(tap, clocked, postgres, database_url):
    found = defaultdict(set)
    id = workload.run(clocked)
    tiny = postgres.url(postgres.create_database(template=postgres.migrated))
    copy_rows(database_url, tiny)
    clocked.advance("200d")
    assert not clocked.client.executions.count(ids=[id]), "retention had no part in the workload"
    statements = {
        statement.sql: statement
        for statement in tap.all
        if statement.prepared and not statement.sql.startswith(("BEGIN", "COMMIT"))
    }
    assert len(statements) > 80

    def check(size, url):
        for statement, plan in plans_of(url, statements.values()):
            for fault in faults(plan):
                found[f"{fault}: {gist(statement.sql)}"].add(size)

    empty = postgres.url(postgres.create_database(template=postgres.migrated))
    check("empty", empty)
    with psycopg.connect(empty, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE")
        check("empty and analysed", empty)
        fill(connection, 1)
        connection.execute("ANALYZE")
        check("one row", empty)
    check("tiny", tiny)
    with psycopg.connect(tiny, autocommit=True) as connection:
        connection.execute("ANALYZE")
        check("tiny and analysed", tiny)
        fill(connection, 3000)
        connection.execute("ANALYZE")
        check("large", tiny)

    assert not found, "\n".join(f"{sorted(sizes)} {fault}" for fault, sizes in found.items())


def test_the_check_tells_bad_plans(database_url):
    bad = {
        "SELECT id FROM executions WHERE event_id = 'x'": "reads all of executions",
        "SELECT id FROM executions ORDER BY event_id LIMIT 1": "reads all of executions",
        "SELECT (SELECT max(step) FROM tasks WHERE execution_id = name) FROM deployments": "by a prefix",
        "SELECT (SELECT count(*) FROM executions WHERE id > 'x' AND event_id = name) FROM deployments": (
            "reads the same part"
        ),
    }

    for statement, plan in plans_of(database_url, [Statement(sql, [], True, False) for sql in bad]):
        assert bad[statement.sql] in " ".join(faults(plan))


def copy_rows(url, to):
    with psycopg.connect(url) as source, psycopg.connect(to) as target:
        source.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        for name in metadata.tables.keys() - {"catalog"}:
            with (
                source.cursor().copy(f"COPY {name} TO STDOUT") as rows,
                target.cursor().copy(f"COPY {name} FROM STDIN") as copy,
            ):
                for row in rows:
                    copy.write(row)


def gist(sql):
    if sql.startswith("WITH accepted"):
        return "a batch"
    return re.sub(r"(\w+\.\w+, )+|::\w+| COLLATE \"C\"", "", " ".join(sql.split()))
