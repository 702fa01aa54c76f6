from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from headrace import Cron, Workflow
from headrace.errors import InvalidArgument
from headrace_scheduler.ticking import latest_tick

NEW_YORK = "America/New_York"


def ticks(line, after, count, zone=NEW_YORK):
    found = Cron(line, zone).after(datetime.fromisoformat(after))
    return [f"{tick.astimezone(ZoneInfo(zone)):%d %H:%M:%S %Z}" for tick in islice(found, count)]


@pytest.mark.parametrize(
    "line",
    ["", "* * * *", "* * * * * * *", "60 * * * *", "0 24 * * *", "*/0 * * * *", "0 0 30 2 *", "0 12 * * ? *",
     "@reboot", "daily", "5-1 * * * *", "\u0663 * * * *", None, 5, pytest.param("9" * 5000 + " * * * *", id="long")],
)  # fmt: skip
def test_a_bad_line_is_refused_with_an_example(line):
    with pytest.raises(InvalidArgument, match=r"is not a cron line.*30 2 \* \* \*"):
        Cron(line)


def test_a_line_that_never_fires_is_refused():
    with pytest.raises(InvalidArgument, match="never fires"):
        Cron("0 0 */20 * 1#2")


@pytest.mark.parametrize(
    "zone", ["", "Mars/Olympus", "Europe", "+02:00", "../UTC", "a\0b", "zone.tab", "localtime", None]
)
def test_a_bad_zone_is_refused_with_an_example(zone):
    with pytest.raises(InvalidArgument, match=r"is not a time zone.*Europe/Paris"):
        Cron("0 0 * * *", timezone=zone)


def test_a_bare_line_is_not_a_schedule():
    with pytest.raises(InvalidArgument, match="give a Cron"):
        Workflow("nightly", schedule="30 2 * * *")


@pytest.mark.parametrize("zone", ["Europe/Paris", " europe/paris ", ZoneInfo("Europe/Paris")])
def test_lines_and_zones_are_read_as_people_write_them(zone):
    assert repr(Cron(" @Daily\n", zone)) == repr(Cron("0  0\t* * *", "Europe/Paris"))


@pytest.mark.parametrize(("line", "second"), [("30 2 * * *", "00"), ("15 30 2 * * *", "15")])
def test_a_skipped_time_fires_just_after_the_change(line, second):
    assert ticks(line, "2027-03-13T00:00Z", 3) == [
        f"13 02:30:{second} EST",
        "14 03:00:00 EDT",
        f"15 02:30:{second} EDT",
    ]


@pytest.mark.parametrize("line", ["30 1 * * *", "0 30 1 * * *"])
def test_a_repeated_time_fires_the_first_time_only(line):
    assert ticks(line, "2027-11-07T00:00Z", 2) == ["07 01:30:00 EDT", "08 01:30:00 EST"]
    assert ticks(line, "2027-11-07T01:10-05:00", 1) == ["08 01:30:00 EST"]


def test_several_skipped_times_fire_as_one():
    assert ticks("0,30 2,3 * * *", "2027-03-14T00:00Z", 3) == [
        "14 03:00:00 EDT",
        "14 03:30:00 EDT",
        "15 02:00:00 EDT",
    ]


def test_a_midnight_that_does_not_exist_still_fires():
    assert ticks("@daily", "2024-09-07T12:00Z", 2, "America/Santiago") == [
        "08 01:00:00 -03",
        "09 00:00:00 -03",
    ]


@pytest.mark.parametrize(
    ("line", "now", "latest"),
    [
        ("* * * * * *", "2037-06-01T12:00:07.5Z", "2037-06-01T12:00:07Z"),
        ("* * * * *", "2037-06-01T12:00Z", "2037-06-01T12:00Z"),
        ("* * * * 1-6 *", "2037-12-31T12:00Z", "2037-06-30T23:59:59Z"),
    ],
)
def test_the_latest_of_millions_of_ticks_is_found_without_walking_through_them(line, now, latest):
    class Counted(Cron):
        walked = 0

        def after(self, time):
            for tick in super().after(time):
                self.walked += 1
                assert self.walked < 2000
                yield tick

    def microseconds(time):
        return (datetime.fromisoformat(time) - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)

    found = latest_tick(Counted(line), microseconds("2027-01-01T00:00Z"), microseconds(now))

    assert found == (datetime.fromisoformat(latest), 1000)
