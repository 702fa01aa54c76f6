from headrace.v1 import errors_pb2 as _errors_pb2
from headrace.v1 import events_pb2 as _events_pb2
from headrace.v1 import executions_pb2 as _executions_pb2
from headrace.v1 import workflows_pb2 as _workflows_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class WorkRequest(_message.Message):
    __slots__ = ("hello", "heartbeats", "reports", "draining")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    HEARTBEATS_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    hello: Hello
    heartbeats: _containers.RepeatedScalarFieldContainer[str]
    reports: _containers.RepeatedCompositeFieldContainer[Report]
    draining: bool
    def __init__(self, hello: _Optional[_Union[Hello, _Mapping]] = ..., heartbeats: _Optional[_Iterable[str]] = ..., reports: _Optional[_Iterable[_Union[Report, _Mapping]]] = ..., draining: _Optional[bool] = ...) -> None: ...

class Hello(_message.Message):
    __slots__ = ("worker", "build", "concurrency", "offers", "reconnecting", "held")
    WORKER_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    OFFERS_FIELD_NUMBER: _ClassVar[int]
    RECONNECTING_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    worker: str
    build: str
    concurrency: int
    offers: _containers.RepeatedCompositeFieldContainer[Offer]
    reconnecting: bool
    held: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, worker: _Optional[str] = ..., build: _Optional[str] = ..., concurrency: _Optional[int] = ..., offers: _Optional[_Iterable[_Union[Offer, _Mapping]]] = ..., reconnecting: _Optional[bool] = ..., held: _Optional[_Iterable[str]] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("deployment", "source", "workflow")
    DEPLOYMENT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    WORKFLOW_FIELD_NUMBER: _ClassVar[int]
    deployment: str
    source: str
    workflow: _workflows_pb2.Workflow
    def __init__(self, deployment: _Optional[str] = ..., source: _Optional[str] = ..., workflow: _Optional[_Union[_workflows_pb2.Workflow, _Mapping]] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("token", "output", "error", "terminal_error", "handed_back", "keeps_inputs")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    TERMINAL_ERROR_FIELD_NUMBER: _ClassVar[int]
    HANDED_BACK_FIELD_NUMBER: _ClassVar[int]
    KEEPS_INPUTS_FIELD_NUMBER: _ClassVar[int]
    token: str
    output: bytes
    error: _errors_pb2.Failure
    terminal_error: _errors_pb2.Failure
    handed_back: bool
    keeps_inputs: bool
    def __init__(self, token: _Optional[str] = ..., output: _Optional[bytes] = ..., error: _Optional[_Union[_errors_pb2.Failure, _Mapping]] = ..., terminal_error: _Optional[_Union[_errors_pb2.Failure, _Mapping]] = ..., handed_back: _Optional[bool] = ..., keeps_inputs: _Optional[bool] = ...) -> None: ...

class WorkResponse(_message.Message):
    __slots__ = ("welcome", "tasks", "acknowledged", "revoked")
    WELCOME_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    ACKNOWLEDGED_FIELD_NUMBER: _ClassVar[int]
    REVOKED_FIELD_NUMBER: _ClassVar[int]
    welcome: Welcome
    tasks: _containers.RepeatedCompositeFieldContainer[Task]
    acknowledged: _containers.RepeatedScalarFieldContainer[str]
    revoked: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, welcome: _Optional[_Union[Welcome, _Mapping]] = ..., tasks: _Optional[_Iterable[_Union[Task, _Mapping]]] = ..., acknowledged: _Optional[_Iterable[str]] = ..., revoked: _Optional[_Iterable[str]] = ...) -> None: ...

class Welcome(_message.Message):
    __slots__ = ("output_limit",)
    OUTPUT_LIMIT_FIELD_NUMBER: _ClassVar[int]
    output_limit: int
    def __init__(self, output_limit: _Optional[int] = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ("token", "execution_id", "deployment", "step", "attempt", "idempotency_key", "lease_ms", "repeat", "follows", "event", "outputs")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_ID_FIELD_NUMBER: _ClassVar[int]
    DEPLOYMENT_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    LEASE_MS_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    FOLLOWS_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    token: str
    execution_id: str
    deployment: str
    step: str
    attempt: int
    idempotency_key: str
    lease_ms: int
    repeat: bool
    follows: str
    event: _events_pb2.Event
    outputs: _containers.RepeatedCompositeFieldContainer[_executions_pb2.Output]
    def __init__(self, token: _Optional[str] = ..., execution_id: _Optional[str] = ..., deployment: _Optional[str] = ..., step: _Optional[str] = ..., attempt: _Optional[int] = ..., idempotency_key: _Optional[str] = ..., lease_ms: _Optional[int] = ..., repeat: _Optional[bool] = ..., follows: _Optional[str] = ..., event: _Optional[_Union[_events_pb2.Event, _Mapping]] = ..., outputs: _Optional[_Iterable[_Union[_executions_pb2.Output, _Mapping]]] = ...) -> None: ...

class GetInputRequest(_message.Message):
    __slots__ = ("execution_id", "task")
    EXECUTION_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    execution_id: str
    task: int
    def __init__(self, execution_id: _Optional[str] = ..., task: _Optional[int] = ...) -> None: ...

class GetInputResponse(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...
