import asyncio
import gzip

import pytest

from headrace import Client, InvalidState, LimitExceeded, NotFound


def size(ctx):
    return len(ctx.event.body)


async def test_an_unknown_source_is_refused_until_a_worker_creates_it(stack, deploy, post):
    for source in ("flow", "", "a\0b"):
        with pytest.raises(NotFound, match=r"there is no source named .*start a worker"):
            await stack.client.deliver(source, {})
    for source in ("flow", "a%00b", "%ff"):
        status, answer = await post(b"{}", source)
        assert (status, answer["reason"]) == (404, "NOT_FOUND")
        assert "there is no source named" in answer["message"]
    assert await stack.client.executions.count() == 0

    await deploy(size)

    assert await stack.client.run("flow", {}) == 2


async def test_one_source_feeds_each_of_its_workflows(stack, deploy):
    await deploy(size, name="a", source="shop")
    before = await stack.client.deliver("shop", b"abc", key="before")
    await deploy(size, name="b", source="shop")

    receipt = await stack.client.deliver("shop", b"abc")

    ended = [await stack.client.executions.wait(id) for id in receipt.execution_ids]
    assert sorted((e.deployment, e.output, e.event_id) for e in ended) == [
        (name, 3, receipt.event_id) for name in "ab"
    ]
    assert (await stack.client.deliver("shop", b"", key="before")).execution_ids == before.execution_ids
    with pytest.raises(InvalidState, match=r"started 2 executions.*use deliver\(\)"):
        await stack.client.run("shop", {})


async def test_a_repeated_key_gets_the_first_receipt_from_its_own_source(stack, deploy):
    await deploy(size)
    await deploy(size, name="other")

    first = await stack.client.deliver("flow", b"first", key="k")
    again = await stack.client.deliver("flow", b"different", key="k")
    elsewhere = await stack.client.deliver("other", b"first", key="k")

    assert (first.duplicate, again.duplicate, elsewhere.duplicate) == (False, True, False)
    assert (again.event_id, again.execution_ids) == (first.event_id, first.execution_ids)
    assert await stack.client.run("flow", b"", key="k") == len("first")
    assert await stack.client.executions.count() == 2


async def test_of_simultaneous_repeats_exactly_one_is_new(stack, deploy):
    await deploy(size)
    keys = [f"key{n % 40}" for n in range(120)]

    async with Client(stack.address) as other:
        # Each client's calls share a message, so repeats meet both within a batch and across batches.
        receipts = await asyncio.gather(
            *(client.deliver("flow", {}, key=key) for client in (stack.client, other) for key in keys)
        )

    assert sorted(key for key, r in zip(keys * 2, receipts, strict=True) if not r.duplicate) == sorted(
        set(keys)
    )
    assert len({(key, r.event_id, *r.execution_ids) for key, r in zip(keys * 2, receipts, strict=True)}) == 40
    assert await stack.client.executions.count() == 40


async def test_a_refused_delivery_does_not_spoil_its_batch(stack, deploy):
    await deploy(size)
    deliver = stack.client.deliver

    unknown, long_key, long_headers, good = await asyncio.gather(
        deliver("unknown", {}),
        deliver("flow", {}, key="é" * 257),
        deliver("flow", {}, headers={"a": "x" * 65_536}),
        deliver("flow", {}, key="é" * 256),
        return_exceptions=True,
    )

    assert [type(unknown), type(long_key), type(long_headers)] == [NotFound, LimitExceeded, LimitExceeded]
    assert "the key is 514 bytes, over the limit of 512" in str(long_key)
    assert "65,537 bytes, over the limit of 65,536" in str(long_headers)
    assert [execution.id async for execution in stack.client.executions.list()] == good.execution_ids


async def test_a_hook_answers_with_a_receipt_and_honours_the_idempotency_key(stack, deploy, post):
    await deploy(size)

    status, first = await post(b"abc", headers={"Idempotency-Key": "k"})
    repeat = await post(b"other", headers={"idempotency-key": "k"})
    keyless = [(await post(b"abc"))[1] for _ in range(2)]

    execution = await stack.client.executions.wait(first["execution_ids"][0])
    assert (status, execution.output, execution.key) == (202, 3, "k")
    assert first == {"event_id": execution.event_id, "execution_ids": [execution.id], "duplicate": False}
    assert repeat == (202, first | {"duplicate": True})
    assert (await stack.client.deliver("flow", {}, key="k")).event_id == first["event_id"]
    assert [receipt["duplicate"] for receipt in keyless] == [False, False]
    assert await stack.client.executions.count() == 3


async def test_headers_are_stored_in_lower_case_without_credentials(stack, deploy, post):
    await deploy(size)
    headers = {"Authorization": "Bearer secret", "COOKIE": "a=secret", "Proxy-Authorization": "secret"}

    _, posted = await post(b"", headers=[*headers.items(), ("X-Tag", "a"), ("X-Tag", "b")])
    sent = await stack.client.deliver("flow", b"", headers=headers | {"X-Tag": "a, b"})

    for id in (posted["event_id"], sent.event_id):
        stored = (await stack.client.events.get(id)).headers
        assert stored["x-tag"] == "a, b"
        assert "secret" not in str(stored)


async def test_a_hook_stores_the_body_as_sent_whatever_its_form(stack, deploy, post):
    await deploy(size)
    zipped = gzip.compress(b'{"id": 7}')

    async def chunks():
        yield b"one,"
        yield b"two"

    for data, headers, expected in [
        (b"", {}, b""),
        (chunks(), {}, b"one,two"),
        (b"a=1&b=%20", {"Content-Type": "application/x-www-form-urlencoded"}, b"a=1&b=%20"),
        (b"{broken", {"Content-Type": "application/json"}, b"{broken"),
        (zipped, {"Content-Encoding": "gzip"}, zipped),
        (b"mislabelled", {"Content-Encoding": "gzip"}, b"mislabelled"),
        (b"\x0b\x00\x80a\x03", {"Content-Encoding": "br"}, b"\x0b\x00\x80a\x03"),
    ]:
        status, receipt = await post(data, headers=headers)
        assert status == 202
        assert (await stack.client.events.get(receipt["event_id"])).body == expected
        assert (await stack.client.executions.wait(receipt["execution_ids"][0])).output == len(expected)
