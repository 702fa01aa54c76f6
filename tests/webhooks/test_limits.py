import asyncio
import gzip
import zlib

import pytest

from headrace import LimitExceeded, Workflow, bodies
from tests.harness.stack import eventually

LIMIT = 100_000
GZIP = {"Content-Encoding": "gzip"}
small_limits = pytest.mark.parametrize("settings", [{"body_limit": LIMIT, "output_limit": LIMIT}])
AT_THE_LIMIT = gzip.compress(b"7".ljust(LIMIT))
PAST_THE_LIMIT = [
    (gzip.compress(b"7".ljust(LIMIT + 1)), GZIP),
    (gzip.compress(bytes(20 << 20)), {"CONTENT-ENCODING": "X-Gzip"}),
    (gzip.compress(bytes(LIMIT // 2)) * 3, GZIP),
    (gzip.compress(bytes(3 * LIMIT))[:-8] + bytes(8), GZIP),
    (zlib.compress(bytes(LIMIT + 1)), {"Content-Encoding": "deflate"}),
]


@small_limits
async def test_a_body_past_the_limit_is_413_before_it_has_all_been_sent(stack, begin, stored, refusals):
    await stack.client.sources.put("s")
    packed = gzip.compress(bytes(50 * LIMIT))

    for headers, start in [
        ({"Content-Length": LIMIT + 1}, b""),
        ({"Transfer-Encoding": "chunked"}, b"%x\r\n%s\r\n" % (LIMIT + 1, bytes(LIMIT + 1))),
        ({"Content-Length": len(packed)} | GZIP, packed[: len(packed) // 2]),
    ]:
        writer, answering = await begin("s", headers, start)
        answer = await answering
        writer.close()
        assert (answer.status, "over the limit of 100,000" in answer.json["message"]) == (413, True)

    assert (await stored(), await refusals("s")) == ([], {"too_large": 3})


@small_limits
async def test_neither_a_webhook_nor_a_call_can_unpack_past_the_limit(stack, workflow, post, stored):
    await stack.add_worker(workflow("flow"))

    for body, headers in PAST_THE_LIMIT:
        assert len(body) < LIMIT
        assert (await post("flow", body, headers)).status == 413
        with pytest.raises(LimitExceeded, match="the unpacked body"):
            await stack.client.deliver("flow", body, headers=headers)

    assert await stored() == []
    assert (await post("flow", AT_THE_LIMIT, GZIP)).status == 202
    assert await stack.client.run("flow", AT_THE_LIMIT, headers=GZIP) == 7


@small_limits
async def test_a_resume_url_cannot_unpack_past_the_limit(stack, post):
    flow, urls = Workflow("flow"), []

    @flow.step
    def ask(ctx):
        if ctx.resumed is None:
            urls.append(ctx.resume_url)
            ctx.pause("1h")
        return ctx.resumed.json()

    await stack.add_worker(flow)
    [id] = (await stack.client.deliver("flow", {})).execution_ids
    await stack.client.executions.wait(id, status="PAUSED")

    assert {(await post(urls[0], body, headers)).status for body, headers in PAST_THE_LIMIT} == {413}
    assert (await post(urls[0], AT_THE_LIMIT, GZIP)).status == 200
    assert (await stack.client.executions.wait(id)).output == 7


def test_a_gzip_body_of_very_many_parts_does_not_hang_its_reader():
    # Copying the rest of the body after each part would move 1.6 TB.
    body = gzip.compress(b"") * 400_000 + gzip.compress(b"7")

    assert bodies.parse(body, {"content-encoding": "gzip"}) == 7


@pytest.mark.parametrize("settings", [{"body_timeout": "200ms"}])
async def test_a_sender_that_stalls_or_trickles_gets_408(stack, begin, stored, refusals):
    await stack.client.sources.put("s")
    _, stalled = await begin("s", {"Content-Length": 10}, b"{")
    writer, trickling = await begin("s", {"Content-Length": 1_000_000})

    while not trickling.done():
        writer.write(b" ")
        await asyncio.sleep(0.02)

    for answer in (await stalled, await trickling):
        assert (answer.status, answer.headers["Connection"]) == (408, "close")
        assert "did not arrive within 0.2s" in answer.json["message"]
    assert (await stored(), await refusals("s")) == ([], {"too_slow": 2})


async def test_overload_is_429_and_senders_who_leave_give_their_room_back(
    stack, begin, post, stored, refusals
):
    await stack.client.sources.put("s")
    size = 24 << 20
    # Intake has room for two of these, and none of them ends.
    senders = [await begin("s", {"Content-Length": size + 1}, bytes(size)) for _ in range(3)]

    refused, _ = await asyncio.wait([answer for _, answer in senders], return_when=asyncio.FIRST_COMPLETED)

    answer = refused.pop().result()
    assert (answer.status, answer.json["reason"], answer.headers["Retry-After"]) == (429, "OVERLOADED", "1")
    for writer, answering in senders:
        answering.cancel()
        writer.transport.abort()

    async def all_counted():
        return sum((await refusals("s")).values()) == 3

    await eventually(all_counted, "those who left to be counted")
    assert (await refusals("s"))["overloaded"] >= 1
    assert await stored() == []
    _, answering = await begin("s", {"Content-Length": size}, bytes(size))
    assert (await answering).status == 202
