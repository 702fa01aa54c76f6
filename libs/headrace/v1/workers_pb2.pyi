import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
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
    __slots__ = ("worker", "build", "concurrency", "offers", "reconnecting", "held", "sources", "pools")
    WORKER_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    OFFERS_FIELD_NUMBER: _ClassVar[int]
    RECONNECTING_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    worker: str
    build: str
    concurrency: int
    offers: _containers.RepeatedCompositeFieldContainer[Offer]
    reconnecting: bool
    held: _containers.RepeatedScalarFieldContainer[str]
    sources: _containers.RepeatedCompositeFieldContainer[DeclaredSource]
    pools: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, worker: _Optional[str] = ..., build: _Optional[str] = ..., concurrency: _Optional[int] = ..., offers: _Optional[_Iterable[_Union[Offer, _Mapping]]] = ..., reconnecting: _Optional[bool] = ..., held: _Optional[_Iterable[str]] = ..., sources: _Optional[_Iterable[_Union[DeclaredSource, _Mapping]]] = ..., pools: _Optional[_Iterable[str]] = ...) -> None: ...

class DeclaredSource(_message.Message):
    __slots__ = ("name", "settings")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    name: str
    settings: _sources_pb2.SourceSettings
    def __init__(self, name: _Optional[str] = ..., settings: _Optional[_Union[_sources_pb2.SourceSettings, _Mapping]] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("deployment", "source", "workflow", "source_settings", "events", "schedule", "key", "cancel_on", "pause_on", "steps")
    DEPLOYMENT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    WORKFLOW_FIELD_NUMBER: _ClassVar[int]
    SOURCE_SETTINGS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    SCHEDULE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    CANCEL_ON_FIELD_NUMBER: _ClassVar[int]
    PAUSE_ON_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    deployment: str
    source: str
    workflow: _workflows_pb2.Workflow
    source_settings: _sources_pb2.SourceSettings
    events: _containers.RepeatedScalarFieldContainer[str]
    schedule: Schedule
    key: str
    cancel_on: _containers.RepeatedScalarFieldContainer[str]
    pause_on: _containers.RepeatedScalarFieldContainer[str]
    steps: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, deployment: _Optional[str] = ..., source: _Optional[str] = ..., workflow: _Optional[_Union[_workflows_pb2.Workflow, _Mapping]] = ..., source_settings: _Optional[_Union[_sources_pb2.SourceSettings, _Mapping]] = ..., events: _Optional[_Iterable[str]] = ..., schedule: _Optional[_Union[Schedule, _Mapping]] = ..., key: _Optional[str] = ..., cancel_on: _Optional[_Iterable[str]] = ..., pause_on: _Optional[_Iterable[str]] = ..., steps: _Optional[_Iterable[str]] = ...) -> None: ...

