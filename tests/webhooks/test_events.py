import asyncio
from datetime import timedelta

import pytest

from headrace import Cron, InvalidArgument, NotFound


async def test_events_are_listed_newest_first_by_each_filter(stack, workflow, stored):
    client = stack.client
    await stack.add_worker(workflow("a", events=["x"]), workflow("b"))
    for source, key, type in [("a", "1", "x"), ("a", "2", "y'%"), ("b", "3", "x"), ("b", "1", None)]:
        await client.deliver(source, [key], key=key, type=type, headers={"X-Sent": key})
    fourth, third, second, first = await stored()

    assert (first.headers, first.json(), len(first.execution_ids)) == ({"x-sent": "1"}, ["1"], 1)
    assert await client.events.get(first.id) == first
    for filter, expected in [
        ({"source": "a"}, [second, first]),
        ({"type": "y'%"}, [second]),
        ({"type": "\0"}, []),
        ({"key": "1"}, [fourth, first]),
        ({"source": "b", "type": "x"}, [third]),
        ({"unmatched": True}, [second]),
        ({"unmatched": False}, [fourth, third, first]),
        ({"since": second.received_at, "until": fourth.received_at}, [third, second]),
        ({"ids": [first.id, third.id, "junk"]}, [third, first]),
        ({"ids": []}, []),
    ]:
        assert await stored(**filter) == expected, filter
    for filter in ({"source": ""}, {"status": "HELD"}):
        with pytest.raises(InvalidArgument):
            await stored(**filter)
    for id in ("junk", "0" * 32):
        for call in (client.events.get, client.events.replay):
            with pytest.raises(NotFound, match="no event"):
                await call(id)


async def test_a_list_is_whole_across_pages_and_with_large_bodies(stack, stored):
    await stack.client.sources.put("s")
    bodies = [b"", bytes(3 << 20), *(bytes([number]) * 60_000 for number in range(120))]
    receipts = await asyncio.gather(*(stack.client.deliver("s", body) for body in bodies))
    sent = sorted(zip((receipt.event_id for receipt in receipts), bodies, strict=True), reverse=True)

    assert [(event.id, event.body) for event in await stored()] == sent
    assert [(event.id, event.body) for event in await stored(bodies=False)] == [(id, b"") for id, _ in sent]


async def test_a_replay_runs_the_stored_event_on_those_who_take_it_now(stack, workflow, ran):
    client = stack.client
    await stack.add_worker(workflow("picky", source="s", events=["x"]))
    id = (await client.deliver("s", {"n": 1}, type="y")).event_id

    for _ in range(2):
        nothing = await client.events.replay(id, request_id="early")
        assert (nothing.execution_ids, "its type is y" in nothing.note) == ([], True)
    await stack.add_worker(workflow("late", source="s"), workflow("elsewhere"))
    each, *repeats = await asyncio.gather(*(client.events.replay(id, request_id="r") for _ in range(4)))
    named = await client.events.replay(id, deployment="picky")

    assert repeats == [each] * 3
    assert (await ran(each.execution_ids), await ran(named.execution_ids)) == (["late"], ["picky"])
    execution = await client.executions.get(*each.execution_ids)
    assert (execution.event_id, execution.output) == (id, {"n": 1})
    assert (await client.events.get(id)).execution_ids == each.execution_ids + named.execution_ids
    with pytest.raises(NotFound, match="feeds no deployment named 'elsewhere'"):
        await client.events.replay(id, deployment="elsewhere")


async def test_a_replay_obeys_the_switch_unless_it_is_a_test(stack, workflow):
    client = stack.client
    await stack.add_worker(workflow("flow"))
    id = (await client.deliver("flow", 7)).event_id
    await client.deployments.switch_off("flow")

    held = await client.executions.get(*(await client.events.replay(id)).execution_ids)
    test = await client.executions.wait(*(await client.events.replay(id, test=True)).execution_ids)

    assert (held.status, held.is_test) == ("HELD", False)
    assert (test.output, test.is_test) == (7, True)


def test_a_replayed_tick_runs_only_the_workflow_whose_tick_it_was(clocked, workflow):
    clocked.register(
        workflow("timed", source="s", events=["push"], schedule=Cron("0 * * * *")),
        workflow("other", source="s"),
    )
    clocked.advance("1h")
    [tick] = clocked.client.events.list()

    [id] = clocked.client.events.replay(tick.id).execution_ids

    assert clocked.client.executions.get(id).deployment == "timed"


async def test_an_operation_replays_each_match_once_over_several_commits(stack, workflow, stored):
    client = stack.client
    await client.sources.put("s")
    await asyncio.gather(*(client.deliver("s", n, type="x" if n < 210 else "y") for n in range(215)))
    await stack.add_worker(workflow("flow", source="s", events=["x"]))
    await client.deployments.switch_off("flow")

    dry = await client.operations.replay(source="s", dry_run=True)
    assert (dry.status, dry.total, await client.executions.count()) == ("DONE", 215, 0)
    started = await client.operations.replay(source="s", request_id="r")
    done = await client.operations.wait(started.id)

    assert (await client.operations.replay(source="s", request_id="r")).id == started.id
    assert (done.action, done.filter, done.applied, done.refused) == ("REPLAY", {"source": "s"}, 210, 5)
    assert "its type is y" in done.message
    assert {(event.type, len(event.execution_ids)) for event in await stored()} == {("x", 1), ("y", 0)}


async def test_an_operation_can_replay_as_test_runs_on_one_deployment(stack, workflow, ran):
    client = stack.client
    await client.sources.put("s")
    await asyncio.gather(*(client.deliver("s", number) for number in range(3)))
    await stack.add_worker(workflow("a", source="s", events=["x"]), workflow("b", source="s"))

    await client.operations.wait((await client.operations.replay(source="s", deployment="a", test=True)).id)

    made = [execution async for execution in client.executions.list(is_test=True)]
    assert await ran([execution.id for execution in made]) == ["a"] * 3
    assert await client.executions.count(deployment="b") == 0
    for options, message in [
        ({}, "filter is empty"),
        ({"type": "x", "deployment": "a"}, "give the source that feeds it"),
        ({"source": "s", "deployment": ""}, "deployment is empty"),
        ({"source": "s", "rate": 0}, "the rate is 0"),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            await client.operations.replay(**options)


def test_a_replay_keeps_to_its_rate_oldest_first_and_leaves_out_later_events(clocked, workflow):
    client = clocked.client
    client.sources.put("s")
    ids = [client.deliver("s", number).event_id for number in range(4)]
    clocked.register(workflow("flow", source="s"))

    operation = client.operations.replay(source="s", rate=1)
    clocked.advance("1500ms")
    assert client.operations.get(operation.id).applied == 2
    late = client.deliver("s", 9)
    clocked.advance("1m")

    done = client.operations.get(operation.id)
    assert (done.status, done.total, done.applied) == ("DONE", 4, 4)
    made = [client.executions.get(*client.events.get(id).execution_ids) for id in ids]
    assert [one.created_at - operation.created_at for one in made] == [timedelta(seconds=n) for n in range(4)]
    assert client.events.get(late.event_id).execution_ids == late.execution_ids
