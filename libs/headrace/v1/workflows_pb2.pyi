import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class OnTimeout(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ON_TIMEOUT_UNSPECIFIED: _ClassVar[OnTimeout]
    ON_TIMEOUT_RETRY: _ClassVar[OnTimeout]
    ON_TIMEOUT_FAIL_EXECUTION: _ClassVar[OnTimeout]
    ON_TIMEOUT_ALERT: _ClassVar[OnTimeout]

class Backoff(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BACKOFF_UNSPECIFIED: _ClassVar[Backoff]
    BACKOFF_FIXED: _ClassVar[Backoff]
    BACKOFF_LINEAR: _ClassVar[Backoff]
    BACKOFF_EXPONENTIAL: _ClassVar[Backoff]
ON_TIMEOUT_UNSPECIFIED: OnTimeout
ON_TIMEOUT_RETRY: OnTimeout
ON_TIMEOUT_FAIL_EXECUTION: OnTimeout
ON_TIMEOUT_ALERT: OnTimeout
BACKOFF_UNSPECIFIED: Backoff
BACKOFF_FIXED: Backoff
BACKOFF_LINEAR: Backoff
BACKOFF_EXPONENTIAL: Backoff

class Workflow(_message.Message):
    __slots__ = ("nodes", "timeout", "concurrency", "rate", "undos", "on_failure", "pool", "annotation")
    NODES_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    RATE_FIELD_NUMBER: _ClassVar[int]
    UNDOS_FIELD_NUMBER: _ClassVar[int]
    ON_FAILURE_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    ANNOTATION_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    timeout: _duration_pb2.Duration
    concurrency: Concurrency
    rate: Rate
    undos: _containers.RepeatedCompositeFieldContainer[Undo]
    on_failure: Step
    pool: str
    annotation: bytes
    def __init__(self, nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., concurrency: _Optional[_Union[Concurrency, _Mapping]] = ..., rate: _Optional[_Union[Rate, _Mapping]] = ..., undos: _Optional[_Iterable[_Union[Undo, _Mapping]]] = ..., on_failure: _Optional[_Union[Step, _Mapping]] = ..., pool: _Optional[str] = ..., annotation: _Optional[bytes] = ...) -> None: ...

class Undo(_message.Message):
    __slots__ = ("of", "step")
    OF_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    of: str
    step: Step
    def __init__(self, of: _Optional[str] = ..., step: _Optional[_Union[Step, _Mapping]] = ...) -> None: ...

class Concurrency(_message.Message):
    __slots__ = ("limit", "key")
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    limit: int
    key: str
    def __init__(self, limit: _Optional[int] = ..., key: _Optional[str] = ...) -> None: ...

class Rate(_message.Message):
    __slots__ = ("limit", "per", "key")
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PER_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    limit: int
    per: _duration_pb2.Duration
    key: str
    def __init__(self, limit: _Optional[int] = ..., per: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., key: _Optional[str] = ...) -> None: ...

class Node(_message.Message):
    __slots__ = ("step", "sequence", "parallel", "switch", "for_each", "repeat")
    STEP_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    PARALLEL_FIELD_NUMBER: _ClassVar[int]
    SWITCH_FIELD_NUMBER: _ClassVar[int]
    FOR_EACH_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    step: Step
    sequence: Block
    parallel: Block
    switch: Switch
    for_each: ForEach
    repeat: Repeat
    def __init__(self, step: _Optional[_Union[Step, _Mapping]] = ..., sequence: _Optional[_Union[Block, _Mapping]] = ..., parallel: _Optional[_Union[Block, _Mapping]] = ..., switch: _Optional[_Union[Switch, _Mapping]] = ..., for_each: _Optional[_Union[ForEach, _Mapping]] = ..., repeat: _Optional[_Union[Repeat, _Mapping]] = ...) -> None: ...

class Block(_message.Message):
    __slots__ = ("nodes",)
    NODES_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    def __init__(self, nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ...) -> None: ...

class Switch(_message.Message):
    __slots__ = ("step", "cases")
    STEP_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    step: str
    cases: _containers.RepeatedCompositeFieldContainer[Case]
    def __init__(self, step: _Optional[str] = ..., cases: _Optional[_Iterable[_Union[Case, _Mapping]]] = ...) -> None: ...

class Case(_message.Message):
    __slots__ = ("values", "nodes")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[bytes]
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    def __init__(self, values: _Optional[_Iterable[bytes]] = ..., nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ...) -> None: ...

class ForEach(_message.Message):
    __slots__ = ("step", "nodes", "concurrency", "max_failures")
    STEP_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    MAX_FAILURES_FIELD_NUMBER: _ClassVar[int]
    step: str
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    concurrency: int
    max_failures: int
    def __init__(self, step: _Optional[str] = ..., nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., concurrency: _Optional[int] = ..., max_failures: _Optional[int] = ...) -> None: ...

class Repeat(_message.Message):
    __slots__ = ("until", "nodes", "max_iterations")
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    MAX_ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    until: str
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    max_iterations: int
    def __init__(self, until: _Optional[str] = ..., nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., max_iterations: _Optional[int] = ...) -> None: ...

class Child(_message.Message):
    __slots__ = ("deployment", "input")
    DEPLOYMENT_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    deployment: str
    input: str
    def __init__(self, deployment: _Optional[str] = ..., input: _Optional[str] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("name", "retry", "heartbeat_timeout", "optional", "timeout", "queue_timeout", "total_timeout", "on_timeout", "max_reruns", "concurrency", "rate", "child", "external")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    OPTIONAL_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    QUEUE_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    TOTAL_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    ON_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    MAX_RERUNS_FIELD_NUMBER: _ClassVar[int]
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    RATE_FIELD_NUMBER: _ClassVar[int]
    CHILD_FIELD_NUMBER: _ClassVar[int]
    EXTERNAL_FIELD_NUMBER: _ClassVar[int]
    name: str
    retry: RetryPolicy
    heartbeat_timeout: _duration_pb2.Duration
    optional: bool
    timeout: _duration_pb2.Duration
    queue_timeout: _duration_pb2.Duration
    total_timeout: _duration_pb2.Duration
    on_timeout: OnTimeout
    max_reruns: int
    concurrency: Concurrency
    rate: Rate
    child: Child
    external: bool
    def __init__(self, name: _Optional[str] = ..., retry: _Optional[_Union[RetryPolicy, _Mapping]] = ..., heartbeat_timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., optional: _Optional[bool] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., queue_timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., total_timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., on_timeout: _Optional[_Union[OnTimeout, str]] = ..., max_reruns: _Optional[int] = ..., concurrency: _Optional[_Union[Concurrency, _Mapping]] = ..., rate: _Optional[_Union[Rate, _Mapping]] = ..., child: _Optional[_Union[Child, _Mapping]] = ..., external: _Optional[bool] = ...) -> None: ...

class RetryPolicy(_message.Message):
    __slots__ = ("attempts", "delay", "backoff", "max_delay", "jitter", "jitter_time")
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    BACKOFF_FIELD_NUMBER: _ClassVar[int]
    MAX_DELAY_FIELD_NUMBER: _ClassVar[int]
    JITTER_FIELD_NUMBER: _ClassVar[int]
    JITTER_TIME_FIELD_NUMBER: _ClassVar[int]
    attempts: int
    delay: _duration_pb2.Duration
    backoff: Backoff
    max_delay: _duration_pb2.Duration
    jitter: float
    jitter_time: _duration_pb2.Duration
    def __init__(self, attempts: _Optional[int] = ..., delay: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., backoff: _Optional[_Union[Backoff, str]] = ..., max_delay: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., jitter: _Optional[float] = ..., jitter_time: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...