class Schedule(_message.Message):
    __slots__ = ("cron", "timezone")
    CRON_FIELD_NUMBER: _ClassVar[int]
    TIMEZONE_FIELD_NUMBER: _ClassVar[int]
    cron: str
    timezone: str
    def __init__(self, cron: _Optional[str] = ..., timezone: _Optional[str] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("token", "output", "error", "terminal_error", "handed_back", "rerun", "pause", "exit", "cancel", "delegate", "keeps_inputs", "delay", "ran_microseconds", "error_output")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    TERMINAL_ERROR_FIELD_NUMBER: _ClassVar[int]
    HANDED_BACK_FIELD_NUMBER: _ClassVar[int]
    RERUN_FIELD_NUMBER: _ClassVar[int]
    PAUSE_FIELD_NUMBER: _ClassVar[int]
    EXIT_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    DELEGATE_FIELD_NUMBER: _ClassVar[int]
    KEEPS_INPUTS_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    RAN_MICROSECONDS_FIELD_NUMBER: _ClassVar[int]
    ERROR_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    token: str
    output: bytes
    error: _errors_pb2.Failure
    terminal_error: _errors_pb2.Failure
    handed_back: bool
    rerun: Rerun
    pause: Pause
    exit: bytes
    cancel: str
    delegate: Delegate
    keeps_inputs: bool
    delay: _duration_pb2.Duration
    ran_microseconds: int
    error_output: bytes
    def __init__(self, token: _Optional[str] = ..., output: _Optional[bytes] = ..., error: _Optional[_Union[_errors_pb2.Failure, _Mapping]] = ..., terminal_error: _Optional[_Union[_errors_pb2.Failure, _Mapping]] = ..., handed_back: _Optional[bool] = ..., rerun: _Optional[_Union[Rerun, _Mapping]] = ..., pause: _Optional[_Union[Pause, _Mapping]] = ..., exit: _Optional[bytes] = ..., cancel: _Optional[str] = ..., delegate: _Optional[_Union[Delegate, _Mapping]] = ..., keeps_inputs: _Optional[bool] = ..., delay: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., ran_microseconds: _Optional[int] = ..., error_output: _Optional[bytes] = ...) -> None: ...

class Delegate(_message.Message):
    __slots__ = ("pool", "child", "input", "options", "delay", "limits_name", "body")
    POOL_FIELD_NUMBER: _ClassVar[int]
    CHILD_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    LIMITS_NAME_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    pool: str
    child: str
    input: bytes
    options: _workflows_pb2.Step
    delay: _duration_pb2.Duration
    limits_name: str
    body: bytes
    def __init__(self, pool: _Optional[str] = ..., child: _Optional[str] = ..., input: _Optional[bytes] = ..., options: _Optional[_Union[_workflows_pb2.Step, _Mapping]] = ..., delay: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., limits_name: _Optional[str] = ..., body: _Optional[bytes] = ...) -> None: ...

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
    __slots__ = ("welcome", "tasks", "acknowledged", "revoked", "drained")
    WELCOME_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    ACKNOWLEDGED_FIELD_NUMBER: _ClassVar[int]
    REVOKED_FIELD_NUMBER: _ClassVar[int]
    DRAINED_FIELD_NUMBER: _ClassVar[int]
    welcome: Welcome
    tasks: _containers.RepeatedCompositeFieldContainer[Task]
    acknowledged: _containers.RepeatedScalarFieldContainer[str]
    revoked: _containers.RepeatedScalarFieldContainer[str]
    drained: bool
    def __init__(self, welcome: _Optional[_Union[Welcome, _Mapping]] = ..., tasks: _Optional[_Iterable[_Union[Task, _Mapping]]] = ..., acknowledged: _Optional[_Iterable[str]] = ..., revoked: _Optional[_Iterable[str]] = ..., drained: _Optional[bool] = ...) -> None: ...

class Welcome(_message.Message):
    __slots__ = ("output_limit", "warnings")
    OUTPUT_LIMIT_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    output_limit: int
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, output_limit: _Optional[int] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ("token", "execution_id", "deployment", "step", "attempt", "idempotency_key", "lease_ms", "repeat", "follows", "event", "outputs", "resume_url", "cancel_url", "is_test", "reruns", "state", "resumed", "resumed_by", "expired", "item", "index", "iteration", "ending", "number", "version", "pool", "input", "scheduled_at", "restart_data")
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
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    SCHEDULED_AT_FIELD_NUMBER: _ClassVar[int]
    RESTART_DATA_FIELD_NUMBER: _ClassVar[int]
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
    number: int
    version: str
    pool: str
    input: Attachment
    scheduled_at: _timestamp_pb2.Timestamp
    restart_data: Attachment
    def __init__(self, token: _Optional[str] = ..., execution_id: _Optional[str] = ..., deployment: _Optional[str] = ..., step: _Optional[str] = ..., attempt: _Optional[int] = ..., idempotency_key: _Optional[str] = ..., lease_ms: _Optional[int] = ..., repeat: _Optional[bool] = ..., follows: _Optional[str] = ..., event: _Optional[_Union[_events_pb2.Event, _Mapping]] = ..., outputs: _Optional[_Iterable[_Union[_executions_pb2.Output, _Mapping]]] = ..., resume_url: _Optional[str] = ..., cancel_url: _Optional[str] = ..., is_test: _Optional[bool] = ..., reruns: _Optional[int] = ..., state: _Optional[_Union[Attachment, _Mapping]] = ..., resumed: _Optional[_Union[Attachment, _Mapping]] = ..., resumed_by: _Optional[_Union[_events_pb2.Event, _Mapping]] = ..., expired: _Optional[bool] = ..., item: _Optional[bytes] = ..., index: _Optional[int] = ..., iteration: _Optional[int] = ..., ending: _Optional[_Union[Ending, _Mapping]] = ..., number: _Optional[int] = ..., version: _Optional[str] = ..., pool: _Optional[str] = ..., input: _Optional[_Union[Attachment, _Mapping]] = ..., scheduled_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., restart_data: _Optional[_Union[Attachment, _Mapping]] = ...) -> None: ...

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

class PollTasksRequest(_message.Message):
    __slots__ = ("worker", "build", "pools", "count", "wait")
    WORKER_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    worker: str
    build: str
    pools: _containers.RepeatedScalarFieldContainer[str]
    count: int
    wait: _duration_pb2.Duration
    def __init__(self, worker: _Optional[str] = ..., build: _Optional[str] = ..., pools: _Optional[_Iterable[str]] = ..., count: _Optional[int] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class PollTasksResponse(_message.Message):
    __slots__ = ("tasks",)
    TASKS_FIELD_NUMBER: _ClassVar[int]
    tasks: _containers.RepeatedCompositeFieldContainer[Task]
    def __init__(self, tasks: _Optional[_Iterable[_Union[Task, _Mapping]]] = ...) -> None: ...

class ReportTasksRequest(_message.Message):
    __slots__ = ("heartbeats", "reports", "logs")
    HEARTBEATS_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    LOGS_FIELD_NUMBER: _ClassVar[int]
    heartbeats: _containers.RepeatedScalarFieldContainer[str]
    reports: _containers.RepeatedCompositeFieldContainer[Report]
    logs: _containers.RepeatedCompositeFieldContainer[LogEntry]
    def __init__(self, heartbeats: _Optional[_Iterable[str]] = ..., reports: _Optional[_Iterable[_Union[Report, _Mapping]]] = ..., logs: _Optional[_Iterable[_Union[LogEntry, _Mapping]]] = ...) -> None: ...

class ReportTasksResponse(_message.Message):
    __slots__ = ("stale", "unknown", "pools")
    class PoolsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    STALE_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    stale: _containers.RepeatedScalarFieldContainer[str]
    unknown: _containers.RepeatedScalarFieldContainer[str]
    pools: _containers.ScalarMap[str, str]
    def __init__(self, stale: _Optional[_Iterable[str]] = ..., unknown: _Optional[_Iterable[str]] = ..., pools: _Optional[_Mapping[str, str]] = ...) -> None: ...

class PutDeploymentRequest(_message.Message):
    __slots__ = ("offer",)
    OFFER_FIELD_NUMBER: _ClassVar[int]
    offer: Offer
    def __init__(self, offer: _Optional[_Union[Offer, _Mapping]] = ...) -> None: ...

class PutDeploymentResponse(_message.Message):
    __slots__ = ("version", "warnings")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    version: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, version: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class GetWorkflowRequest(_message.Message):
    __slots__ = ("deployment", "version")
    DEPLOYMENT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    deployment: str
    version: str
    def __init__(self, deployment: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class GetWorkflowResponse(_message.Message):
    __slots__ = ("workflow", "version")
    WORKFLOW_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    workflow: _workflows_pb2.Workflow
    version: str
    def __init__(self, workflow: _Optional[_Union[_workflows_pb2.Workflow, _Mapping]] = ..., version: _Optional[str] = ...) -> None: ...

class CountPoolsRequest(_message.Message):
    __slots__ = ("pools",)
    POOLS_FIELD_NUMBER: _ClassVar[int]
    pools: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, pools: _Optional[_Iterable[str]] = ...) -> None: ...

class CountPoolsResponse(_message.Message):
    __slots__ = ("waiting",)
    class WaitingEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    WAITING_FIELD_NUMBER: _ClassVar[int]
    waiting: _containers.ScalarMap[str, int]
    def __init__(self, waiting: _Optional[_Mapping[str, int]] = ...) -> None: ...
