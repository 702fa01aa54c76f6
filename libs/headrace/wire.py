"""How statuses, errors and events travel over gRPC. Shared by the clients and the services."""

from collections import deque
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any, Generic, TypeVar

import grpc
from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from headrace import errors
from headrace.records import Ending, Event, Failure
from headrace.statuses import (
    Action,
    ExecutionStatus,
    OperationStatus,
    Reason,
    StepStatus,
    TaskStatus,
    WaitKind,
    WorkflowStatus,
)
from headrace.v1 import actions_pb2, errors_pb2, events_pb2, executions_pb2, operations_pb2, statuses_pb2
from headrace.values import clipped, clipped_failure, encodable

DEFAULT_ADDRESS = "127.0.0.1:7440"
# A message of a stream is cut once it has this many bytes, to stay under gRPC's default cap of 4 MiB.
MESSAGE_BYTES = 1 << 20
# The longest that the scheduler holds a wait before it answers with the status so far.
WAIT_SECONDS = 20.0

_EPOCH = datetime.fromtimestamp(0, UTC)
CONNECTION_OPTIONS = [
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    # A fixed window, since probing for one costs pings. The default of 64 KiB would stall every batch.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", MESSAGE_BYTES),
]
CHANNEL_OPTIONS = [
    *CONNECTION_OPTIONS,
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
    # Otherwise http_proxy would capture even loopback connections.
    ("grpc.enable_http_proxy", 0),
]

_E = TypeVar("_E", bound=StrEnum)
_M = TypeVar("_M", bound=Message)


class Words(Generic[_E]):
    """Pairs a StrEnum with the protobuf enum of the same words."""

    def __init__(self, words: type[_E], numbers: Any, what: str) -> None:
        prefix = numbers.Name(0).removesuffix("UNSPECIFIED")
        self.number: dict[str | None, Any] = {word: numbers.Value(prefix + word) for word in words}
        self.word: dict[int, _E] = {self.number[word]: word for word in words}
        self.number[None] = 0
        self._what = what

    def numbers(self, given: str | Iterable[str] | None) -> list[Any]:
        """Read one word or several, in any letter case."""
        return [self._read(text) for text in ([given] if isinstance(given, str) else given or ())]

    def words(self, numbers: Iterable[int]) -> list[_E]:
        try:
            return [self.word[number] for number in numbers]
        except KeyError as error:
            raise errors.InvalidArgument(f"{error} is not the number of {self._what}") from None

    def _read(self, text: str) -> Any:
        word = str(text).strip().upper().replace("-", "_")
        if word not in self.number:
            # Executions are CANCELLED and tasks are CANCELED.
            word = (
                word.replace("CANCELED", "CANCELLED")
                if "CANCELED" in word
                else word.replace("CANCELLED", "CANCELED")
            )
        if word not in self.number:
            raise errors.InvalidArgument(
                f"{text!r:.200} is not {self._what}; use one of {', '.join(self.word.values())}"
            )
        return self.number[word]


STATUSES = Words(ExecutionStatus, statuses_pb2.ExecutionStatus, "a status")
REASONS = Words(Reason, statuses_pb2.Reason, "a reason")
WORKFLOW_STATUSES = Words(WorkflowStatus, statuses_pb2.WorkflowStatus, "a workflow status")
STEP_STATUSES = Words(StepStatus, statuses_pb2.StepStatus, "a step status")
TASK_STATUSES = Words(TaskStatus, statuses_pb2.TaskStatus, "a task status")
WAIT_KINDS = Words(WaitKind, executions_pb2.WaitKind, "a kind of wait")
ACTIONS = Words(Action, actions_pb2.ActionKind, "an action")
OPERATION_STATUSES = Words(OperationStatus, operations_pb2.OperationStatus, "an operation's status")

# Subclasses come before their bases.
_REFUSALS: dict[str, tuple[type[errors.HeadraceError], grpc.StatusCode]] = {
    "NOT_FOUND": (errors.NotFound, grpc.StatusCode.NOT_FOUND),
    "INVALID_STATE": (errors.InvalidState, grpc.StatusCode.FAILED_PRECONDITION),
    "LIMIT_EXCEEDED": (errors.LimitExceeded, grpc.StatusCode.INVALID_ARGUMENT),
    "INVALID_ARGUMENT": (errors.InvalidArgument, grpc.StatusCode.INVALID_ARGUMENT),
    "OVERLOADED": (errors.Overloaded, grpc.StatusCode.RESOURCE_EXHAUSTED),
    "UNAVAILABLE": (errors.Unavailable, grpc.StatusCode.UNAVAILABLE),
    "UNAUTHENTICATED": (errors.Unauthenticated, grpc.StatusCode.UNAUTHENTICATED),
    "PERMISSION_DENIED": (errors.PermissionDenied, grpc.StatusCode.PERMISSION_DENIED),
    "DEADLINE_EXCEEDED": (errors.DeadlineExceeded, grpc.StatusCode.DEADLINE_EXCEEDED),
    "INTERNAL": (errors.HeadraceError, grpc.StatusCode.INTERNAL),
}


