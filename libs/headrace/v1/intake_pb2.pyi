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

class DeliverRequest(_message.Message):
    __slots__ = ("source", "body", "key", "headers", "at", "test", "type", "priority")
    class HeadersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    TEST_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    source: str
    body: bytes
    key: str
    headers: _containers.ScalarMap[str, str]
    at: _timestamp_pb2.Timestamp
    test: bool
    type: str
    priority: int
    def __init__(self, source: _Optional[str] = ..., body: _Optional[bytes] = ..., key: _Optional[str] = ..., headers: _Optional[_Mapping[str, str]] = ..., at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., test: _Optional[bool] = ..., type: _Optional[str] = ..., priority: _Optional[int] = ...) -> None: ...

class DeliverResponse(_message.Message):
    __slots__ = ("event_id", "execution_ids", "duplicate", "note")
    EVENT_ID_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_IDS_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    event_id: str
    execution_ids: _containers.RepeatedScalarFieldContainer[str]
    duplicate: bool
    note: str
    def __init__(self, event_id: _Optional[str] = ..., execution_ids: _Optional[_Iterable[str]] = ..., duplicate: _Optional[bool] = ..., note: _Optional[str] = ...) -> None: ...

class RunRequest(_message.Message):
    __slots__ = ("delivery",)
    DELIVERY_FIELD_NUMBER: _ClassVar[int]
    delivery: DeliverRequest
    def __init__(self, delivery: _Optional[_Union[DeliverRequest, _Mapping]] = ...) -> None: ...

class RunResponse(_message.Message):
    __slots__ = ("receipt", "status", "output")
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    receipt: DeliverResponse
    status: _statuses_pb2.ExecutionStatus
    output: bytes
    def __init__(self, receipt: _Optional[_Union[DeliverResponse, _Mapping]] = ..., status: _Optional[_Union[_statuses_pb2.ExecutionStatus, str]] = ..., output: _Optional[bytes] = ...) -> None: ...

class DeliverStreamRequest(_message.Message):
    __slots__ = ("calls",)
    class Call(_message.Message):
        __slots__ = ("id", "request")
        ID_FIELD_NUMBER: _ClassVar[int]
        REQUEST_FIELD_NUMBER: _ClassVar[int]
        id: int
        request: DeliverRequest
        def __init__(self, id: _Optional[int] = ..., request: _Optional[_Union[DeliverRequest, _Mapping]] = ...) -> None: ...
    CALLS_FIELD_NUMBER: _ClassVar[int]
    calls: _containers.RepeatedCompositeFieldContainer[DeliverStreamRequest.Call]
    def __init__(self, calls: _Optional[_Iterable[_Union[DeliverStreamRequest.Call, _Mapping]]] = ...) -> None: ...

class DeliverStreamResponse(_message.Message):
    __slots__ = ("answers",)
    class Answer(_message.Message):
        __slots__ = ("id", "response", "refusal")
        ID_FIELD_NUMBER: _ClassVar[int]
        RESPONSE_FIELD_NUMBER: _ClassVar[int]
        REFUSAL_FIELD_NUMBER: _ClassVar[int]
        id: int
        response: DeliverResponse
        refusal: _errors_pb2.Refusal
        def __init__(self, id: _Optional[int] = ..., response: _Optional[_Union[DeliverResponse, _Mapping]] = ..., refusal: _Optional[_Union[_errors_pb2.Refusal, _Mapping]] = ...) -> None: ...
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    answers: _containers.RepeatedCompositeFieldContainer[DeliverStreamResponse.Answer]
    def __init__(self, answers: _Optional[_Iterable[_Union[DeliverStreamResponse.Answer, _Mapping]]] = ...) -> None: ...
