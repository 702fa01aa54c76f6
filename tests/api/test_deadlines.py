"""The calls on one of a client's streams share a timer."""

import asyncio

from headrace.errors import DeadlineExceeded
from tests.harness.hand_worker import offer, step
from tests.harness.stack import eventually


async def test_late_calls_fail_one_by_one_while_another_on_their_stream_goes_on(stack, connect):
    worker = await connect(offer("flow", step("only")))
    [id] = (await stack.client.deliver("flow", {})).execution_ids

    def waiting(timeout):
        return asyncio.ensure_future(stack.client.executions.wait(id, timeout=timeout))

    patient = waiting("1h")
    for timeouts in (["200ms", "20ms", "100ms"], ["20ms"]):
        late = [waiting(timeout) for timeout in timeouts]
        # Sooner than the scheduler would answer by itself.
        await eventually(lambda late=late: all(call.done() for call in late), "the deadlines", 10)
        assert [type(call.exception()) for call in late] == [DeadlineExceeded] * len(late)

    assert not patient.done()
    await worker.complete(await worker.take(), 7)
    assert (await patient).output == 7
