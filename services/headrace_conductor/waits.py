"""When a WAIT task is over."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from headrace.errors import InvalidArgument
from headrace_conductor.shapes import Json
from headrace_conductor.task_defs import FOREVER

_UNITS = {"days?|d": 86_400, "hours?|hrs?|h": 3600, "minutes?|mins?|m": 60, "seconds?|secs?|s": 1}
_DURATION = re.compile("".join(rf"\s*(?:(\d{{1,10}})\s*(?:{unit}))?" for unit in _UNITS), re.IGNORECASE)
_TIME = re.compile(r"(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?)\s*(\S*)")
_OFFSET = re.compile(r"(?:GMT|UTC)?([+-])(\d\d?):?(\d\d)?", re.IGNORECASE)
# The short names that Java knows and that mean one thing.
_HOURS = {
    "": 0, "Z": 0, "UTC": 0, "GMT": 0, "EST": -5, "EDT": -4,
    "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "JST": 9,
}  # fmt: skip


def due_of(inputs: Json, now: datetime) -> int | None:
    """In milliseconds since 1970. None if only an update ends it."""
    # The Python SDK's builder writes wait_until.
    duration, until = inputs.get("duration"), inputs.get("until") or inputs.get("wait_until")
    if duration and until:
        raise InvalidArgument("it has both duration and until; keep one")
    if not (duration or until):
        return None
    due = now + _length(str(duration).strip()) if duration else _time(str(until).strip())
    return int(min(due, now + FOREVER).timestamp() * 1000)


def _length(text: str) -> timedelta:
    if not (match := _DURATION.fullmatch(" ".join(text.split()))) or not any(match.groups()):
        raise InvalidArgument(f"its duration is {text!r:.100}; write it like 1 day 2 hours, or 90s")
    seconds = sum(int(count or 0) * unit for count, unit in zip(match.groups(), _UNITS.values(), strict=True))
    return timedelta(seconds=min(seconds, FOREVER.total_seconds()))


def _time(text: str) -> datetime:
    with suppress(ValueError, LookupError, OSError):
        if match := _TIME.fullmatch(text):
            return datetime.fromisoformat(match[1]).replace(tzinfo=_zone(match[2]))
    raise InvalidArgument(
        f"its until is {text!r:.100}; write it like 2030-12-25 17:30 UTC, or with a zone such as Europe/Paris"
    )


def _zone(name: str) -> tzinfo:
    if name.upper() in _HOURS:
        return timezone(timedelta(hours=_HOURS[name.upper()])) if name else UTC
    if offset := _OFFSET.fullmatch(name):
        return timezone(int(offset[1] + "1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    return ZoneInfo(name)
