import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from headrace.v1 import actions_pb2 as _actions_pb2
from headrace.v1 import errors_pb2 as _errors_pb2
from headrace.v1 import statuses_pb2 as _statuses_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class NodeKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NODE_KIND_UNSPECIFIED: _ClassVar[NodeKind]
    NODE_KIND_STEP: _ClassVar[NodeKind]
    NODE_KIND_SEQUENCE: _ClassVar[NodeKind]
    NODE_KIND_PARALLEL: _ClassVar[NodeKind]
    NODE_KIND_SWITCH: _ClassVar[NodeKind]
    NODE_KIND_CASE: _ClassVar[NodeKind]
    NODE_KIND_FOR_EACH: _ClassVar[NodeKind]
    NODE_KIND_REPEAT: _ClassVar[NodeKind]
    NODE_KIND_UNDO: _ClassVar[NodeKind]

class WaitKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    WAIT_KIND_UNSPECIFIED: _ClassVar[WaitKind]
    WAIT_KIND_WORKER: _ClassVar[WaitKind]
    WAIT_KIND_REPORT: _ClassVar[WaitKind]
    WAIT_KIND_TIMER: _ClassVar[WaitKind]
    WAIT_KIND_HOOK: _ClassVar[WaitKind]
    WAIT_KIND_HOLD: _ClassVar[WaitKind]
    WAIT_KIND_OPERATOR: _ClassVar[WaitKind]
    WAIT_KIND_LIMIT: _ClassVar[WaitKind]
    WAIT_KIND_CHILD: _ClassVar[WaitKind]
    WAIT_KIND_EVENT: _ClassVar[WaitKind]
NODE_KIND_UNSPECIFIED: NodeKind
NODE_KIND_STEP: NodeKind
NODE_KIND_SEQUENCE: NodeKind
NODE_KIND_PARALLEL: NodeKind
NODE_KIND_SWITCH: NodeKind
NODE_KIND_CASE: NodeKind
NODE_KIND_FOR_EACH: NodeKind
NODE_KIND_REPEAT: NodeKind
NODE_KIND_UNDO: NodeKind
WAIT_KIND_UNSPECIFIED: WaitKind
WAIT_KIND_WORKER: WaitKind
WAIT_KIND_REPORT: WaitKind
WAIT_KIND_TIMER: WaitKind
WAIT_KIND_HOOK: WaitKind
WAIT_KIND_HOLD: WaitKind
WAIT_KIND_OPERATOR: WaitKind
WAIT_KIND_LIMIT: WaitKind
WAIT_KIND_CHILD: WaitKind
WAIT_KIND_EVENT: WaitKind

