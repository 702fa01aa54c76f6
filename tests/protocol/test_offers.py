from headrace.v1 import workers_pb2 as pb
from tests.harness.hand_worker import offer, step


async def test_steps_that_are_offered_for_no_workflow_get_a_warning(connect):
    await connect(offer("flow", step("only")))

    async def warnings(deployment, step):
        return (await connect(pb.Offer(deployment=deployment, steps=[step]))).welcome.warnings

    assert await warnings("flow", "only") == []
    assert "has no step 'lonely'" in (await warnings("flow", "lonely"))[0]
    assert "no deployment named 'flaw'" in (await warnings("flaw", "only"))[0]
