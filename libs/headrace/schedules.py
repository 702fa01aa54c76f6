"""Schedules."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from headrace.errors import InvalidArgument

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Cron:
    """A cron line of five fields, or six with seconds first, read in an IANA time zone.

    A time of day that a clock change skips fires just after the change. One that it repeats fires once.
    """

    def __init__(self, line: str, timezone: str = "UTC") -> None:
        self.line = " ".join(str(line).split())
        self.line = _SHORTHANDS.get(self.line.lower(), self.line)
        self._zone = _zone(str(timezone))
        self.timezone = self._zone.key
        try:
            next(self.after(datetime.now(UTC)))
        except (CronSimError, ValueError) as error:
            raise InvalidArgument(
                f"{line!r:.200} is not a cron line ({str(error).lower()}); give minute, hour, day, month and "
                'weekday, as in "30 2 * * *"'
            ) from None
        except StopIteration:
            raise InvalidArgument(
                f"the cron line {line!r:.200} never fires; check its day and month"
            ) from None

    def __repr__(self) -> str:
        return f"Cron({self.line!r}, timezone={self.timezone!r})"

    def after(self, time: datetime) -> Iterator[datetime]:
        """The ticks after a time, in UTC."""
        local = time.astimezone(self._zone)
        ticks: Iterator[datetime]
        if any(field.startswith("*") for field in self.line.split()[-5:-3]):
            ticks = (tick.astimezone(UTC) for tick in CronSim(self.line, local))
        else:
            # It names times of day. The library's own care for those covers only lines of five fields.
            ticks = map(self._first_showing, CronSim(self.line, local.replace(tzinfo=None)))
        for tick in ticks:
            # Around a clock change, a time can come twice, or have passed.
            if tick > time:
                yield (time := tick)

    def _first_showing(self, wall: datetime) -> datetime:
        """When the zone's clocks first show this time, or jump past it."""
        while True:
            time = wall.replace(tzinfo=self._zone, fold=0).astimezone(UTC)
            if time.astimezone(self._zone).replace(tzinfo=None) == wall:
                return time
            wall = wall.replace(second=0) + timedelta(minutes=1)


@cache
def _zone_names() -> dict[str, str]:
    # Some systems list "localtime", which would mean another zone on each scheduler.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _zone(name: str) -> ZoneInfo:
    if known := _zone_names().get(name.strip().lower()):
        return ZoneInfo(known)
    raise InvalidArgument(f'{name!r:.200} is not a time zone; give an IANA name, such as "Europe/Paris"')
