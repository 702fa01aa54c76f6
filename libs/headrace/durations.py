"""Durations and times as users write them."""

import re
from datetime import UTC, datetime, timedelta

from headrace.errors import InvalidArgument

Duration = timedelta | str

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) ?(ms|[smhdw]) ?", re.ASCII)
_WHOLE = re.compile(f"-?(?:{_PART.pattern})+", re.ASCII)
_LONGEST = timedelta(days=36525)
_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_RANGE = "a duration must lie between zero and 100 years"


def parse_duration(value: Duration, what: str) -> timedelta:
    """Read a timedelta or text such as "500ms" or "1h30m". `what` names the value in errors."""
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    # A capital M could mean months, so it is the one letter whose case matters.
    elif isinstance(value, str) and _WHOLE.fullmatch(text := value.strip().lower()) and not _months(value):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))
        seconds *= -1 if text.startswith("-") else 1
    else:
        raise InvalidArgument(
            f"{what} is {value!r:.200}, which is not a duration; give a timedelta, or a number with "
            'a unit (ms, s, m, h, d or w) such as "30s"'
        )
    if not 0 <= seconds <= _LONGEST.total_seconds():
        raise InvalidArgument(f"{what} is {value!r:.200}; {_RANGE}")
    return timedelta(seconds=seconds)


def parse_milliseconds(value: Duration | int, what: str) -> timedelta:
    """A duration, or a whole number of milliseconds."""
    if type(value) is not int:
        return parse_duration(value, what)  # type: ignore[arg-type]
    if not 0 <= value <= _LONGEST // timedelta(milliseconds=1):
        raise InvalidArgument(f"{what} is {value} milliseconds; {_RANGE}")
    return timedelta(milliseconds=value)


def parse_timeout(value: Duration | None, what: str) -> timedelta | None:
    """A duration that is longer than zero, or None."""
    timeout = None if value is None else parse_duration(value, what)
    if timeout is not None and not timeout:
        raise InvalidArgument(f"{what} is {value!r:.200}, which leaves no time; give more, or leave it out")
    return timeout


def microseconds(duration: timedelta) -> int:
    return duration // timedelta(microseconds=1)


def spell(microseconds: int) -> str:
    """A length of time in the largest unit that keeps it whole, such as "90s" or "3d"."""
    for unit in ("d", "h", "m", "s"):
        count, rest = divmod(microseconds, int(_SECONDS[unit]) * 1_000_000)
        if count and not rest:
            return f"{count}{unit}"
    return f"{microseconds / 1000:.15g}ms"


def check_time(time: datetime | None, what: str) -> datetime | None:
    if time is not None and not (isinstance(time, datetime) and time.utcoffset() is not None):
        raise InvalidArgument(f"{what} is {time}; give a datetime with a time zone, such as UTC")
    # Protobuf holds only the years 1 to 9999 in UTC, which a zone can push datetime.min or max out of.
    return time and min(max(time, _EARLIEST), _LATEST)


def _months(text: str) -> bool:
    return re.search("M(?![sS])", text) is not None
