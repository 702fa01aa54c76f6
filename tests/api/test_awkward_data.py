"""NUL, bytes that are not UTF-8, lone surrogates and very wide integers."""

import asyncio
import json
import re

from headrace import Retry, TerminalError

VALUES = ["a\0b", "\\u0000", "\ud800", {"\udfff\0": "\U0001f600"}, 10**18 + 1, 10**29 + 1, -(10**29) - 1]


def as_hex(ctx):
    return ctx.event.body.hex()


async def test_values_are_the_same_in_the_body_a_later_step_and_the_output(stack, deploy, finish):
    def parse(ctx):
        return ctx.event.json()

    async def repeat(ctx):
        # The second attempt reads what was stored, not what the worker kept.
        if ctx.attempt == 1:
            raise OSError
        return ctx.outputs["parse"]

    await deploy(parse, repeat, retry=Retry(delay="1ms"))

    assert await stack.client.run("flow", VALUES) == VALUES
    assert [step.output for step in (await finish(VALUES)).steps.values()] == [VALUES, VALUES]


async def test_any_bytes_make_a_body(stack, deploy, finish, post):
    await deploy(as_hex)

    for body in (b"\0", bytes(range(256)), b"\xed\xa0\x80", b'"\\ud800"', b"\\x00"):
        _, receipt = await post(body)
        assert (await stack.client.events.get(receipt["event_id"])).body == body
        assert (await finish(body)).output == body.hex()


async def test_a_body_that_is_not_json_fails_the_step_that_parses_it(deploy, finish):
    def parse(ctx):
        return ctx.event.json()

    await deploy(parse, retry=Retry(attempts=1))

    assert "the event's body is not JSON" in (await finish(b"\xff")).error.message


async def test_keys_and_headers_keep_nul_and_quotes(stack, deploy, finish):
    def describe(ctx):
        return [ctx.event.key, ctx.event.headers]

    await deploy(describe)

    for key in ("a", "a\0", "a\0b", "a\\u0000", "'\"{,}\\", "\U0001f600"):
        execution = await finish(key=key, headers={key: key})
        assert (execution.key, execution.output) == (key, [key, {key: key}])
        assert [found.id async for found in stack.client.executions.list(key=key)] == [execution.id]
        assert (await stack.client.deliver("flow", {}, key=key)).duplicate


async def test_http_headers_that_are_not_utf8_are_spelled_out(stack, deploy):
    await deploy(as_hex)

    async def post(key):
        reader, writer = await asyncio.open_connection(*stack.host.http_address.split(":"))
        writer.write(b"POST /hooks/flow HTTP/1.0\r\nIdempotency-Key: %b\r\nX-Name: %b\r\n\r\n" % (key, key))
        answer = await reader.read()
        writer.close()
        return json.loads(answer.partition(b"\r\n\r\n")[2])

    receipts = [await post(key) for key in (b"caf\xe9", b"caf\xe8", "café".encode(), b"caf\xe9")]

    assert [receipt["duplicate"] for receipt in receipts] == [False, False, False, True]
    events = [await stack.client.events.get(receipt["event_id"]) for receipt in receipts[:3]]
    assert [event.headers["x-name"] for event in events] == ["caf\\xe9", "caf\\xe8", "café"]


async def test_any_error_text_is_recorded(deploy, finish):
    def fail(ctx):
        raise TerminalError(ctx.event.json())

    await deploy(fail)

    for raised, shown in [
        ("a\0b", "a\0b"),
        ("\ud800", "\\ud800"),
        (b"\xff".decode(errors="surrogateescape"), "\\udcff"),
        (10**29 + 1, "100000000000000000000000000001"),
    ]:
        error = (await finish(raised)).error
        assert (error.message, shown in error.traceback) == (shown, True)


async def test_a_huge_error_keeps_both_ends_and_says_how_much_was_cut(deploy, finish):
    def fail(ctx):
        raise TerminalError("start" + "x" * 5_000_000 + "end")

    await deploy(fail)

    message = (await finish()).error.message

    cut = re.fullmatch(r"start(x+) \[([\d,]+) characters cut\] (x+)end", message)
    assert len(cut[1]) + int(cut[2].replace(",", "")) + len(cut[3]) == 5_000_000
    assert len(message) <= 4000
