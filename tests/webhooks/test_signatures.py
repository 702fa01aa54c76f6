import asyncio
import json
import logging
from urllib.parse import urlencode

import pytest

from headrace import InvalidArgument, Source, Unauthenticated
from headrace.providers import PROVIDERS, verify
from headrace_intake.service import Intake
from headrace_runtime.settings import Settings
from tests.webhooks.signers import OTHER, SECRET, SIGNATURE_HEADERS, THIRD, TIMED, delivery, signed

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture
async def sources(stack):
    """One for each provider, named after it."""
    for name in PROVIDERS:
        await stack.client.sources.put(name, provider=name, secrets=SECRET)


def test_githubs_published_vector():
    github, keys = PROVIDERS["github"], [b"It's a Secret to Everybody"]
    headers = {
        "x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    }

    verify(github, keys, headers, b"Hello, World!", 0)
    with pytest.raises(Unauthenticated, match="signature is wrong"):
        verify(github, keys, headers, b"Hello, World?", 0)


@pytest.mark.parametrize("family", ["webhook", "svix"])
def test_the_published_vector_of_standard_webhooks_holds_for_five_minutes_either_way(family):
    standard, at, body = PROVIDERS["standard"], 1614265330, b'{"test": 2432232314}'
    keys = [standard.secret("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")]
    headers = {
        f"{family}-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        f"{family}-timestamp": str(at),
        f"{family}-signature": "v1a,AAAA v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }

    for sign in (1, -1):
        verify(standard, keys, headers, body, at + sign * 300)
        with pytest.raises(Unauthenticated, match="more than 5 minutes"):
            verify(standard, keys, headers, body, at + sign * 301)


async def test_each_provider_gives_the_key_and_the_type(stack, sources, workflow, post):
    await stack.add_worker(*(workflow(name, events=["ping"]) for name in PROVIDERS))

    for name in PROVIDERS:
        body, headers = delivery(name)
        first = await post(name, body, headers | {"Idempotency-Key": "ignored"})
        again = await post(name, *delivery(name, age=60))
        other = await post(name, *delivery(name, key="k2"))

        assert (first.status, again.status) == (202, 202), name
        assert again.json == first.json | {"duplicate": True}
        assert not other.json["duplicate"]
        event = await stack.client.events.get(first.json["event_id"])
        assert (event.key, event.type, event.body) == ("k1", "ping", body)
        assert (await stack.client.executions.wait(*event.execution_ids)).output == json.loads(body)


async def test_repeats_that_arrive_together_are_stored_once(stack, sources, workflow, post, stored):
    await stack.add_worker(workflow("github"))

    answers = await asyncio.gather(*(post("github", *delivery("github")) for _ in range(20)))

    [event] = await stored()
    assert {answer.json["event_id"] for answer in answers} == {event.id}
    assert sum(not answer.json["duplicate"] for answer in answers) == 1
    assert await stack.client.executions.count() == 1


async def test_bad_signatures_are_401_store_nothing_and_are_counted(stack, sources, post, stored, refusals):
    malformed = ["", "x", "é", "sha256=zz", "v0=", "v1,", "v1,=", "t=,v1=", f"t={'9' * 5000},v1=00"]

    for name, header in SIGNATURE_HEADERS.items():
        body, good = delivery(name)
        bad = [
            delivery(name, OTHER),
            (body + b" ", good),
            (body, good | {header: good[header][:-4]}),
            *((body, good | {header: text}) for text in malformed),
        ]
        counts = {"wrong_signature": len(bad), "missing_signature": 1}
        bad.append((body, {key: value for key, value in good.items() if key != header}))
        if name in TIMED:
            bad += [delivery(name, age=600), delivery(name, age=-600)]
            counts["stale_timestamp"] = 2

        for sent in bad:
            answer = await post(name, *sent)
            assert (answer.status, answer.json["reason"]) == (401, "UNAUTHENTICATED"), sent
        assert await refusals(name) == counts

    assert await stored() == []


async def test_a_known_key_with_a_wrong_signature_gets_no_receipt(sources, post):
    assert (await post("github", *delivery("github"))).status == 202
    assert (await post("github", *delivery("github", OTHER))).status == 401


async def test_one_right_signature_among_stripes_several_is_enough(sources, post):
    body, headers = delivery("stripe")
    time, right = headers["Stripe-Signature"].split(",")

    several = f"{time},v1={'0' * 64},{right},v0={'1' * 64}"
    assert (await post("stripe", body, {"Stripe-Signature": several})).status == 202
    assert (await post("stripe", body, {"Stripe-Signature": several.replace("v1", "v0")})).status == 401


async def test_a_rotation_takes_effect_at_once_on_every_intake(stack, post, stored):
    put = stack.client.sources.put
    await put("slack", provider="slack", secrets=SECRET)
    second = await stack._serve(Settings(), [Intake(Settings(), stack.db, stack._bus(), stack.host.inside)])
    url, challenge = f"{second.url}/hooks/slack", b'{"type": "url_verification", "challenge": "c"}'

    async def status(secret, key):
        return (await post(url, *delivery("slack", secret, key=key))).status

    # After each change, the second intake first meets a delivery that it would once have answered otherwise.
    assert await status(SECRET, "a") == 202
    await put("slack", secrets=[OTHER, SECRET])
    assert [await status(OTHER, "b"), await status(SECRET, "c")] == [202, 202]
    await put("slack", secrets=OTHER)
    assert [await status(SECRET, "d"), await status(OTHER, "e")] == [401, 202]
    await put("slack", secrets=THIRD)
    assert await status(OTHER, "e") == 401
    await put("slack", secrets=SECRET)
    assert (await post(url, challenge, signed("slack", challenge, THIRD))).status == 401
    assert [event.key for event in await stored()] == ["e", "c", "b", "a"]


async def test_a_source_accepts_nothing_until_its_variable_holds_a_secret(
    stack, workflow, post, stored, refusals, monkeypatch
):
    await stack.add_worker(workflow("flow", source=Source("gh", provider="github", secret_env="GH_SECRET")))
    monkeypatch.setenv("GH_SECRET", "")

    assert (await post("gh", *delivery("github", ""))).status == 401
    assert "has no secret" in (await post("gh", b"{}")).json["message"]
    with pytest.raises(Unauthenticated, match="has no secret"):
        await stack.client.deliver("gh", {})
    assert (await refusals("gh"), await stored()) == ({"missing_secret": 3}, [])

    monkeypatch.setenv("GH_SECRET", f"{SECRET}\n")
    monkeypatch.setenv("GH_SECRET_PREVIOUS", OTHER)
    statuses = [(await post("gh", *delivery("github", secret))).status for secret in (SECRET, OTHER, THIRD)]
    assert statuses == [202, 202, 401]
    assert (await stack.client.sources.get("gh")).secret_count == 2
    assert await stack.client.run("gh", 7) == 7


async def test_slacks_challenge_is_echoed_only_if_signed_and_is_not_stored(sources, post, stored):
    body = b'{"type": "url_verification", "challenge": "<b>3e"}'

    assert (await post("slack", body, signed("slack", body)))[:2] == (200, {"challenge": "<b>3e"})
    assert (await post("slack", body, signed("slack", body, OTHER))).status == 401
    assert await stored() == []


async def test_the_forms_of_slack_and_github_are_understood(stack, sources, post):
    command = {"command": "/deploy", "text": "a+b & é", "trigger_id": "t1", "team": ""}
    click = {"type": "block_actions", "trigger_id": "t2"}
    push = {"ref": "a=b&c é"}

    for name, fields, expected in [
        ("slack", command, ("t1", "/deploy", command)),
        ("slack", {"payload": json.dumps(click)}, ("t2", "block_actions", click)),
        ("github", {"payload": json.dumps(push)}, ("k1", "ping", push)),
    ]:
        body = urlencode(fields).encode()
        answer = await post(name, body, signed(name, body) | FORM)
        event = await stack.client.events.get(answer.json["event_id"])
        assert (event.key, event.type, event.json()) == expected
        assert event.body == body


async def test_a_signed_body_with_an_odd_key_or_type_is_still_stored(sources, post, stored):
    long = json.dumps({"id": "é" * 600, "type": "t" * 600}).encode()
    bodies = [
        b"",
        b"[1]",
        b"{",
        b'{"id": {}, "type": true}',
        rb'{"id": "\u0000\ud800", "type": "\u0000\ud800"}',
    ]

    for body in [*bodies, long]:
        assert (await post("stripe", body, signed("stripe", body))).status == 202

    assert (await post("stripe", long, signed("stripe", long))).json["duplicate"]
    assert [event.body for event in await stored()] == [long, *reversed(bodies)]


async def test_secrets_and_signatures_are_never_shown_logged_or_stored(stack, post, stored, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    put, shown, hidden = stack.client.sources.put, [], [SECRET[6:], "hunter2"]

    for name, header in SIGNATURE_HEADERS.items():
        shown.append(await put(name, provider=name, secrets=SECRET))
        body, headers = delivery(name)
        hidden.append(headers[header])
        shown.append(
            await post(name, body, headers | {"AUTHORIZATION": "Basic hunter2", "Cookie": "a=hunter2"})
        )
        shown.append(await post(name, *delivery(name, OTHER)))
    for wrong in [
        {"provider": "standard", "secrets": "hunter2!"},
        {"provider": "github", "secrets": [SECRET] * 3},
        {"provider": "github", "secret_env": "hunter2"},
        {"provider": "github", "secrets": SECRET.encode()},
        {"provider": SECRET},
        {"secrets": SECRET},
    ]:
        with pytest.raises(InvalidArgument) as refused:
            await put("new", **wrong)
        shown.append(refused.value)

    events = await stored()
    text = repr([shown, events, [source async for source in stack.client.sources.list()]]) + caplog.text
    text += capfd.readouterr().err
    assert len(events) == len(PROVIDERS)
    assert [secret for secret in hidden if secret in text] == []
