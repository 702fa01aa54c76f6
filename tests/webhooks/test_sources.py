import asyncio
import re
from dataclasses import replace
from datetime import timedelta

import pytest

from headrace import InvalidArgument, InvalidState, NotFound, Source
from tests.webhooks.signers import OTHER, SECRET, delivery


async def test_put_changes_only_what_it_is_given(stack, post):
    put = stack.client.sources.put
    first = await put("gh", provider="GitHub", secrets=SECRET, retention="30d")

    assert (first.provider, first.secret_count, first.retention) == ("github", 1, timedelta(days=30))
    assert await put("gh") == await put("gh", provider="github") == first
    assert await put("gh", retention="1d") == replace(first, retention=timedelta(days=1))
    assert await put("gh", retention="30d", secrets=[SECRET, OTHER]) == replace(first, secret_count=2)
    assert await put("gh", secret_env="UNSET_SECRET") == replace(
        first, secret_env="UNSET_SECRET", secret_count=0
    )
    assert await put("gh", secrets=SECRET) == first
    assert await put("gh", provider="stripe") == replace(first, provider="stripe", secret_count=0)
    assert await put("gh", provider="", public=True) == replace(
        first, provider=None, secret_count=0, public=True
    )
    assert (await post("gh", b"{}")).status == 202


