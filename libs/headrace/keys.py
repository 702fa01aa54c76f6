"""Keys: the parts of events that limits group by and that correlate events with executions."""

import json
import re
from collections.abc import Iterable, Mapping
from hashlib import blake2b

from headrace import bodies, values
from headrace.errors import InvalidArgument

_PATH = re.compile(r"[^.\s]+(\.[^.\s]+)*")
_LONGEST = 100


def check_path(path: str, what: str) -> str:
    if not (isinstance(path, str) and len(path) <= 200 and path.isprintable() and _PATH.fullmatch(path)):
        raise InvalidArgument(
            f'{what} is {path!r:.200}; give a dotted path into the body, such as "customer.id"'
        )
    return path


def key_of(value: object) -> str:
    """A value as a key, so that 7, 7.0 and "7" are one. Empty for none. A key of a key is the same."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None:
        return ""
    text = values.encodable(value if isinstance(value, str) else json.dumps(value, sort_keys=True))
    if len(text) <= _LONGEST and "\0" not in text:
        return text
    start = text[: _LONGEST // 2].replace("\0", " ")
    return f"{start}... {digest(text)}"


def keys_in(body: bytes, headers: Mapping[str, str], paths: Iterable[str]) -> dict[str, str]:
    """The key at each path. A body that cannot be read has none."""
    try:
        parsed = bodies.parse(body, headers)
    except InvalidArgument:
        parsed = None
    return {path: key_of(bodies.field(parsed, path)) for path in paths}


def digest(*parts: str) -> str:
    """Stands for a key, or a name and a key, in an index."""
    return blake2b(" ".join(parts).encode(), digest_size=16).hexdigest()
