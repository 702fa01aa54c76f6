import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from headrace.v1 import errors_pb2 as _errors_pb2
from headrace.v1 import statuses_pb2 as _statuses_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CappedCount(_message.Message):
    __slots__ = ("count", "capped")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    CAPPED_FIELD_NUMBER: _ClassVar[int]
    count: int
    capped: bool
    def __init__(self, count: _Optional[int] = ..., capped: _Optional[bool] = ...) -> None: ...

class DeploymentOverview(_message.Message):
    __slots__ = ("name", "switched_on", "workers", "statuses", "endings", "failures", "unoffered", "unserved")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SWITCHED_ON_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    ENDINGS_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    UNOFFERED_FIELD_NUMBER: _ClassVar[int]
    UNSERVED_FIELD_NUMBER: _ClassVar[int]
    name: str
    switched_on: bool
    workers: int
    statuses: _containers.RepeatedCompositeFieldContainer[StatusCount]
    endings: _containers.RepeatedCompositeFieldContainer[Endings]
    failures: _containers.RepeatedCompositeFieldContainer[FailureGroup]
    unoffered: _containers.RepeatedCompositeFieldContainer[UnofferedStep]
    unserved: _containers.RepeatedCompositeFieldContainer[UnservedPool]
    def __init__(self, name: _Optional[str] = ..., switched_on: _Optional[bool] = ..., workers: _Optional[int] = ..., statuses: _Optional[_Iterable[_Union[StatusCount, _Mapping]]] = ..., endings: _Optional[_Iterable[_Union[Endings, _Mapping]]] = ..., failures: _Optional[_Iterable[_Union[FailureGroup, _Mapping]]] = ..., unoffered: _Optional[_Iterable[_Union[UnofferedStep, _Mapping]]] = ..., unserved: _Optional[_Iterable[_Union[UnservedPool, _Mapping]]] = ...) -> None: ...

class StatusCount(_message.Message):
    __slots__ = ("status", "executions", "oldest_at")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    EXECUTIONS_FIELD_NUMBER: _ClassVar[int]
    OLDEST_AT_FIELD_NUMBER: _ClassVar[int]
    status: _statuses_pb2.ExecutionStatus
    executions: CappedCount
    oldest_at: _timestamp_pb2.Timestamp
    def __init__(self, status: _Optional[_Union[_statuses_pb2.ExecutionStatus, str]] = ..., executions: _Optional[_Union[CappedCount, _Mapping]] = ..., oldest_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Endings(_message.Message):
    __slots__ = ("succeeded", "failed", "cancelled")
    SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    succeeded: int
    failed: int
    cancelled: int
    def __init__(self, succeeded: _Optional[int] = ..., failed: _Optional[int] = ..., cancelled: _Optional[int] = ...) -> None: ...

class FailureGroup(_message.Message):
    __slots__ = ("reason", "step", "error", "executions", "last_id", "last_at")
    REASON_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    EXECUTIONS_FIELD_NUMBER: _ClassVar[int]
    LAST_ID_FIELD_NUMBER: _ClassVar[int]
    LAST_AT_FIELD_NUMBER: _ClassVar[int]
    reason: _statuses_pb2.Reason
    step: str
    error: _errors_pb2.Failure
    executions: CappedCount
    last_id: str
    last_at: _timestamp_pb2.Timestamp
    def __init__(self, reason: _Optional[_Union[_statuses_pb2.Reason, str]] = ..., step: _Optional[str] = ..., error: _Optional[_Union[_errors_pb2.Failure, _Mapping]] = ..., executions: _Optional[_Union[CappedCount, _Mapping]] = ..., last_id: _Optional[str] = ..., last_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class UnofferedStep(_message.Message):
    __slots__ = ("step", "executions")
    STEP_FIELD_NUMBER: _ClassVar[int]
    EXECUTIONS_FIELD_NUMBER: _ClassVar[int]
    step: str
    executions: CappedCount
    def __init__(self, step: _Optional[str] = ..., executions: _Optional[_Union[CappedCount, _Mapping]] = ...) -> None: ...

class UnservedPool(_message.Message):
    __slots__ = ("pool", "executions")
    POOL_FIELD_NUMBER: _ClassVar[int]
    EXECUTIONS_FIELD_NUMBER: _ClassVar[int]
    pool: str
    executions: CappedCount
    def __init__(self, pool: _Optional[str] = ..., executions: _Optional[_Union[CappedCount, _Mapping]] = ...) -> None: ...
