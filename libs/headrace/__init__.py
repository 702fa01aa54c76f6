"""Headrace: durable workflows for webhooks and events."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headrace.client import Client, SyncClient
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

# Imported when a name is first asked for, cheapest first, so that a program pays only for what it uses.
_MODULES = (
    "errors",
    "statuses",
    "records",
    "limits",
    "sources",
    "context",
    "steps",
    "schedules",
    "workflow",
    "client",
)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if value := getattr(import_module(f"headrace.{module}"), name, None):
            globals()[name] = value
            return value
    raise AttributeError(f"module 'headrace' has no attribute {name!r}")
