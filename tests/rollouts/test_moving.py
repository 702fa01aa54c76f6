"""A worker whose stream the scheduler ends still counts as live, so no older version is current meanwhile."""

import asyncio

import pytest

from tests.harness.hand_worker import offer, step

OLD, NEW = offer("flow", step("pay")), offer("flow", step("screen"), step("pay"))


@pytest.fixture
def engine():
    return "sqlite"


@pytest.mark.parametrize("why", ["reached its age", "is stopping"])
async def test_nothing_starts_on_an_older_version_while_the_newer_ones_worker_moves(
    stack, connect, monkeypatch, why
):
    monkeypatch.setattr("headrace_scheduler.worker_api._LIVE_FOR", 600_000_000)
    old, second = await connect(OLD), await stack.add_scheduler()
    staying, left = stack.schedulers
    if why == "reached its age":
        monkeypatch.setattr(left._workers, "_connection_age", 0.01)
    moving = await connect(NEW, name="new", address=second.grpc_address)
    if why == "is stopping":
        await second.stop()
    assert why in (await moving.ending)[1]
    await asyncio.gather(*left._workers._farewells)
    await staying.poll()

    await stack.client.deliver("flow", {})
    await staying.poll()
    assert not staying._agenda.dispatch.could_claim() and not old.tasks

    moved = await connect(NEW, name="new", reconnecting=True)
    assert (await moved.take()).step == "screen"
