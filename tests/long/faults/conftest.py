import pytest

from headrace_store.postgres import Postgres
from tests.faults.conftest import proxied, proxy  # noqa: F401
from tests.harness.processes import Cluster
from tests.harness.servers import PostgresServer


@pytest.fixture
def alone(tmp_path, nats):
    """A `cluster` with a `postgres` of its own, to fill or to break."""
    with (
        PostgresServer() as postgres,
        Cluster(tmp_path, database_url=postgres.url(), nats_url=nats.url) as cluster,
    ):
        Postgres(postgres.url()).migrate()
        cluster.postgres, cluster.direct_url = postgres, postgres.url()
        yield cluster
