"""Durations as users write them."""

import re
from datetime import timedelta

from headrace.errors import InvalidArgument

Duration = timedelta | str

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) ?(ms|[smhdw]) ?", re.ASCII)
_WHOLE = re.compile(f"(?:{_PART.pattern})+", re.ASCII)
_LONGEST = timedelta(days=36525)


def parse_duration(value: Duration, what: str) -> timedelta:
    """Read a timedelta or text such as "500ms" or "1h30m". `what` names the value in errors."""
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    # A capital M could mean months, so it is the one letter whose case matters.
    elif isinstance(value, str) and _WHOLE.fullmatch(text := value.strip().lower()) and not _months(value):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))
    else:
        raise InvalidArgument(
            f"{what} is {value!r}, which is not a duration; give a timedelta, or a number with "
            'a unit (ms, s, m, h, d or w) such as "30s"'
        )
    if not 0 <= seconds <= _LONGEST.total_seconds():
        raise InvalidArgument(f"{what} is {value!r}; a duration must lie between zero and 100 years")
    return timedelta(seconds=seconds)


def _months(text: str) -> bool:
    return re.search("M(?![sS])", text) is not None
