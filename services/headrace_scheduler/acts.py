"""An operator's action, checked and put in the state machine's terms."""

from collections.abc import Mapping

from headrace import values, wire
from headrace.errors import InvalidArgument
from headrace.names import new_id
from headrace.statuses import Action
from headrace.v1 import actions_pb2, events_pb2
from headrace.values import recordable
from headrace_lifecycle.actions import Act
from headrace_lifecycle.effects import Payload
from headrace_runtime import access
from headrace_scheduler.definitions import length_of
from headrace_store.events import timestamp

_TAKEN_BY = {
    "note": (Action.CANCEL, Action.FAIL, Action.PAUSE, Action.DISCARD),
    "step": (Action.RESUME, Action.SKIP, Action.RESTART),
    "data": (Action.RESUME, Action.SKIP, Action.RESTART),
    "paused": (Action.RETRY, Action.RESTART),
    "keep_children": (Action.RETRY,),
    "item": (Action.RESUME, Action.SKIP),
    "expires_in": (Action.PAUSE,),
}


def act_of(given: actions_pb2.Action, actor: str, now: int) -> Act:
    [action] = wire.ACTIONS.words([given.kind])
    for field, _ in given.ListFields():
        if action not in _TAKEN_BY.get(field.name, Action):
            raise InvalidArgument(f"{action.lower()} takes no {field.name}; leave it out")
    payload = Payload(given.data or b"null")
    if action is Action.RESUME:
        payload = resumption(given.data, {}, now)
    elif action is Action.SKIP:
        if not given.step:
            raise InvalidArgument("skip needs the name of a step")
        values.decode_strictly(payload.data, "the skipped step's output")
    elif action is Action.RESTART:
        values.decode_strictly(payload.data, "the restart's data")
    expires_in = length_of(given.expires_in, "expires_in") if given.HasField("expires_in") else None
    if expires_in == 0:
        raise InvalidArgument("expires_in is zero, which leaves no time; give more, or leave it out")
    return Act(
        action,
        actor_of(actor),
        recordable(given.note),
        given.step or None,
        payload,
        expires_in,
        tuple(given.item) or None,
        given.paused,
        given.keep_children,
    )


def resumption(body: bytes, headers: Mapping[str, str], now: int) -> Payload:
    about = events_pb2.Event(id=new_id(), headers=headers, received_at=timestamp(now))
    return Payload(body or b"{}", about.SerializeToString())


def actor_of(given: str) -> str:
    """Who a caller says that it is, and which token it has shown."""
    actor, token = recordable(given, 400) or "an operator", access.caller.get()
    return actor if token is None else f"{actor} (token {token})"
