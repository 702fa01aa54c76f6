"""A stream that ends for its age leaves its worker counted as live."""

import asyncio

import pytest

from tests.harness.hand_worker import offer, step

OLD, NEW = offer("flow", step("pay")), offer("flow", step("screen"), step("pay"))


@pytest.fixture
def engine():
    return "sqlite"


async def test_an_older_version_does_not_become_current_while_the_newer_ones_worker_moves(
    stack, connect, monkeypatch
):
    monkeypatch.setattr("headrace_scheduler.worker_api._LIVE_FOR", 600_000_000)
    old, api = await connect(OLD), stack.schedulers[0]._workers
    with monkeypatch.context() as patch:
        patch.setattr(api, "_connection_age", 0.01)
        moving = await connect(NEW, name="new")
    assert "reached its age" in (await moving.ending)[1]
    await asyncio.gather(*api._farewells)

    await stack.client.deliver("flow", {})
    await stack.schedulers[0].poll()
    assert not stack.schedulers[0]._agenda.dispatch.could_claim() and not old.tasks

    moved = await connect(NEW, name="new", reconnecting=True)
    assert (await moved.take()).step == "screen"
