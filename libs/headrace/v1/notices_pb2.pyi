from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class Notice(_message.Message):
    __slots__ = ("ready_queues", "changed_executions", "revoked_tokens", "catalog_changed", "timer_at", "arrivals", "scheduler_present", "queues_in_hand", "replica", "running_executions")
    class ReadyQueuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class QueuesInHandEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bool
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bool] = ...) -> None: ...
    READY_QUEUES_FIELD_NUMBER: _ClassVar[int]
    CHANGED_EXECUTIONS_FIELD_NUMBER: _ClassVar[int]
    REVOKED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CATALOG_CHANGED_FIELD_NUMBER: _ClassVar[int]
    TIMER_AT_FIELD_NUMBER: _ClassVar[int]
    ARRIVALS_FIELD_NUMBER: _ClassVar[int]
    SCHEDULER_PRESENT_FIELD_NUMBER: _ClassVar[int]
    QUEUES_IN_HAND_FIELD_NUMBER: _ClassVar[int]
    REPLICA_FIELD_NUMBER: _ClassVar[int]
    RUNNING_EXECUTIONS_FIELD_NUMBER: _ClassVar[int]
    ready_queues: _containers.ScalarMap[str, int]
    changed_executions: _containers.RepeatedScalarFieldContainer[str]
    revoked_tokens: _containers.RepeatedScalarFieldContainer[str]
    catalog_changed: bool
    timer_at: int
    arrivals: bool
    scheduler_present: bool
    queues_in_hand: _containers.ScalarMap[str, bool]
    replica: str
    running_executions: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ready_queues: _Optional[_Mapping[str, int]] = ..., changed_executions: _Optional[_Iterable[str]] = ..., revoked_tokens: _Optional[_Iterable[str]] = ..., catalog_changed: _Optional[bool] = ..., timer_at: _Optional[int] = ..., arrivals: _Optional[bool] = ..., scheduler_present: _Optional[bool] = ..., queues_in_hand: _Optional[_Mapping[str, bool]] = ..., replica: _Optional[str] = ..., running_executions: _Optional[_Iterable[str]] = ...) -> None: ...
