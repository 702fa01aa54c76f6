import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ActionKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ACTION_KIND_UNSPECIFIED: _ClassVar[ActionKind]
    ACTION_KIND_CANCEL: _ClassVar[ActionKind]
    ACTION_KIND_FAIL: _ClassVar[ActionKind]
    ACTION_KIND_PAUSE: _ClassVar[ActionKind]
    ACTION_KIND_UNPAUSE: _ClassVar[ActionKind]
    ACTION_KIND_RESUME: _ClassVar[ActionKind]
    ACTION_KIND_SKIP: _ClassVar[ActionKind]
    ACTION_KIND_RETRY: _ClassVar[ActionKind]
    ACTION_KIND_RESTART: _ClassVar[ActionKind]
    ACTION_KIND_RELEASE: _ClassVar[ActionKind]
    ACTION_KIND_DISCARD: _ClassVar[ActionKind]
ACTION_KIND_UNSPECIFIED: ActionKind
ACTION_KIND_CANCEL: ActionKind
ACTION_KIND_FAIL: ActionKind
ACTION_KIND_PAUSE: ActionKind
ACTION_KIND_UNPAUSE: ActionKind
ACTION_KIND_RESUME: ActionKind
ACTION_KIND_SKIP: ActionKind
ACTION_KIND_RETRY: ActionKind
ACTION_KIND_RESTART: ActionKind
ACTION_KIND_RELEASE: ActionKind
ACTION_KIND_DISCARD: ActionKind

class Action(_message.Message):
    __slots__ = ("kind", "note", "step", "data", "expires_in", "item", "paused", "keep_children")
    KIND_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_IN_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    KEEP_CHILDREN_FIELD_NUMBER: _ClassVar[int]
    kind: ActionKind
    note: str
    step: str
    data: bytes
    expires_in: _duration_pb2.Duration
    item: _containers.RepeatedScalarFieldContainer[int]
    paused: bool
    keep_children: bool
    def __init__(self, kind: _Optional[_Union[ActionKind, str]] = ..., note: _Optional[str] = ..., step: _Optional[str] = ..., data: _Optional[bytes] = ..., expires_in: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., item: _Optional[_Iterable[int]] = ..., paused: _Optional[bool] = ..., keep_children: _Optional[bool] = ...) -> None: ...
