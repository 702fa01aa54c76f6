"""Services take their time from the database, so a function that hides its clock moves them all."""

import asyncio
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from headrace import Client
from tests.harness.stack import eventually
from tests.schedules.test_ticks import CHANGES

MOVABLE_CLOCK = """
    CREATE TABLE shift AS SELECT interval '0' AS amount;
    CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz LANGUAGE sql
        RETURN pg_catalog.clock_timestamp() + (SELECT amount FROM shift);
    ALTER DATABASE postgres SET search_path = public, pg_catalog
"""


@pytest.mark.timeout(600)
@pytest.mark.parametrize("change", CHANGES)
async def test_two_schedulers_fire_half_past_one_and_half_past_two_once_a_day(alone, change):
    day, expected = CHANGES[change]
    midnight = datetime.fromisoformat(f"{day}T00:00Z")

    def move_to(time):
        alone.postgres.sql("UPDATE shift SET amount = %s - pg_catalog.clock_timestamp()", [time])

    alone.postgres.sql(MOVABLE_CLOCK)
    move_to(midnight)
    alone.start("serve", "scheduler")
    alone.start_all(Path(__file__).with_name("daily_app.py"))
    async with Client(**alone.addresses) as client:

        async def caught_up():
            return all([one.next_tick_at > now async for one in client.deployments.list()])

        for days in range(3):
            for minutes in range(5 * 60, 8 * 60 + 1, 30):
                now = midnight + timedelta(days=days, minutes=minutes)
                # Both have read the clock before the half hour comes, so they race for the tick.
                move_to(now - timedelta(seconds=1.2))
                await asyncio.sleep(1.5)
                await eventually(caught_up, "the ticks")

        for name, times in expected.items():
            ticks = [
                (await client.executions.wait(run.id)).output
                async for run in client.executions.list(deployment=name)
            ]
            assert [tick["missed"] for tick in ticks] == [0] * 3
            fired = sorted(datetime.fromisoformat(tick["scheduled_at"]) for tick in ticks)
            assert fired == [datetime.fromisoformat(time) for time in times]
