"""A pytest plugin that puts PgBouncer, in transaction mode, before the `new_db` of every test."""

import pytest

from headrace_store.postgres import Postgres
from tests.harness.servers import PgBouncer


@pytest.fixture(autouse=True)
def through_pgbouncer(postgres, engine, monkeypatch):
    make = Postgres.__init__
    # Taking turns at sessions shows up anything that is kept in one.
    with PgBouncer(postgres, server_round_robin=1, min_pool_size=3) as bouncer:
        monkeypatch.setattr(
            Postgres, "__init__", lambda db, url, **_: make(db, bouncer.before(url), prepare=False)
        )
        yield
        assert engine == "sqlite" or "login attempt" in bouncer.log(), "the test did not go through PgBouncer"


def pytest_collection_modifyitems(items):
    """Only those that use PostgreSQL. If that leaves none, pytest fails."""
    items[:] = [item for item in items if "new_db" in item.fixturenames and "sqlite" not in item.name]
