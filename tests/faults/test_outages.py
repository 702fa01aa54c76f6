import asyncio

import pytest

from headrace_scheduler.alarm import Alarm
from headrace_store.postgres import Postgres
from tests.faults.app import LEASE_SECONDS
from tests.faults.traffic import APP, Traffic, restart
from tests.harness.processes import Cluster
from tests.harness.servers import NatsServer, PostgresServer
from tests.harness.stack import eventually


@pytest.fixture(scope="module")
def own_postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def on_own_postgres(own_postgres, nats, tmp_path):
    url = own_postgres.url(own_postgres.create_database())
    Postgres(url).migrate()
    with Cluster(tmp_path, database_url=url, nats_url=nats.url) as cluster:
        yield cluster.start_all(APP)


def answers(processes, path):
    return {process.http("GET", path)[0] for process in processes}


async def test_restarting_the_database_under_load_loses_nothing_and_repeats_nothing(
    own_postgres, on_own_postgres
):
    async with Traffic(on_own_postgres, "steady") as traffic:
        async with traffic.flowing():
            for _ in range(2):
                await asyncio.to_thread(own_postgres.stop)
                await asyncio.to_thread(own_postgres.start)
                await traffic.progress()

        assert await traffic.audit() == {}


async def test_while_the_database_is_down_services_are_unready_and_no_lease_runs_out(
    own_postgres, on_own_postgres
):
    cluster = on_own_postgres
    everyone, its_users = cluster.processes, (cluster.intake, cluster.scheduler, cluster.retention)
    assert answers(everyone, "/healthz") == answers(everyone, "/readyz") == {200}
    async with Traffic(cluster, "brief") as traffic:
        await traffic.send(gate="gate")
        await traffic.at_gate(1)

        own_postgres.stop()
        try:
            await eventually(lambda: answers(its_users, "/readyz") == {503}, "readiness to fail")
            assert b"database" in cluster.scheduler.http("GET", "/readyz")[2]
            assert answers(everyone, "/healthz") == {200}
            await asyncio.sleep(LEASE_SECONDS)
        finally:
            own_postgres.start()
        await eventually(lambda: answers(everyone, "/readyz") == {200}, "readiness to return")
        (cluster.folder / "gate").touch()

        assert await traffic.audit() == {}

    cluster.scheduler.kill()
    await eventually(lambda: answers([cluster.worker], "/readyz") == {503}, "the worker to notice")


def test_grace_starts_when_the_database_answers_and_not_when_it_is_asked():
    alarm, second = Alarm(), 1_000_000

    def listening_since(now):
        alarm.no_later_than(now)
        return alarm.ring(now).listening_since

    alarm.note_contact(100 * second)
    alarm.note_outage()
    assert listening_since(101 * second) == 101 * second
    # That tick waited two seconds for a connection.
    assert listening_since(103 * second) == 103 * second
    alarm.note_contact(104 * second)
    assert listening_since(105 * second) == 104 * second


async def test_work_goes_on_with_nats_down_from_the_start_and_killed_midway(database_url, tmp_path):
    with NatsServer() as nats, Cluster(tmp_path, database_url=database_url, nats_url=nats.url) as cluster:
        nats.stop()
        cluster.start_all(APP)

        def said(text):
            return min(process.log().count(text) for process in (cluster.intake, cluster.scheduler))

        async with Traffic(cluster, "steady") as traffic:
            async with traffic.flowing():
                for outages in (1, 2):
                    nats.stop()
                    await eventually(lambda n=outages: said("cannot reach NATS") == n, "the warning")
                    await traffic.progress()
                    nats.start()
                    await eventually(lambda n=outages: said("NATS is back") == n, "the reconnection")
                    await traffic.progress()

            assert await traffic.audit() == {}


async def test_services_stop_cleanly_while_the_database_is_down(own_postgres, on_own_postgres):
    cluster = on_own_postgres
    its_users = (cluster.intake, cluster.scheduler, cluster.retention)
    async with Traffic(cluster, "steady") as traffic:
        await traffic.send(gate="gate")
        await traffic.at_gate(1)

        own_postgres.stop()
        try:
            # The step's report cannot be stored, so the worker must keep it for the next scheduler.
            (cluster.folder / "gate").touch()
            await eventually(lambda: answers(its_users, "/readyz") == {503}, "readiness to fail")
            assert await asyncio.gather(*(asyncio.to_thread(each.terminate) for each in its_users)) == [0] * 3
        finally:
            own_postgres.start()
        await restart(cluster.scheduler)

        assert await traffic.audit() == {}
