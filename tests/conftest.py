import itertools
import os
import shutil

import pytest

from headrace.v1.workers_pb2 import Hello
from headrace_cli.testing import SyncHeadrace
from headrace_store.postgres import Postgres
from headrace_store.sqlite import Sqlite
from tests.harness.hand_worker import HandWorker
from tests.harness.processes import Cluster
from tests.harness.servers import NatsServer, PostgresServer
from tests.harness.stack import Stack, eventually


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("HEADRACE_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        server.migrated = server.create_database()
        Postgres(server.url(server.migrated)).migrate()
        yield server


@pytest.fixture(scope="session")
def nats():
    with NatsServer() as server:
        yield server


@pytest.fixture
def database_url(postgres):
    """A migrated database of the test's own."""
    name = postgres.create_database(template=postgres.migrated)
    yield postgres.url(name)
    postgres.sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request):
    return request.param


@pytest.fixture
def new_db(engine, request, tmp_path):
    """A database on each engine in turn, not yet opened."""
    if engine == "postgres":
        return Postgres(request.getfixturevalue("database_url"))
    return Sqlite(shutil.copytree(request.getfixturevalue("_headrace_empty"), tmp_path / "data"))


@pytest.fixture
def settings():
    """Of the `stack`. Override or parametrize it to change them."""
    return {}


@pytest.fixture
async def stack(new_db, engine, nats, settings):
    """The services in this process, on each engine in turn."""
    async with Stack(new_db, nats.url if engine == "postgres" else None, **settings) as stack:
        yield stack


@pytest.fixture
def connect(stack):
    """Connects a `HandWorker` with the given offers to the `stack`, and returns it once it is welcomed."""
    names = (f"hand-{number}" for number in itertools.count(1))

    async def connect(*offers, name=None, concurrency=10, address=None, **hello):
        worker = HandWorker(address or stack.address)
        stack.push_async_callback(worker.close)
        name = name or next(names)
        await worker.say(hello=Hello(worker=name, concurrency=concurrency, offers=offers, **hello))
        await eventually(lambda: worker.welcome is not None or worker.ending.done(), "a welcome")
        assert worker.welcome is not None, worker.ending.result()
        return worker

    return connect


@pytest.fixture
def cluster(tmp_path, database_url, nats):
    """Starts services as processes, on PostgreSQL and NATS."""
    with Cluster(tmp_path, database_url=database_url, nats_url=nats.url) as cluster:
        yield cluster


@pytest.fixture
def clocked(new_db):
    """What the `headrace` fixture gives a plain test, on each engine in turn."""
    with SyncHeadrace(new_db) as fixture:
        yield fixture