def refusal_of(error: errors.HeadraceError) -> errors_pb2.Refusal:
    reason = next(reason for reason, (kind, _) in _REFUSALS.items() if isinstance(error, kind))
    return errors_pb2.Refusal(reason=reason, message=clipped(encodable(str(error)), 500))


def status_of(error: errors.HeadraceError) -> grpc.Status:
    refusal = refusal_of(error)
    status = status_pb2.Status(code=_REFUSALS[refusal.reason][1].value[0], message=refusal.message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(domain="headrace", reason=refusal.reason))
    return rpc_status.to_status(status)


def error_of_refusal(reason: str, message: str) -> errors.HeadraceError:
    return _REFUSALS.get(reason, _REFUSALS["INTERNAL"])[0](message)


def error_of_call(call: Any, service: str, address: str) -> errors.HeadraceError:
    """The error that a failed call to `service` ("intake" or "scheduler") stands for."""
    code, details = call.code(), call.details()
    # Not rpc_status.from_call, which raises ValueError if a proxy has reworded the message.
    if packed := dict(list(call.trailing_metadata() or ())).get("grpc-status-details-bin"):
        info = error_details_pb2.ErrorInfo()
        if any(detail.Unpack(info) for detail in status_pb2.Status.FromString(packed).details):
            return error_of_refusal(info.reason, details)
    setting = f"HEADRACE_{service.upper()}_ADDRESS"
    match code:
        case grpc.StatusCode.UNAVAILABLE | grpc.StatusCode.CANCELLED:
            return errors.Unavailable(
                f"cannot reach the {service} at {address}; start it (or `headrace dev`), "
                f"or check {setting} and HEADRACE_TLS ({details})"
            )
        case grpc.StatusCode.INTERNAL if details == "Internal error from Core":
            # grpc.aio puts this in place of the real status when a write meets the end of its stream.
            return errors.Unavailable(f"the stream to the {service} at {address} was closed")
        case grpc.StatusCode.DEADLINE_EXCEEDED:
            return errors.DeadlineExceeded(f"the {service} at {address} did not answer in time")
        case grpc.StatusCode.UNIMPLEMENTED:
            return errors.InvalidState(f"what listens at {address} is not the {service}; set {setting}")
        case grpc.StatusCode.RESOURCE_EXHAUSTED:
            return errors.LimitExceeded(f"the request is too large for the {service}; send less ({details})")
    for kind, its_code in reversed(_REFUSALS.values()):
        if code == its_code:
            return kind(details)
    return errors.HeadraceError(f"the {service} at {address} answered {code.name}: {details}")


def take_message(waiting: deque[_M]) -> list[_M]:
    """Take from the front about as much as fits in one message of a stream."""
    taken, room = [], MESSAGE_BYTES
    while waiting and room > 0:
        taken.append(item := waiting.popleft())
        room -= item.ByteSize()
    return taken


def event_of(message: events_pb2.Event) -> Event:
    return Event(
        message.id,
        message.source,
        message.key,
        dict(message.headers) if message.headers else {},
        message.body,
        _EPOCH + timedelta(0, (at := message.received_at).seconds, at.nanos // 1000),
        message.execution_ids[:],
        message.type or None,
        message.note or None,
    )


def failure_message(*parts: str) -> errors_pb2.Failure:
    """From a type, a message and a traceback, which may be any text of any length."""
    kind, message, trace = clipped_failure(*map(encodable, parts))
    return errors_pb2.Failure(type=kind, message=message, traceback=trace)


def failure_of(message: Any) -> Failure | None:
    """The `error` field of a message."""
    error = message.error
    return Failure(error.type, error.message, error.traceback) if message.HasField("error") else None


def ending_of(message: Any) -> Ending:
    return Ending(
        message.execution_id,
        STATUSES.word[message.status],
        REASONS.word[message.reason],
        message.failed_step or None,
        failure_of(message),
        message.note or None,
    )


def time_of(message: Any, field: str) -> datetime | None:
    return getattr(message, field).ToDatetime(UTC) if message.HasField(field) else None


def microseconds_of(time: Timestamp, what: str) -> int:
    try:
        return time.ToMicroseconds()
    except ValueError:
        raise errors.InvalidArgument(
            f"{what} is not a valid timestamp; give one in the years 1 to 9999"
        ) from None


def timedelta_of(duration: Duration, what: str) -> timedelta:
    try:
        return duration.ToTimedelta()
    except (ValueError, OverflowError):
        raise errors.InvalidArgument(
            f"{what} is {duration.seconds} seconds, which is no duration that Headrace takes"
        ) from None
