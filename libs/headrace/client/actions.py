"""The parts of an operator's request: the action, who asks, and the id that makes it safe to repeat."""

import getpass
import os
import socket
from collections.abc import Sequence
from typing import Any

from headrace import values, wire
from headrace.durations import Duration, parse_timeout
from headrace.errors import InvalidArgument
from headrace.names import new_id
from headrace.statuses import Action
from headrace.v1 import actions_pb2

Item = int | Sequence[int] | None


def action_of(
    action: str,
    *,
    note: str = "",
    step: str | None = None,
    item: Item = None,
    data: Any = None,
    expires_in: Duration | None = None,
    paused: bool = False,
    keep_children: bool = False,
) -> actions_pb2.Action:
    if not isinstance(action, str):
        raise InvalidArgument(f"the action is {action!r}; use one of {', '.join(Action)}")
    [kind] = wire.ACTIONS.numbers(action)
    return actions_pb2.Action(
        kind=kind,
        note=values.encodable(note),
        step=step and values.encodable(step),
        item=None if item is None else _indexes(item),
        data=None if data is None else values.body_of(data),
        expires_in=parse_timeout(expires_in, "expires_in"),
        paused=paused,
        keep_children=keep_children,
    )


def _indexes(item: object) -> list[int]:
    indexes: list[Any] = list(item) if isinstance(item, Sequence) and not isinstance(item, bytes) else [item]
    if not indexes or not all(type(index) is int and 0 <= index < 1 << 32 for index in indexes):
        raise InvalidArgument(
            f"item is {item!r:.200}; give its index from 0, or in nested for_each blocks one for each, such as (3, 1)"
        )
    return indexes


def actor_of(given: str | None) -> str:
    if actor := given or os.environ.get("HEADRACE_ACTOR"):
        return values.encodable(actor)
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        # A container may run as a user id that has no name.
        user = "unknown"
    return values.encodable(f"{user}@{socket.gethostname()}")


def request_id_of(given: str | None) -> str:
    """One is made up before the first send, so that the client's own resends are safe."""
    return values.encodable(given) if given else new_id()
