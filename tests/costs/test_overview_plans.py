"""The console asks for the overview every few seconds, so none of its queries may read more as tables grow."""

import psycopg

from headrace import Retry, Workflow
from headrace_scheduler import overview
from tests.costs.plans import faults, fill, plans_of


def test_the_overview_reads_large_tables_only_by_index(tap, clocked, postgres, monkeypatch):
    workflow = Workflow("flow")
    workflow.step(lambda ctx: 1 / 0, name="divide", retry=Retry(attempts=1))
    clocked.register(workflow)
    clocked.client.deliver("flow", {})
    clocked.settle()
    add_unserved = overview._add_unserved
    monkeypatch.setattr(overview, "_add_unserved", lambda *given: add_unserved(*given[:-1], ["@/gpu"]))
    before = len(tap.all)

    assert clocked.client.deployments.overview()[0].failures

    statements = [each for each in tap.all[before:] if each.sql.startswith(("SELECT", "WITH"))]
    assert len(statements) >= 9
    url = postgres.url(postgres.create_database(template=postgres.migrated))
    with psycopg.connect(url, autocommit=True) as connection:
        fill(connection, 3000)
        connection.execute("ANALYZE")
    assert not [(fault, each.sql) for each, plan in plans_of(url, statements) for fault in faults(plan)]
