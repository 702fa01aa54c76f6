import asyncio
import io
import random
from hashlib import sha256

import pytest

from headrace import LimitExceeded, Retry

BODY_LIMIT, OUTPUT_LIMIT = 25 << 20, 2 << 20


def digest(ctx):
    return sha256(ctx.event.body).hexdigest()


async def test_bodies_up_to_the_limit_come_back_byte_for_byte(stack, deploy, post):
    await deploy(digest)
    at = random.Random(1).randbytes(BODY_LIMIT)

    sent = await stack.client.deliver("flow", at)
    _, posted = await post(io.BytesIO(at))
    under = await stack.client.deliver("flow", at[1:])

    for [id], body in [
        (sent.execution_ids, at),
        (posted["execution_ids"], at),
        (under.execution_ids, at[1:]),
    ]:
        execution = await stack.client.executions.wait(id)
        stored = (await stack.client.events.get(execution.event_id)).body
        assert execution.output == sha256(stored).hexdigest() == sha256(body).hexdigest()


async def test_a_body_over_the_limit_is_refused_and_leaves_its_key_unused(stack, deploy, post):
    await deploy(digest)
    over = bytes(BODY_LIMIT + 1)
    message = "26,214,401 bytes, over the limit of 26,214,400; send less, or raise HEADRACE_BODY_LIMIT"

    async def chunked():
        yield over

    with pytest.raises(LimitExceeded, match=message):
        await stack.client.deliver("flow", over, key="k")
    with pytest.raises(LimitExceeded, match="send less"):
        await stack.client.deliver("flow", bytes(3 * BODY_LIMIT), key="k")
    # Chunked bodies take room as they arrive. Three would use it all up, were it not given back.
    for data in (io.BytesIO(over), chunked(), chunked(), chunked()):
        status, answer = await post(data, headers={"Idempotency-Key": "k"})
        assert (status, answer["reason"]) == (413, "LIMIT_EXCEEDED")
        assert message in answer["message"]

    assert await stack.client.executions.count() == 0
    assert not (await stack.client.deliver("flow", b"", key="k")).duplicate


def text(ctx):
    """Its JSON has as many bytes as the event says."""
    return "x" * (ctx.event.json() - 2)


async def test_an_output_at_the_limit_is_kept_and_one_over_it_fails_once(stack, deploy, finish):
    await deploy(text)

    assert len(await stack.client.run("flow", OUTPUT_LIMIT)) == OUTPUT_LIMIT - 2
    over = await finish(OUTPUT_LIMIT + 1)

    assert [task.status for task in over.steps["text"].tasks] == ["FAILED_WITH_TERMINAL_ERROR"]
    assert "2,097,153 bytes, over the limit of 2,097,152; store the data elsewhere" in over.error.message


@pytest.mark.parametrize("settings", [{"body_limit": "1KiB", "output_limit": 100}])
async def test_the_limits_are_settings(stack, deploy, finish):
    await deploy(text)

    assert "101 bytes, over the limit of 100;" in (await finish(101)).error.message
    with pytest.raises(LimitExceeded, match="1,025 bytes, over the limit of 1,024;"):
        await stack.client.deliver("flow", bytes(1025))


async def test_large_inputs_reach_a_retried_step_and_large_outputs_reach_callers(stack, deploy, finish):
    letters = {"a": OUTPUT_LIMIT - 2, "b": OUTPUT_LIMIT - 2, "c": 40_000, "d": 1}
    expected = {letter: letter * count for letter, count in letters.items()}

    def step_for(letter):
        def step(ctx):
            return expected[letter]

        step.__name__ = letter
        return step

    def check(ctx):
        if ctx.attempt == 1:
            raise OSError
        return [dict(ctx.outputs) == expected, len(ctx.event.body)]

    await deploy(*map(step_for, letters), check, retry=Retry(attempts=2, delay="10ms"))

    execution = await finish(bytes(3 << 20))
    [listed] = [execution async for execution in stack.client.executions.list()]

    assert execution.output == [True, 3 << 20]
    for found in (execution, listed):
        assert all(found.steps[letter].output == expected[letter] for letter in letters)


async def test_a_page_whose_outputs_outgrow_one_message_is_still_whole(stack, deploy):
    await deploy(text)
    await asyncio.gather(*(stack.client.run("flow", 30_000 + n) for n in range(45)))

    sizes = [len(execution.output) + 2 async for execution in stack.client.executions.list()]

    assert sorted(sizes) == list(range(30_000, 30_045))
