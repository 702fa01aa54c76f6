import asyncio

from tests.faults.traffic import APP, Traffic, restart
from tests.harness.stack import eventually


async def test_a_release_survives_killed_schedulers_and_counts_each_execution_once(cluster):
    cluster.start_all(APP)
    async with Traffic(cluster, "steady") as traffic:
        client = traffic.client
        await client.deployments.switch_off("steady")
        await asyncio.gather(*(traffic.send() for _ in range(300)))
        await client.deployments.switch_on("steady")
        release = await client.deployments.release("steady", rate=40)

        def applied():
            return traffic.sql("SELECT applied FROM operations")[0][0]

        for _ in range(2):
            goal = applied() + 20
            await eventually(lambda goal=goal: applied() >= goal, "progress")
            cluster.scheduler.kill()
            # One statement, since a commit that was on its way may still land.
            [(counted, held)] = traffic.sql(
                "SELECT applied, (SELECT count(*) FROM executions WHERE status = 'HELD') FROM operations"
            )
            assert counted == 300 - held < 300
            await restart(cluster.scheduler)
        done = await client.operations.wait(release.id, timeout="60s")

        assert (done.status, done.total, done.applied, done.refused) == ("DONE", 300, 300, 0)
        assert await traffic.audit() == {}
