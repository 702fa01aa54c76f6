"""The overview, the list of workers, and what else the console asks of the API."""

import asyncio
from datetime import timedelta

import pytest

from headrace import Retry, Source, TerminalError, Workflow
from headrace.errors import InvalidArgument, NotFound
from headrace_scheduler import overview
from tests.harness.stack import eventually


@pytest.fixture
def shop(clocked):
    workflow = Workflow("shop", source=Source("shop", retention="3d"))

    @workflow.step(retry=Retry(attempts=1))
    async def charge(ctx):
        match ctx.event.json():
            case "declined":
                raise TerminalError("declined")
            case "away":
                raise ConnectionError("away")
            case "later":
                ctx.delay("1m")
            case "ask":
                ctx.pause()

    @workflow.step
    async def ship(ctx):
        pass

    def send(*bodies, **options):
        ids = [clocked.client.deliver("shop", body, **options).execution_ids[0] for body in bodies]
        clocked.settle()
        return ids

    clocked.register(workflow)
    return send


def totals(view):
    return [(ended.succeeded, ended.failed) for ended in view.endings if ended.succeeded or ended.failed]


def test_it_counts_groups_failures_and_follows_time(clocked, shop):
    deployments = clocked.client.deployments
    shop("fine", "fine", "away")
    clocked.advance("10m")
    _, last = shop("declined", "declined")
    shop("declined", test=True)
    deployments.switch_off("shop")
    [held] = shop("fine")

    [view] = deployments.overview()

    assert {status: str(count) for status, count in view.counts.items()} == {
        "HELD": "1",
        "SUCCEEDED": "2",
        "FAILED": "4",
    }
    assert view.oldest["HELD"] == clocked.client.executions.get(held).created_at
    assert (view.switched_on, view.workers, view.unoffered) == (False, 1, {})
    assert totals(view) == [(2, 1), (0, 3)]
    assert view.endings[-1].until - view.endings[0].since == timedelta(hours=1)
    assert [(group.step, str(group.error), str(group.executions)) for group in view.failures] == [
        ("charge", "TerminalError: declined", "2"),
        ("charge", "ConnectionError: away", "1"),
    ]
    assert (
        clocked.client.executions.get(view.failures[0].last_id).ended_at
        == clocked.client.executions.get(last).ended_at
    )
    assert totals(deployments.overview("shop", period="5m")[0]) == [(0, 3)]
    clocked.advance("25h")
    assert deployments.overview()[0].failures == []
    with pytest.raises(NotFound):
        deployments.overview("none")
    with pytest.raises(InvalidArgument, match="at most 30d"):
        deployments.overview(period="31d")


def test_past_its_caps_it_says_so_and_shortens_the_period(clocked, shop, monkeypatch):
    monkeypatch.setattr(overview, "_MOST_ENDINGS", 12)
    monkeypatch.setattr(overview, "_MOST_FAILURES", 10)
    monkeypatch.setattr(overview, "_MOST_COUNTED", 5)
    shop(*["fine"] * 5)
    clocked.advance("20m")
    shop(*["declined"] * 11)

    [view] = clocked.client.deployments.overview()

    assert [str(count) for count in view.counts.values()] == ["5", "5+"]
    assert [str(group.executions) for group in view.failures] == ["10+"]
    assert totals(view) == [(0, 11)]
    assert view.endings[-1].until - view.endings[0].since == timedelta(minutes=15)
    assert [clocked.client.executions.count(limit=limit) for limit in (3, 16, 17)] == [3, 16, 16]


def test_children_count_for_their_own_deployment(clocked, shop):
    parent = Workflow("parent")
    parent.child("shop")
    clocked.register(parent)
    clocked.client.run("parent", "fine")

    assert [totals(view) for view in clocked.client.deployments.overview()] == [[(1, 0)], [(1, 0)]]


def test_it_names_the_steps_that_no_worker_offers(clocked, shop):
    shop("later", "later")
    clocked.stop_workers()
    clocked.advance("2m")
    shop("fine")

    [view] = clocked.client.deployments.overview()

    assert {step: count.count for step, count in view.unoffered.items()} == {"": 1, "ship": 2}
    assert (view.workers, list(clocked.client.workers.list())) == (0, [])


def test_an_execution_tells_the_actions_that_it_allows(clocked, shop):
    executions = clocked.client.executions
    done, failed, asking, delayed = shop("fine", "away", "ask", "later")

    assert executions.get(done).actions == ["RESTART"]
    assert executions.get(failed).actions == ["SKIP", "RETRY", "RESTART"]
    assert executions.get(asking).actions == ["CANCEL", "FAIL", "PAUSE", "RESUME", "SKIP"]
    assert executions.pause(delayed).actions == ["CANCEL", "FAIL", "UNPAUSE", "SKIP"]
    event = clocked.client.events.get(executions.get(done).event_id, body_limit=3)
    assert event.body == b'"fi'
    assert clocked.client.events.expires_at(event.id) == event.received_at + timedelta(days=3)
    clocked.advance("4d")
    assert executions.get(done).actions == []


async def test_workers_of_every_scheduler_are_listed_with_their_load(stack):
    slow, idle = Workflow("slow"), Workflow("idle")

    @slow.step
    @idle.step
    async def wait(ctx):
        await asyncio.sleep(3600)

    other = await stack.add_scheduler()
    await stack.add_worker(slow, address=other.grpc_address, build="v2", concurrency=5)
    await stack.add_worker(idle)
    for _ in range(2):
        await stack.client.deliver("slow", {})

    async def busy():
        return [worker async for worker in stack.client.workers.list("slow") if worker.busy == 2]

    [worker] = await eventually(busy, "the other scheduler to tell of its worker's load")
    assert (worker.build, worker.slots, list(worker.versions)) == ("v2", 5, ["slow"])
    assert len([worker async for worker in stack.client.workers.list()]) == 2
