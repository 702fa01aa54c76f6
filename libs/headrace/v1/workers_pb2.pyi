import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from headrace.v1 import errors_pb2 as _errors_pb2
from headrace.v1 import events_pb2 as _events_pb2
from headrace.v1 import executions_pb2 as _executions_pb2
from headrace.v1 import sources_pb2 as _sources_pb2
from headrace.v1 import statuses_pb2 as _statuses_pb2
from headrace.v1 import workflows_pb2 as _workflows_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class WorkRequest(_message.Message):
    __slots__ = ("hello", "heartbeats", "reports", "draining", "logs")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    HEARTBEATS_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    LOGS_FIELD_NUMBER: _ClassVar[int]
    hello: Hello
    heartbeats: _containers.RepeatedScalarFieldContainer[str]
    reports: _containers.RepeatedCompositeFieldContainer[Report]
    draining: bool
    logs: _containers.RepeatedCompositeFieldContainer[LogEntry]
    def __init__(self, hello: _Optional[_Union[Hello, _Mapping]] = ..., heartbeats: _Optional[_Iterable[str]] = ..., reports: _Optional[_Iterable[_Union[Report, _Mapping]]] = ..., draining: _Optional[bool] = ..., logs: _Optional[_Iterable[_Union[LogEntry, _Mapping]]] = ...) -> None: ...

