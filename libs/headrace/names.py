"""The rules for names and ids."""

import os
import re
import time
from hashlib import sha256

from headrace.errors import InvalidArgument

_NAME = re.compile(r"\w[\w.-]{0,127}")
_ID = re.compile(r"[0-9a-f]{32}")
_last_time = 0


def check_name(name: str, what: str) -> str:
    """Return the name of a workflow, step or source, if it is fit for URLs, queues and terminals."""
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InvalidArgument(
            f"{name!r:.200} cannot name a {what}; use 1 to 128 letters, digits, '_', '-' and '.', "
            "starting with neither '-' nor '.'"
        )
    return name


def new_id() -> str:
    """An id that sorts by time, so that inserts land at the end of an index and backlogs keep their order."""
    global _last_time
    _last_time = now = max(time.time_ns() // 1000, _last_time + 1)
    return f"{now:014x}{os.urandom(9).hex()}"


def time_of(id: str) -> float:
    """When an id was made, in seconds since 1970."""
    return int(id[:14], 16) / 1e6


def request_key(request_id: str, kind: str = "request") -> str:
    """What a caller's request id is stored as. A caller who gave none cannot repeat it."""
    return sha256(f"{kind}:{request_id}".encode()).hexdigest()[:32] if request_id else new_id()


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None
