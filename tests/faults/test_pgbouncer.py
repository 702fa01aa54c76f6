import asyncio

from tests.faults.traffic import APP, Traffic
from tests.harness.processes import Cluster
from tests.harness.servers import PgBouncer


async def test_every_service_works_through_pgbouncer_in_transaction_mode(postgres, nats, tmp_path):
    with PgBouncer(postgres, default_pool_size=4, server_round_robin=1) as bouncer:
        url = bouncer.before(postgres.url(postgres.create_database()))
        with Cluster(tmp_path, database_url=url, nats_url=nats.url, prepared_statements=False) as cluster:
            migrated = cluster.run("migrate")
            assert migrated.returncode == 0, migrated.stderr
            cluster.start_all(APP)
            async with Traffic(cluster, "limited") as traffic:
                deployments = traffic.client.deployments
                await deployments.switch_off("limited")
                await asyncio.gather(*(traffic.send() for _ in range(10)))
                await deployments.switch_on("limited")
                await asyncio.gather(deployments.release("limited"), *(traffic.send() for _ in range(10)))

                assert await traffic.audit() == {}
                assert await traffic.client.executions.count(status="SUCCEEDED") == 20
