"""Schedules."""

from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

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
        except CronSimError as error:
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
        for tick in CronSim(self.line, time.astimezone(self._zone)):
            # Around a clock change, the library can give a time twice, or one that has passed.
            if (tick := tick.astimezone(UTC)) > time:
                yield (time := tick)


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.strip().lower():
                return ZoneInfo(known)
    raise InvalidArgument(f'{name!r:.200} is not a time zone; give an IANA name, such as "Europe/Paris"')
