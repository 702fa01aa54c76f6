"""PostgreSQL, PgBouncer and NATS going slow or silent under load. No service is restarted."""

import asyncio
from contextlib import ExitStack

import pytest

from tests.faults.traffic import APP, Traffic
from tests.harness.proxy import Proxy
from tests.harness.servers import PgBouncer
from tests.harness.stack import eventually

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize("way", ["direct", "through PgBouncer"])
async def test_a_database_that_is_slow_silent_or_restarted_loses_nothing_and_leaves_nothing_stuck(alone, way):
    postgres = alone.postgres
    with ExitStack() as stack:
        # Beyond PgBouncer, a connection that is stranded is PgBouncer's to notice.
        front = postgres if way == "direct" else stack.enter_context(PgBouncer(postgres))
        proxy = stack.enter_context(Proxy(front.port))
        url = f"postgresql://headrace@{proxy.address}/postgres"
        alone.settings |= {"database_url": url, "prepared_statements": way == "direct"}
        alone.start_all(APP)

        async def unready():
            its_users = (alone.intake, alone.scheduler, alone.retention)
            await eventually(lambda: {each.http("GET", "/readyz")[0] for each in its_users} == {503}, "503s")

        async with Traffic(alone, "steady") as traffic:
            async with traffic.flowing():
                proxy.slow(0.25)
                await traffic.progress()
                proxy.slow(2)
                await asyncio.sleep(8)
                proxy.restore()
                await traffic.progress()

                proxy.strand()
                await traffic.progress()

                for begin, end in [
                    (proxy.black_hole, proxy.restore),
                    (proxy.cut, proxy.restore),
                    (postgres.freeze, postgres.thaw),
                    (postgres.stop, postgres.start),
                    *([] if front is postgres else [(front.stop, front.start)]),
                ]:
                    await asyncio.to_thread(begin)
                    await unready()
                    await asyncio.to_thread(end)
                    await traffic.progress()

            assert await traffic.audit() == {}


async def test_work_goes_on_while_nats_is_silent_and_services_still_stop_cleanly(cluster, nats):
    with Proxy(nats.port) as proxy:
        cluster.settings["nats_url"] = proxy.before(nats.url)
        cluster.start_all(APP)
        its_users = (cluster.intake, cluster.scheduler)
        async with Traffic(cluster, "steady") as traffic:
            async with traffic.flowing():
                proxy.black_hole()
                await traffic.progress()
                await eventually(
                    lambda: all("cannot reach NATS" in each.log() for each in its_users), "the warnings", 60
                )
            assert await traffic.audit() == {}

        assert [await asyncio.to_thread(each.terminate) for each in its_users] == [0, 0]