async def test_a_bad_put_names_its_cause_and_creates_nothing(stack):
    for settings, message in [
        ({"provider": "gitlab"}, "not one of github, stripe"),
        ({"provider": 7}, "provider"),
        ({"public": "no"}, "give True or False"),
        ({"secrets": SECRET}, "no provider"),
        ({"secret_env": "A"}, "no provider"),
        ({"provider": "github", "secrets": []}, "one or two"),
        ({"provider": "github", "secrets": 7}, "one or two"),
        ({"provider": "github", "secrets": " \n"}, "empty"),
        ({"provider": "github", "secrets": SECRET, "secret_env": "A"}, "not both"),
        ({"provider": "github", "secret_env": "HEADRACE_TOKENS"}, "not start with HEADRACE_"),
        ({"provider": "standard", "secrets": "whsec_"}, "empty"),
        ({"retention": "1ms"}, "at least a second"),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            await stack.client.sources.put("new", **settings)

    with pytest.raises(NotFound, match="no source named 'new'"):
        await stack.client.sources.get("new")


async def test_a_secret_that_is_put_with_its_line_end_still_works(stack, post):
    for name in ("github", "standard"):
        await stack.client.sources.put(name, provider=name, secrets=f"{SECRET}\r\n")

        assert (await post(name, *delivery(name))).status == 202


async def test_sources_are_listed_by_name_across_pages(stack):
    names = [f"{start}{number}" for start in ("a", "B", "_c", "é") for number in range(26)]
    await asyncio.gather(*map(stack.client.sources.put, names))

    assert [source.name async for source in stack.client.sources.list()] == sorted(names)


async def test_registering_never_weakens_a_source_and_warns(stack, workflow, post, capsys):
    before = await stack.client.sources.put("gh", provider="github", secrets=SECRET, retention="30d")
    weaker = Source("gh", provider="stripe", secret_env="MINE", retention="1d", public=True)

    await stack.add_worker(workflow("plain", source="gh"))
    assert "keeps its" not in capsys.readouterr().err
    await stack.add_worker(workflow("weak", source=weaker))

    assert await stack.client.sources.get("gh") == replace(before, deployments=["plain", "weak"])
    warned = re.findall(r"source gh keeps its (\w+), .* `headrace sources put`", capsys.readouterr().err)
    assert warned == ["provider", "secret_env", "retention", "public"]
    assert [(await post("gh", *sent)).status for sent in [(b"{}",), delivery("github")]] == [401, 202]


async def test_registering_fills_in_what_is_unset_and_lengthens_retention(stack, workflow, post):
    await stack.client.sources.put("gh", retention="1d")
    assert (await post("gh", b"{}")).status == 202

    declared = Source("gh", provider="github", secret_env="UNSET_SECRET", retention="9d")
    await stack.add_worker(workflow("flow", source=declared))

    assert (await post("gh", b"{}")).status == 401
    source = await stack.client.sources.get("gh")
    assert (source.provider, source.secret_env, source.retention.days) == ("github", "UNSET_SECRET", 9)


async def test_the_order_of_a_workers_workflows_does_not_change_a_new_source(stack, workflow, capsys):
    await stack.add_worker(
        workflow("a", source="named-first"),
        workflow("b", source=Source("named-first", public=True)),
        workflow("c", source=Source("declared-first", public=True)),
        workflow("d", source="declared-first"),
    )

    assert [source.public async for source in stack.client.sources.list()] == [True, True]
    assert "keeps its" not in capsys.readouterr().err


async def test_one_event_feeds_several_deployments_all_or_none(stack, workflow, ran):
    client = stack.client
    await stack.add_worker(*(workflow(name, source="shared") for name in "abc"))
    await client.deployments.switch_off("c")

    sending = asyncio.gather(*(client.deliver("shared", number) for number in range(30)))
    counts = [await client.executions.count()]
    while not sending.done():
        counts.append(await client.executions.count())
    receipt, *_ = await sending

    assert {count % 3 for count in counts} == {0}
    assert await client.executions.count(deployment="c", status="HELD") == 30
    assert await ran(receipt.execution_ids[:2]) == ["a", "b"]
    assert (await client.events.get(receipt.event_id)).execution_ids == receipt.execution_ids


async def test_events_filters_choose_deployments_and_only_a_star_is_special(stack, workflow, ran):
    filters = {"all": None, "push": ["push", "tag"], "bills": ["invoice.*"], "odd": ["a[1]", "who?"]}
    await stack.add_worker(*(workflow(name, source="s", events=types) for name, types in filters.items()))

    for type, takers in {
        "push": ["push"],
        "tag": ["push"],
        "invoice.paid": ["bills"],
        "a[1]": ["odd"],
        "who?": ["odd"],
        **{type: [] for type in (None, "Push", "pushed", "invoices", "a1", "whom")},
    }.items():
        receipt = await stack.client.deliver("s", {}, type=type)
        assert await ran(receipt.execution_ids) == ["all", *takers], type


async def test_a_delivery_that_nothing_takes_is_stored_and_says_why(stack, workflow, post, stored):
    await stack.client.sources.put("gh", provider="github", secrets=SECRET)
    unused = await post("gh", *delivery("github", key="1"))
    await stack.add_worker(workflow("flow", source="gh", events=["push"]))
    filtered = await post("gh", *delivery("github", key="2", type="star"))
    repeat = await post("gh", *delivery("github", key="2", type="star"))
    await post("gh", *delivery("github", key="3", type="push"))

    notes = [
        "nothing ran: its type is star, and the workflows take push",
        "nothing ran: no workflow uses the source gh",
    ]
    assert [(answer.status, answer.json["note"]) for answer in (filtered, unused)] == [
        (202, n) for n in notes
    ]
    assert repeat.json == filtered.json | {"duplicate": True}
    assert [(event.note, event.execution_ids) for event in await stored(unmatched=True)] == [
        (n, []) for n in notes
    ]
    with pytest.raises(InvalidState, match=r"is stored as event .* it has no type"):
        await stack.client.run("gh", {})


async def test_refusals_for_names_that_are_no_sources_share_one_count(stack, post):
    assert [(await post(name, b"{}")).status for name in ("a", "b", "%00", "%ff")] == [404] * 4

    refused = await stack.client.sources.unknown_refusals()
    assert {cause: found.count for cause, found in refused.items()} == {"unknown_source": 4}


async def test_everyone_who_asks_at_once_sees_the_latest_refusal(stack, post, refusals):
    await stack.client.sources.put("gh", provider="github", secrets=SECRET)

    for count in range(1, 11):
        await post("gh", b"{}")
        assert await asyncio.gather(*(refusals("gh") for _ in range(4))) == [{"missing_signature": count}] * 4
