"""Limits on how much of a workflow or a step runs."""

from datetime import timedelta

from headrace.durations import Duration, parse_duration
from headrace.errors import InvalidArgument
from headrace.keys import check_path

LARGEST_LIMIT = 1_000_000_000


def check_count(given: int, what: str, least: int, most: int) -> int:
    if type(given) is not int or not least <= given <= most:
        raise InvalidArgument(f"{what} is {given!r:.200}; give a whole number from {least:,} to {most:,}")
    return given


class Concurrency:
    """At most `limit` at once, for each value at the dotted path `key` in the event."""

    def __init__(self, limit: int, key: str | None = None) -> None:
        self.limit = check_count(limit, "the concurrency", 1, LARGEST_LIMIT)
        self.key = None if key is None else check_path(key, "the concurrency's key")


class Rate:
    """At most `limit` starts in any period of length `per`, for each value at the dotted path `key` in the event."""

    def __init__(self, limit: int, per: Duration = "1s", key: str | None = None) -> None:
        self.limit = check_count(limit, "the rate", 1, LARGEST_LIMIT)
        self.per = parse_duration(per, "per")
        if self.per < timedelta(milliseconds=1):
            raise InvalidArgument(f"per is {per!r}; give at least 1ms")
        self.key = None if key is None else check_path(key, "the rate's key")


def check_limits(
    concurrency: Concurrency | None, rate: Rate | None
) -> tuple[Concurrency | None, Rate | None]:
    if not isinstance(concurrency, Concurrency | None):
        raise InvalidArgument(
            f"concurrency is {concurrency!r:.200}; give a Concurrency, such as Concurrency(5)"
        )
    if not isinstance(rate, Rate | None):
        raise InvalidArgument(f'rate is {rate!r:.200}; give a Rate, such as Rate(100, per="1m")')
    return concurrency, rate
