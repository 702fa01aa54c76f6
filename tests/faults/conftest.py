import pytest

from tests.harness.processes import Cluster
from tests.harness.proxy import Proxy


@pytest.fixture
def proxy(postgres):
    """Before PostgreSQL."""
    with Proxy(postgres.port) as proxy:
        yield proxy


@pytest.fixture
def proxied(tmp_path, database_url, nats, proxy):
    """A `cluster` whose services reach PostgreSQL through the `proxy`. Its `direct_url` does not."""
    with Cluster(tmp_path, database_url=proxy.before(database_url), nats_url=nats.url) as cluster:
        cluster.direct_url = database_url
        yield cluster
