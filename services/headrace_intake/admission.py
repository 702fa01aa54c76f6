"""How large a delivery may be, and how many may be in memory at once."""

from collections.abc import Iterable

from headrace.errors import LimitExceeded, Overloaded

KEY_LIMIT = 512
HEADERS_LIMIT = 64 * 1024
_CREDENTIALS = frozenset({"authorization", "proxy-authorization", "cookie", "x-api-key", "x-gitlab-token"})


class Admission:
    def __init__(self, body_limit: int) -> None:
        self._body_limit = body_limit
        self._room = max(2 * body_limit + (1 << 20), 64 << 20)

    def reserve(self, size: int) -> None:
        if size > self._room:
            raise Overloaded("intake is holding as many deliveries as it can; try again shortly")
        self._room -= size

    def release(self, size: int) -> None:
        self._room += size

    def check_body(self, size: int, what: str = "the body") -> None:
        if size > self._body_limit:
            raise LimitExceeded.of(
                what, size, self._body_limit, "send less, or raise HEADRACE_BODY_LIMIT on intake"
            )


def check_key(key: str) -> str:
    if len(key) > KEY_LIMIT // 4 and (size := len(key.encode())) > KEY_LIMIT:
        raise LimitExceeded.of("the key", size, KEY_LIMIT, "use a hash of it")
    return key


def kept_headers(headers: Iterable[tuple[str, str]]) -> tuple[dict[str, str], int]:
    """The headers without credentials, and roughly the memory that a delivery takes besides its body."""
    kept: dict[str, str] = {}
    size = 0
    for name, value in headers:
        name = name.lower()
        if name not in _CREDENTIALS:
            kept[name] = f"{kept[name]}, {value}" if name in kept else value
            size += len(name.encode()) + len(value.encode())
    if size > HEADERS_LIMIT:
        raise LimitExceeded.of("the size of the headers", size, HEADERS_LIMIT, "move data to the body")
    return kept, size + 2048
