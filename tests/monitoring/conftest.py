import os
from pathlib import Path

import pytest

from headrace import SyncClient
from tests.harness.processes import Cluster
from tests.monitoring.receiver import Receiver

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def no_outside_collector(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def services(postgres, nats, tmp_path_factory):
    """One of each as processes, with a `client` and the `receiver` of their spans."""
    url = postgres.url(postgres.create_database(template=postgres.migrated))
    cluster = Cluster(tmp_path_factory.mktemp("services"), database_url=url, nats_url=nats.url)
    with Receiver() as cluster.receiver, cluster:
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith("OTEL_")]:
                patch.delenv(name)
            patch.setenv("no_proxy", "127.0.0.1")
            patch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", cluster.receiver.url)
            patch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
            patch.setenv("OTEL_SERVICE_NAME", "shop")
            cluster.start_all(HERE / "app.py")
        with SyncClient(**cluster.addresses) as cluster.client:
            yield cluster
