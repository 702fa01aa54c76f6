"""Headrace: durable workflows for webhooks and events."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from headrace.context import Context
from headrace.errors import (
    DeadlineExceeded,
    ExecutionFailed,
    HeadraceError,
    InvalidArgument,
    InvalidState,
    LimitExceeded,
    NotFound,
    Overloaded,
    PermissionDenied,
    TerminalError,
    Unauthenticated,
    Unavailable,
)
from headrace.limits import Concurrency, Rate
from headrace.records import (
    Deployment,
    Ending,
    Event,
    Execution,
    Failure,
    LogLine,
    Node,
    Operation,
    Progress,
    Receipt,
    Refusals,
    StatusChange,
    Step,
    StoredSource,
    Task,
    Wait,
)
from headrace.schedules import Cron
from headrace.sources import Source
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
from headrace.steps import Retry
from headrace.workflow import Workflow

if TYPE_CHECKING:
    from headrace.client import Client, SyncClient

__all__ = [
    "Action",
    "Client",
    "Concurrency",
    "Context",
    "Cron",
    "DeadlineExceeded",
    "Deployment",
    "Ending",
    "Event",
    "Execution",
    "ExecutionFailed",
    "ExecutionStatus",
    "Failure",
    "HeadraceError",
    "InvalidArgument",
    "InvalidState",
    "LimitExceeded",
    "LogLine",
    "Node",
    "NotFound",
    "Operation",
    "OperationStatus",
    "Overloaded",
    "PermissionDenied",
    "Progress",
    "Rate",
    "Reason",
    "Receipt",
    "Refusals",
    "Retry",
    "Source",
    "StatusChange",
    "Step",
    "StepStatus",
    "StoredSource",
    "SyncClient",
    "Task",
    "TaskStatus",
    "TerminalError",
    "Unauthenticated",
    "Unavailable",
    "Wait",
    "WaitKind",
    "Workflow",
    "WorkflowStatus",
]


def __getattr__(name: str) -> Any:
    # The clients bring in gRPC, which is slow to import.
    if name in ("Client", "SyncClient"):
        return getattr(import_module("headrace.client"), name)
    raise AttributeError(f"module 'headrace' has no attribute {name!r}")