class Execution(_message.Message):
    __slots__ = ("id", "deployment", "event_id", "key", "version", "status", "reason", "workflow_status", "output", "error", "failed_step", "waiting_on", "created_at", "ended_at", "steps", "history", "is_test", "note", "restarts", "revision", "input_expired", "parent_id", "cleans_up", "cleanup_id", "priority", "arrangement", "taken_cases", "progress", "history_left_out", "actions", "restart_data", "revived_at")
    ID_FIELD_NUMBER: _ClassVar[int]
    DEPLOYMENT_FIELD_NUMBER: _ClassVar[int]
    EVENT_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    WORKFLOW_STATUS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FAILED_STEP_FIELD_NUMBER: _ClassVar[int]
    WAITING_ON_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    ENDED_AT_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    IS_TEST_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    RESTARTS_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    INPUT_EXPIRED_FIELD_NUMBER: _ClassVar[int]
    PARENT_ID_FIELD_NUMBER: _ClassVar[int]
    CLEANS_UP_FIELD_NUMBER: _ClassVar[int]
    CLEANUP_ID_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    ARRANGEMENT_FIELD_NUMBER: _ClassVar[int]
    TAKEN_CASES_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    RESTART_DATA_FIELD_NUMBER: _ClassVar[int]
    REVIVED_AT_FIELD_NUMBER: _ClassVar[int]
    id: str
    deployment: str
    event_id: str
    key: str
    version: str
    status: _statuses_pb2.ExecutionStatus
    reason: _statuses_pb2.Reason
    workflow_status: _statuses_pb2.WorkflowStatus
    output: Output
    error: _errors_pb2.Failure
    failed_step: str
    waiting_on: _containers.RepeatedCompositeFieldContainer[Wait]
    created_at: _timestamp_pb2.Timestamp
    ended_at: _timestamp_pb2.Timestamp
    steps: _containers.RepeatedCompositeFieldContainer[StepRecord]
    history: _containers.RepeatedCompositeFieldContainer[StatusChange]
    is_test: bool
    note: str
    restarts: int
    revision: int
    input_expired: bool
    parent_id: str
    cleans_up: str
    cleanup_id: str
    priority: int
    arrangement: Arrangement
    taken_cases: _containers.RepeatedScalarFieldContainer[int]
    progress: _containers.RepeatedCompositeFieldContainer[Progress]
    history_left_out: int
    actions: _containers.RepeatedScalarFieldContainer[_actions_pb2.ActionKind]
    restart_data: int
    revived_at: _timestamp_pb2.Timestamp
    def __init__(self, id: _Optional[str] = ..., deployment: _Optional[str] = ..., event_id: _Optional[str] = ..., key: _Optional[str] = ..., version: _Optional[str] = ..., status: _Optional[_Union[_statuses_pb2.ExecutionStatus, str]] = ..., reason: _Optional[_Union[_statuses_pb2.Reason, str]] = ..., workflow_status: _Optional[_Union[_statuses_pb2.WorkflowStatus, str]] = ..., output: _Optional[_Union[Output, _Mapping]] = ..., error: _Optional[_Union[_errors_pb2.Failure, _Mapping]] = ..., failed_step: _Optional[str] = ..., waiting_on: _Optional[_Iterable[_Union[Wait, _Mapping]]] = ..., created_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., ended_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., steps: _Optional[_Iterable[_Union[StepRecord, _Mapping]]] = ..., history: _Optional[_Iterable[_Union[StatusChange, _Mapping]]] = ..., is_test: _Optional[bool] = ..., note: _Optional[str] = ..., restarts: _Optional[int] = ..., revision: _Optional[int] = ..., input_expired: _Optional[bool] = ..., parent_id: _Optional[str] = ..., cleans_up: _Optional[str] = ..., cleanup_id: _Optional[str] = ..., priority: _Optional[int] = ..., arrangement: _Optional[_Union[Arrangement, _Mapping]] = ..., taken_cases: _Optional[_Iterable[int]] = ..., progress: _Optional[_Iterable[_Union[Progress, _Mapping]]] = ..., history_left_out: _Optional[int] = ..., actions: _Optional[_Iterable[_Union[_actions_pb2.ActionKind, str]]] = ..., restart_data: _Optional[int] = ..., revived_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Arrangement(_message.Message):
    __slots__ = ("id", "nodes")
    ID_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    id: str
    nodes: _containers.RepeatedCompositeFieldContainer[ArrangedNode]
    def __init__(self, id: _Optional[str] = ..., nodes: _Optional[_Iterable[_Union[ArrangedNode, _Mapping]]] = ...) -> None: ...

class ArrangedNode(_message.Message):
    __slots__ = ("kind", "parent", "step", "values", "child")
    KIND_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    CHILD_FIELD_NUMBER: _ClassVar[int]
    kind: NodeKind
    parent: int
    step: str
    values: _containers.RepeatedScalarFieldContainer[str]
    child: str
    def __init__(self, kind: _Optional[_Union[NodeKind, str]] = ..., parent: _Optional[int] = ..., step: _Optional[str] = ..., values: _Optional[_Iterable[str]] = ..., child: _Optional[str] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("node", "item", "total", "done", "failed")
    NODE_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    node: int
    item: _containers.RepeatedScalarFieldContainer[int]
    total: int
    done: int
    failed: int
    def __init__(self, node: _Optional[int] = ..., item: _Optional[_Iterable[int]] = ..., total: _Optional[int] = ..., done: _Optional[int] = ..., failed: _Optional[int] = ...) -> None: ...

class Output(_message.Message):
    __slots__ = ("step", "task", "data", "size", "error", "item_errors_size")
    STEP_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ITEM_ERRORS_SIZE_FIELD_NUMBER: _ClassVar[int]
    step: str
    task: int
    data: bytes
    size: int
    error: _errors_pb2.Failure
    item_errors_size: int
    def __init__(self, step: _Optional[str] = ..., task: _Optional[int] = ..., data: _Optional[bytes] = ..., size: _Optional[int] = ..., error: _Optional[_Union[_errors_pb2.Failure, _Mapping]] = ..., item_errors_size: _Optional[int] = ...) -> None: ...

class Wait(_message.Message):
    __slots__ = ("kind", "step", "since", "until", "description", "item")
    KIND_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    kind: WaitKind
    step: str
    since: _timestamp_pb2.Timestamp
    until: _timestamp_pb2.Timestamp
    description: str
    item: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, kind: _Optional[_Union[WaitKind, str]] = ..., step: _Optional[str] = ..., since: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., until: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., description: _Optional[str] = ..., item: _Optional[_Iterable[int]] = ...) -> None: ...

class StepRecord(_message.Message):
    __slots__ = ("name", "status", "output", "tasks", "task_counts")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    TASK_COUNTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    status: _statuses_pb2.StepStatus
    output: Output
    tasks: _containers.RepeatedCompositeFieldContainer[TaskRecord]
    task_counts: _containers.RepeatedCompositeFieldContainer[TaskCount]
    def __init__(self, name: _Optional[str] = ..., status: _Optional[_Union[_statuses_pb2.StepStatus, str]] = ..., output: _Optional[_Union[Output, _Mapping]] = ..., tasks: _Optional[_Iterable[_Union[TaskRecord, _Mapping]]] = ..., task_counts: _Optional[_Iterable[_Union[TaskCount, _Mapping]]] = ...) -> None: ...

class TaskCount(_message.Message):
    __slots__ = ("status", "count")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    status: _statuses_pb2.TaskStatus
    count: int
    def __init__(self, status: _Optional[_Union[_statuses_pb2.TaskStatus, str]] = ..., count: _Optional[int] = ...) -> None: ...

class TaskRecord(_message.Message):
    __slots__ = ("number", "attempt", "status", "error", "worker", "build", "scheduled_at", "started_at", "ended_at", "step", "item", "iteration", "child_id", "pool", "reruns", "due_at", "void", "input", "output", "state")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    SCHEDULED_AT_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    ENDED_AT_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    ITERATION_FIELD_NUMBER: _ClassVar[int]
    CHILD_ID_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    RERUNS_FIELD_NUMBER: _ClassVar[int]
    DUE_AT_FIELD_NUMBER: _ClassVar[int]
    VOID_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    number: int
    attempt: int
    status: _statuses_pb2.TaskStatus
    error: _errors_pb2.Failure
    worker: str
    build: str
    scheduled_at: _timestamp_pb2.Timestamp
    started_at: _timestamp_pb2.Timestamp
    ended_at: _timestamp_pb2.Timestamp
    step: str
    item: _containers.RepeatedScalarFieldContainer[int]
    iteration: int
    child_id: str
    pool: str
    reruns: int
    due_at: _timestamp_pb2.Timestamp
    void: bool
    input: bytes
    output: bytes
    state: bytes
    def __init__(self, number: _Optional[int] = ..., attempt: _Optional[int] = ..., status: _Optional[_Union[_statuses_pb2.TaskStatus, str]] = ..., error: _Optional[_Union[_errors_pb2.Failure, _Mapping]] = ..., worker: _Optional[str] = ..., build: _Optional[str] = ..., scheduled_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., started_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., ended_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., step: _Optional[str] = ..., item: _Optional[_Iterable[int]] = ..., iteration: _Optional[int] = ..., child_id: _Optional[str] = ..., pool: _Optional[str] = ..., reruns: _Optional[int] = ..., due_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., void: _Optional[bool] = ..., input: _Optional[bytes] = ..., output: _Optional[bytes] = ..., state: _Optional[bytes] = ...) -> None: ...

class StatusChange(_message.Message):
    __slots__ = ("status", "at", "cause", "actor", "number")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    status: _statuses_pb2.ExecutionStatus
    at: _timestamp_pb2.Timestamp
    cause: str
    actor: str
    number: int
    def __init__(self, status: _Optional[_Union[_statuses_pb2.ExecutionStatus, str]] = ..., at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., cause: _Optional[str] = ..., actor: _Optional[str] = ..., number: _Optional[int] = ...) -> None: ...

class ExecutionFilter(_message.Message):
    __slots__ = ("deployment", "statuses", "reasons", "workflow_statuses", "since", "until", "key", "failed_step", "version", "build", "ids", "is_test", "parent", "cleanups")
    DEPLOYMENT_FIELD_NUMBER: _ClassVar[int]
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    WORKFLOW_STATUSES_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    FAILED_STEP_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    IS_TEST_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    CLEANUPS_FIELD_NUMBER: _ClassVar[int]
    deployment: str
    statuses: _containers.RepeatedScalarFieldContainer[_statuses_pb2.ExecutionStatus]
    reasons: _containers.RepeatedScalarFieldContainer[_statuses_pb2.Reason]
    workflow_statuses: _containers.RepeatedScalarFieldContainer[_statuses_pb2.WorkflowStatus]
    since: _timestamp_pb2.Timestamp
    until: _timestamp_pb2.Timestamp
    key: str
    failed_step: str
    version: str
    build: str
    ids: _containers.RepeatedScalarFieldContainer[str]
    is_test: bool
    parent: str
    cleanups: bool
    def __init__(self, deployment: _Optional[str] = ..., statuses: _Optional[_Iterable[_Union[_statuses_pb2.ExecutionStatus, str]]] = ..., reasons: _Optional[_Iterable[_Union[_statuses_pb2.Reason, str]]] = ..., workflow_statuses: _Optional[_Iterable[_Union[_statuses_pb2.WorkflowStatus, str]]] = ..., since: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., until: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., key: _Optional[str] = ..., failed_step: _Optional[str] = ..., version: _Optional[str] = ..., build: _Optional[str] = ..., ids: _Optional[_Iterable[str]] = ..., is_test: _Optional[bool] = ..., parent: _Optional[str] = ..., cleanups: _Optional[bool] = ...) -> None: ...

class GetExecutionRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class GetExecutionResponse(_message.Message):
    __slots__ = ("execution",)
    EXECUTION_FIELD_NUMBER: _ClassVar[int]
    execution: Execution
    def __init__(self, execution: _Optional[_Union[Execution, _Mapping]] = ...) -> None: ...

class ListTasksRequest(_message.Message):
    __slots__ = ("execution_id", "step", "statuses", "page_size", "page_token", "details", "after")
    EXECUTION_ID_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    execution_id: str
    step: str
    statuses: _containers.RepeatedScalarFieldContainer[_statuses_pb2.TaskStatus]
    page_size: int
    page_token: str
    details: bool
    after: int
    def __init__(self, execution_id: _Optional[str] = ..., step: _Optional[str] = ..., statuses: _Optional[_Iterable[_Union[_statuses_pb2.TaskStatus, str]]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., details: _Optional[bool] = ..., after: _Optional[int] = ...) -> None: ...

class ListTasksResponse(_message.Message):
    __slots__ = ("tasks", "next_page_token", "revision")
    TASKS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    tasks: _containers.RepeatedCompositeFieldContainer[TaskRecord]
    next_page_token: str
    revision: int
    def __init__(self, tasks: _Optional[_Iterable[_Union[TaskRecord, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., revision: _Optional[int] = ...) -> None: ...

class GetOutputRequest(_message.Message):
    __slots__ = ("execution_id", "task")
    EXECUTION_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    execution_id: str
    task: int
    def __init__(self, execution_id: _Optional[str] = ..., task: _Optional[int] = ...) -> None: ...

class GetOutputResponse(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class ListExecutionsRequest(_message.Message):
    __slots__ = ("filter", "page_size", "page_token", "details")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    filter: ExecutionFilter
    page_size: int
    page_token: str
    details: bool
    def __init__(self, filter: _Optional[_Union[ExecutionFilter, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., details: _Optional[bool] = ...) -> None: ...

class ListExecutionsResponse(_message.Message):
    __slots__ = ("executions", "next_page_token")
    EXECUTIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    executions: _containers.RepeatedCompositeFieldContainer[Execution]
    next_page_token: str
    def __init__(self, executions: _Optional[_Iterable[_Union[Execution, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class CountExecutionsRequest(_message.Message):
    __slots__ = ("filter", "limit", "action")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    filter: ExecutionFilter
    limit: int
    action: _actions_pb2.ActionKind
    def __init__(self, filter: _Optional[_Union[ExecutionFilter, _Mapping]] = ..., limit: _Optional[int] = ..., action: _Optional[_Union[_actions_pb2.ActionKind, str]] = ...) -> None: ...

class CountExecutionsResponse(_message.Message):
    __slots__ = ("count",)
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class WaitExecutionRequest(_message.Message):
    __slots__ = ("id", "statuses", "after_revision")
    ID_FIELD_NUMBER: _ClassVar[int]
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    AFTER_REVISION_FIELD_NUMBER: _ClassVar[int]
    id: str
    statuses: _containers.RepeatedScalarFieldContainer[_statuses_pb2.ExecutionStatus]
    after_revision: int
    def __init__(self, id: _Optional[str] = ..., statuses: _Optional[_Iterable[_Union[_statuses_pb2.ExecutionStatus, str]]] = ..., after_revision: _Optional[int] = ...) -> None: ...

class WaitExecutionResponse(_message.Message):
    __slots__ = ("status", "output")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    status: _statuses_pb2.ExecutionStatus
    output: bytes
    def __init__(self, status: _Optional[_Union[_statuses_pb2.ExecutionStatus, str]] = ..., output: _Optional[bytes] = ...) -> None: ...

class WaitExecutionStreamRequest(_message.Message):
    __slots__ = ("calls",)
    class Call(_message.Message):
        __slots__ = ("id", "request")
        ID_FIELD_NUMBER: _ClassVar[int]
        REQUEST_FIELD_NUMBER: _ClassVar[int]
        id: int
        request: WaitExecutionRequest
        def __init__(self, id: _Optional[int] = ..., request: _Optional[_Union[WaitExecutionRequest, _Mapping]] = ...) -> None: ...
    CALLS_FIELD_NUMBER: _ClassVar[int]
    calls: _containers.RepeatedCompositeFieldContainer[WaitExecutionStreamRequest.Call]
    def __init__(self, calls: _Optional[_Iterable[_Union[WaitExecutionStreamRequest.Call, _Mapping]]] = ...) -> None: ...

class WaitExecutionStreamResponse(_message.Message):
    __slots__ = ("answers",)
    class Answer(_message.Message):
        __slots__ = ("id", "response", "refusal")
        ID_FIELD_NUMBER: _ClassVar[int]
        RESPONSE_FIELD_NUMBER: _ClassVar[int]
        REFUSAL_FIELD_NUMBER: _ClassVar[int]
        id: int
        response: WaitExecutionResponse
        refusal: _errors_pb2.Refusal
        def __init__(self, id: _Optional[int] = ..., response: _Optional[_Union[WaitExecutionResponse, _Mapping]] = ..., refusal: _Optional[_Union[_errors_pb2.Refusal, _Mapping]] = ...) -> None: ...
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    answers: _containers.RepeatedCompositeFieldContainer[WaitExecutionStreamResponse.Answer]
    def __init__(self, answers: _Optional[_Iterable[_Union[WaitExecutionStreamResponse.Answer, _Mapping]]] = ...) -> None: ...

class WatchExecutionRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class WatchExecutionResponse(_message.Message):
    __slots__ = ("execution",)
    EXECUTION_FIELD_NUMBER: _ClassVar[int]
    execution: Execution
    def __init__(self, execution: _Optional[_Union[Execution, _Mapping]] = ...) -> None: ...

class LogLine(_message.Message):
    __slots__ = ("step", "task", "attempt", "at", "level", "text")
    STEP_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    step: str
    task: int
    attempt: int
    at: _timestamp_pb2.Timestamp
    level: str
    text: str
    def __init__(self, step: _Optional[str] = ..., task: _Optional[int] = ..., attempt: _Optional[int] = ..., at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., level: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class ListLogLinesRequest(_message.Message):
    __slots__ = ("execution_id", "page_size", "page_token")
    EXECUTION_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    execution_id: str
    page_size: int
    page_token: str
    def __init__(self, execution_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListLogLinesResponse(_message.Message):
    __slots__ = ("lines", "next_page_token")
    LINES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    lines: _containers.RepeatedCompositeFieldContainer[LogLine]
    next_page_token: str
    def __init__(self, lines: _Optional[_Iterable[_Union[LogLine, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ApplyActionRequest(_message.Message):
    __slots__ = ("id", "action", "actor", "request_id")
    ID_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    action: _actions_pb2.Action
    actor: str
    request_id: str
    def __init__(self, id: _Optional[str] = ..., action: _Optional[_Union[_actions_pb2.Action, _Mapping]] = ..., actor: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class ApplyActionResponse(_message.Message):
    __slots__ = ("execution",)
    EXECUTION_FIELD_NUMBER: _ClassVar[int]
    execution: Execution
    def __init__(self, execution: _Optional[_Union[Execution, _Mapping]] = ...) -> None: ...

class DeleteExecutionRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class DeleteExecutionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
