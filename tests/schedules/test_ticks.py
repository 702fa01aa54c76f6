import asyncio
from datetime import datetime, timedelta

import pytest

from headrace import Cron, Workflow
from tests.harness.stack import eventually

NEW_YORK = "America/New_York"
at = datetime.fromisoformat


@pytest.fixture
def jump(new_db):
    """Sets the clock with no stop on the way, as if every scheduler had been down."""

    def jump(time):
        new_db.stopped_at = int(at(time).timestamp()) * 1_000_000

    return jump


def flow(line, zone="UTC", name="nightly", **options):
    workflow = Workflow(name, schedule=line and Cron(line, zone), **options)
    workflow.step(lambda ctx: ctx.event.json(), name="echo")
    return workflow


def fired(clocked, name="nightly"):
    """The time of each tick that a step saw, oldest first."""
    clocked.settle()
    return sorted(at(run.output["scheduled_at"]) for run in clocked.client.executions.list(deployment=name))


def test_a_tick_is_an_event_received_at_its_time(clocked, jump):
    jump("2027-06-01T00:00Z")
    clocked.register(flow("30 2 * * *", "Europe/Paris"))
    assert clocked.client.deployments.get("nightly").next_tick_at == at("2027-06-01T00:30Z")

    clocked.advance("1799s")
    assert fired(clocked) == []
    clocked.advance("1s")

    [event], [execution] = clocked.client.events.list(), clocked.client.executions.list()
    assert (event.type, event.received_at) == ("tick", at("2027-06-01T00:30Z"))
    assert event.execution_ids == [execution.id]
    assert execution.output == event.json() == {"scheduled_at": "2027-06-01T00:30:00Z", "missed": 0}
    assert clocked.client.deployments.get("nightly").next_tick_at == at("2027-06-02T00:30Z")


def test_ticks_are_held_while_the_switch_is_off(clocked, jump):
    jump("2027-06-01T00:10Z")
    clocked.register(flow("@hourly"))
    client = clocked.client
    client.deployments.switch_off("nightly")

    clocked.advance("2h")
    client.deployments.switch_on("nightly")
    clocked.advance("1h")

    assert (client.executions.count(status="HELD"), client.executions.count(status="SUCCEEDED")) == (2, 1)
    client.deployments.release("nightly")
    assert fired(clocked) == [at(f"2027-06-01T0{hour}:00Z") for hour in (1, 2, 3)]


CHANGES = {
    "spring": (
        "2027-03-13",
        {
            "early": ["2027-03-13T01:30-05:00", "2027-03-14T01:30-05:00", "2027-03-15T01:30-04:00"],
            "late": ["2027-03-13T02:30-05:00", "2027-03-14T03:00-04:00", "2027-03-15T02:30-04:00"],
        },
    ),
    "autumn": (
        "2027-11-06",
        {
            "early": ["2027-11-06T01:30-04:00", "2027-11-07T01:30-04:00", "2027-11-08T01:30-05:00"],
            "late": ["2027-11-06T02:30-04:00", "2027-11-07T02:30-05:00", "2027-11-08T02:30-05:00"],
        },
    ),
}
DAILY = flow("30 1 * * *", NEW_YORK, "early"), flow("30 2 * * *", NEW_YORK, "late")


@pytest.mark.parametrize("change", CHANGES)
def test_a_time_of_day_fires_once_a_day_across_a_clock_change(clocked, jump, change):
    day, expected = CHANGES[change]
    jump(f"{day}T00:00Z")
    clocked.register(*DAILY)

    clocked.advance("3d")

    for name, times in expected.items():
        assert fired(clocked, name) == [at(time) for time in times]


@pytest.mark.parametrize("engine", ["postgres"])
@pytest.mark.parametrize("change", CHANGES)
async def test_two_schedulers_fire_each_tick_once_across_a_clock_change(stack, jump, change):
    day, expected = CHANGES[change]
    jump(f"{day}T00:00Z")
    await stack.add_scheduler()
    await (await stack.add_worker(*DAILY)).stop()

    async def caught_up():
        await asyncio.gather(*(scheduler.poll() for scheduler in stack.schedulers))
        return all([one.next_tick_at > now async for one in stack.client.deployments.list()])

    for days in range(3):
        for minutes in range(5 * 60, 8 * 60 + 1, 30):
            now = at(f"{day}T00:00Z") + timedelta(days=days, minutes=minutes)
            jump(now.isoformat())
            await eventually(caught_up, "the ticks")

    for name, times in expected.items():
        events = [event async for event in stack.client.events.list(source=name)]
        assert sorted(event.received_at for event in events) == [at(time) for time in times]
        assert await stack.client.executions.count(deployment=name) == 3


