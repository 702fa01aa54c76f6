"""Priorities, and the order of a queue or of the line at a limit."""

from headrace.limits import check_count

MOST_PRIORITY = 100
# Times in microseconds stay below this until the year 2255.
STRIDE = 1 << 53


def check_priority(priority: int) -> int:
    return check_count(priority, "priority", -MOST_PRIORITY, MOST_PRIORITY)


def rank_of(priority: int, since: int) -> int:
    """Lower goes first: the higher priority, and then the longer wait. It is never negative."""
    return (MOST_PRIORITY - priority) * STRIDE + since