class LogEntry(_message.Message):
    __slots__ = ("token", "number", "level", "text")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    token: str
    number: int
    level: str
    text: str
    def __init__(self, token: _Optional[str] = ..., number: _Optional[int] = ..., level: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class Hello(_message.Message):
    __slots__ = ("worker", "build", "concurrency", "offers", "reconnecting", "held", "sources")
    WORKER_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    OFFERS_FIELD_NUMBER: _ClassVar[int]
    RECONNECTING_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    worker: str
    build: str
    concurrency: int
    offers: _containers.RepeatedCompositeFieldContainer[Offer]
    reconnecting: bool
    held: _containers.RepeatedScalarFieldContainer[str]
    sources: _containers.RepeatedCompositeFieldContainer[DeclaredSource]
    def __init__(self, worker: _Optional[str] = ..., build: _Optional[str] = ..., concurrency: _Optional[int] = ..., offers: _Optional[_Iterable[_Union[Offer, _Mapping]]] = ..., reconnecting: _Optional[bool] = ..., held: _Optional[_Iterable[str]] = ..., sources: _Optional[_Iterable[_Union[DeclaredSource, _Mapping]]] = ...) -> None: ...

class DeclaredSource(_message.Message):
    __slots__ = ("name", "settings")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    name: str
    settings: _sources_pb2.SourceSettings
    def __init__(self, name: _Optional[str] = ..., settings: _Optional[_Union[_sources_pb2.SourceSettings, _Mapping]] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("deployment", "source", "workflow", "source_settings", "events", "schedule", "key", "cancel_on", "pause_on")
    DEPLOYMENT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    WORKFLOW_FIELD_NUMBER: _ClassVar[int]
    SOURCE_SETTINGS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    SCHEDULE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    CANCEL_ON_FIELD_NUMBER: _ClassVar[int]
    PAUSE_ON_FIELD_NUMBER: _ClassVar[int]
    deployment: str
    source: str
    workflow: _workflows_pb2.Workflow
    source_settings: _sources_pb2.SourceSettings
    events: _containers.RepeatedScalarFieldContainer[str]
    schedule: Schedule
    key: str
    cancel_on: _containers.RepeatedScalarFieldContainer[str]
    pause_on: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, deployment: _Optional[str] = ..., source: _Optional[str] = ..., workflow: _Optional[_Union[_workflows_pb2.Workflow, _Mapping]] = ..., source_settings: _Optional[_Union[_sources_pb2.SourceSettings, _Mapping]] = ..., events: _Optional[_Iterable[str]] = ..., schedule: _Optional[_Union[Schedule, _Mapping]] = ..., key: _Optional[str] = ..., cancel_on: _Optional[_Iterable[str]] = ..., pause_on: _Optional[_Iterable[str]] = ...) -> None: ...

class Schedule(_message.Message):
    __slots__ = ("cron", "timezone")
    CRON_FIELD_NUMBER: _ClassVar[int]
    TIMEZONE_FIELD_NUMBER: _ClassVar[int]
    cron: str
    timezone: str
    def __init__(self, cron: _Optional[str] = ..., timezone: _Optional[str] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("token", "output", "error", "terminal_error", "handed_back", "rerun", "pause", "exit", "cancel", "keeps_inputs", "delay", "ran_microseconds")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    TERMINAL_ERROR_FIELD_NUMBER: _ClassVar[int]
    HANDED_BACK_FIELD_NUMBER: _ClassVar[int]
    RERUN_FIELD_NUMBER: _ClassVar[int]
    PAUSE_FIELD_NUMBER: _ClassVar[int]
    EXIT_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    KEEPS_INPUTS_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    RAN_MICROSECONDS_FIELD_NUMBER: _ClassVar[int]
    token: str
    output: bytes
    error: _errors_pb2.Failure
    terminal_error: _errors_pb2.Failure
    handed_back: bool
    rerun: Rerun
    pause: Pause
    exit: bytes
    cancel: str
    keeps_inputs: bool
    delay: _duration_pb2.Duration
    ran_microseconds: int
    def __init__(self, token: _Optional[str] = ..., output: _Optional[bytes] = ..., error: _Optional[_Union[_errors_pb2.Failure, _Mapping]] = ..., terminal_error: _Optional[_Union[_errors_pb2.Failure, _Mapping]] = ..., handed_back: _Optional[bool] = ..., rerun: _Optional[_Union[Rerun, _Mapping]] = ..., pause: _Optional[_Union[Pause, _Mapping]] = ..., exit: _Optional[bytes] = ..., cancel: _Optional[str] = ..., keeps_inputs: _Optional[bool] = ..., delay: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., ran_microseconds: _Optional[int] = ...) -> None: ...

class Rerun(_message.Message):
    __slots__ = ("delay", "state")
    DELAY_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    delay: _duration_pb2.Duration
    state: bytes
    def __init__(self, delay: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., state: _Optional[bytes] = ...) -> None: ...

class Pause(_message.Message):
    __slots__ = ("expires_in", "resume_on_expiry", "source", "key")
    EXPIRES_IN_FIELD_NUMBER: _ClassVar[int]
    RESUME_ON_EXPIRY_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    expires_in: _duration_pb2.Duration
    resume_on_expiry: bool
    source: str
    key: str
    def __init__(self, expires_in: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., resume_on_expiry: _Optional[bool] = ..., source: _Optional[str] = ..., key: _Optional[str] = ...) -> None: ...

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
    __slots__ = ("output_limit", "warnings")
    OUTPUT_LIMIT_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    output_limit: int
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, output_limit: _Optional[int] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ("token", "execution_id", "deployment", "step", "attempt", "idempotency_key", "lease_ms", "repeat", "follows", "event", "outputs", "resume_url", "cancel_url", "is_test", "reruns", "state", "resumed", "resumed_by", "expired", "item", "index", "iteration", "ending")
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
    RESUME_URL_FIELD_NUMBER: _ClassVar[int]
    CANCEL_URL_FIELD_NUMBER: _ClassVar[int]
    IS_TEST_FIELD_NUMBER: _ClassVar[int]
    RERUNS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    RESUMED_FIELD_NUMBER: _ClassVar[int]
    RESUMED_BY_FIELD_NUMBER: _ClassVar[int]
    EXPIRED_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    ITERATION_FIELD_NUMBER: _ClassVar[int]
    ENDING_FIELD_NUMBER: _ClassVar[int]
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
    resume_url: str
    cancel_url: str
    is_test: bool
    reruns: int
    state: Attachment
    resumed: Attachment
    resumed_by: _events_pb2.Event
    expired: bool
    item: bytes
    index: int
    iteration: int
    ending: Ending
    def __init__(self, token: _Optional[str] = ..., execution_id: _Optional[str] = ..., deployment: _Optional[str] = ..., step: _Optional[str] = ..., attempt: _Optional[int] = ..., idempotency_key: _Optional[str] = ..., lease_ms: _Optional[int] = ..., repeat: _Optional[bool] = ..., follows: _Optional[str] = ..., event: _Optional[_Union[_events_pb2.Event, _Mapping]] = ..., outputs: _Optional[_Iterable[_Union[_executions_pb2.Output, _Mapping]]] = ..., resume_url: _Optional[str] = ..., cancel_url: _Optional[str] = ..., is_test: _Optional[bool] = ..., reruns: _Optional[int] = ..., state: _Optional[_Union[Attachment, _Mapping]] = ..., resumed: _Optional[_Union[Attachment, _Mapping]] = ..., resumed_by: _Optional[_Union[_events_pb2.Event, _Mapping]] = ..., expired: _Optional[bool] = ..., item: _Optional[bytes] = ..., index: _Optional[int] = ..., iteration: _Optional[int] = ..., ending: _Optional[_Union[Ending, _Mapping]] = ...) -> None: ...

class Ending(_message.Message):
    __slots__ = ("execution_id", "status", "reason", "failed_step", "error", "note")
    EXECUTION_ID_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    FAILED_STEP_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    execution_id: str
    status: _statuses_pb2.ExecutionStatus
    reason: _statuses_pb2.Reason
    failed_step: str
    error: _errors_pb2.Failure
    note: str
    def __init__(self, execution_id: _Optional[str] = ..., status: _Optional[_Union[_statuses_pb2.ExecutionStatus, str]] = ..., reason: _Optional[_Union[_statuses_pb2.Reason, str]] = ..., failed_step: _Optional[str] = ..., error: _Optional[_Union[_errors_pb2.Failure, _Mapping]] = ..., note: _Optional[str] = ...) -> None: ...

class Attachment(_message.Message):
    __slots__ = ("number", "data", "size")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    number: int
    data: bytes
    size: int
    def __init__(self, number: _Optional[int] = ..., data: _Optional[bytes] = ..., size: _Optional[int] = ...) -> None: ...

class GetInputRequest(_message.Message):
    __slots__ = ("execution_id", "task", "attachment", "item_errors")
    EXECUTION_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    ITEM_ERRORS_FIELD_NUMBER: _ClassVar[int]
    execution_id: str
    task: int
    attachment: int
    item_errors: bool
    def __init__(self, execution_id: _Optional[str] = ..., task: _Optional[int] = ..., attachment: _Optional[int] = ..., item_errors: _Optional[bool] = ...) -> None: ...

class GetInputResponse(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...
