"""Pages of lists, and their opaque tokens."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from contextlib import suppress

from headrace.errors import InvalidArgument


def page_size(asked: int, most: int = 1000) -> int:
    return min(asked or 100, most)


def token_of(last: str) -> str:
    return urlsafe_b64encode(last.encode()).decode()


def last_of(token: str, fits: Callable[[str], object]) -> str | None:
    """The id, name or number that the page before ended with."""
    if not token:
        return None
    with suppress(ValueError):
        if fits(last := urlsafe_b64decode(token).decode()):
            return last
    raise InvalidArgument("the page token is not one that a list returned; start from the first page")