@pytest.mark.parametrize("start", ["2027-03-14T04:10Z", "2027-11-07T03:10Z"])
def test_an_hourly_line_fires_every_real_hour_across_a_clock_change(clocked, jump, start):
    jump(start)
    clocked.register(flow("30 * * * *", NEW_YORK))

    clocked.advance("5h")

    assert fired(clocked) == [at(start) + timedelta(hours=hours, minutes=20) for hours in range(5)]


def test_a_schedule_registered_in_the_repeated_hour_waits_for_the_next_day(clocked, jump):
    jump("2027-11-07T01:10-05:00")
    clocked.register(flow("30 1 * * *", NEW_YORK))

    clocked.advance("25h")

    assert fired(clocked) == [at("2027-11-08T01:30-05:00")]


@pytest.mark.parametrize("down_from", ["2027-11-07T01:20-04:00", "2027-11-07T01:40-04:00"])
def test_a_scheduler_that_comes_back_in_the_repeated_hour_fires_that_day_once(clocked, jump, down_from):
    jump("2027-11-07T01:00-04:00")
    clocked.register(flow("30 1 * * *", NEW_YORK))
    clocked.advance(at(down_from) - clocked.now)

    jump("2027-11-07T01:10-05:00")
    clocked.register(flow("30 1 * * *", NEW_YORK))
    clocked.advance("25h")

    assert fired(clocked) == [at("2027-11-07T01:30-04:00"), at("2027-11-08T01:30-05:00")]


@pytest.mark.parametrize(
    ("back", "latest", "missed"),
    [
        ("2027-06-01T01:20Z", "2027-06-01T01:00Z", 0),
        ("2027-06-01T04:00Z", "2027-06-01T04:00Z", 3),
        ("2037-06-01T04:20Z", "2037-06-01T04:00Z", 1000),
    ],
)
def test_after_an_outage_only_the_latest_tick_fires_and_counts_the_rest(clocked, jump, back, latest, missed):
    jump("2027-06-01T00:10Z")
    clocked.register(flow("@hourly"))

    jump(back)
    clocked.advance("1h")

    assert fired(clocked) == [at(latest), at(latest) + timedelta(hours=1)]
    assert [event.json()["missed"] for event in clocked.client.events.list()] == [0, missed]


def test_a_deploy_changes_removes_and_restores_a_schedule(clocked, jump):
    jump("2027-06-01T00:10Z")
    for line, zone in [("0 * * * *", "UTC"), ("20 * * * *", "UTC"), ("20 * * * *", "Asia/Kolkata")]:
        clocked.register(flow(line, zone))
        clocked.advance("1h")
    clocked.register(flow(None))
    assert clocked.client.deployments.get("nightly").next_tick_at is None
    clocked.advance("2h")
    clocked.register(flow("0 * * * *"))
    clocked.advance("1h")

    assert fired(clocked) == [at(f"2027-06-01T{time}Z") for time in ("01:00", "01:20", "02:50", "06:00")]


def test_a_tick_runs_only_its_own_deployment_on_a_shared_source(clocked, jump):
    jump("2027-06-01T00:10Z")
    clocked.register(
        flow("@hourly", name="one", source="shared"),
        flow("@hourly", name="filtered", source="shared", events=["push"]),
        flow(None, name="unscheduled", source="shared"),
    )

    clocked.advance("1h")

    assert fired(clocked, "one") == fired(clocked, "filtered") == [at("2027-06-01T01:00Z")]
    assert fired(clocked, "unscheduled") == []


def test_a_delivery_whose_key_names_a_tick_does_not_stop_it(clocked, jump):
    jump("2027-06-01T00:10Z")
    clocked.register(flow("@hourly", events=["push"]))
    clocked.post("nightly", {}, {"Idempotency-Key": "tick nightly 2027-06-01T01:00:00Z"})

    clocked.advance("1h")

    assert fired(clocked) == [at("2027-06-01T01:00Z")]
