from collections import Counter

import pytest

from benchmarks import flood
from tests.faults.traffic import APP, Traffic


@pytest.mark.timeout(600)
@pytest.mark.parametrize("way", [flood.over_http, flood.over_grpc])
async def test_an_overload_is_refused_clearly_within_memory_and_leaves_no_harm(proxied, proxy, way):
    intake, size = proxied.start_all(APP).intake, 256 << 10
    async with Traffic(proxied, "steady") as traffic:
        await traffic.client.deployments.switch_off("steady")
        before = intake.peak_mib()
        # A batch of 4 MiB for each round trip of half a second is 32 of these a second.
        proxy.slow(0.25)

        answers = Counter()
        # Until it has turned away more than it may hold.
        while answers[flood.REFUSED] * size < 512 << 20:
            answers += (await way(intake, "steady", size, rate=320, count=3000))[0]

        proxy.restore()
        assert answers.keys() == {flood.ACCEPTED, flood.REFUSED}
        assert intake.peak_mib() - before < 384
        assert await traffic.client.executions.count() == answers[flood.ACCEPTED]
        assert await traffic.client.run("limited", {"n": 1}) == 5
