from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from typing import ClassVar as _ClassVar

DESCRIPTOR: _descriptor.FileDescriptor

class ExecutionStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EXECUTION_STATUS_UNSPECIFIED: _ClassVar[ExecutionStatus]
    EXECUTION_STATUS_WAITING: _ClassVar[ExecutionStatus]
    EXECUTION_STATUS_SCHEDULED: _ClassVar[ExecutionStatus]
    EXECUTION_STATUS_HELD: _ClassVar[ExecutionStatus]
    EXECUTION_STATUS_DRAFT: _ClassVar[ExecutionStatus]
    EXECUTION_STATUS_RUNNING: _ClassVar[ExecutionStatus]
    EXECUTION_STATUS_DELAYED: _ClassVar[ExecutionStatus]
    EXECUTION_STATUS_WAITING_RERUN: _ClassVar[ExecutionStatus]
    EXECUTION_STATUS_PAUSED: _ClassVar[ExecutionStatus]
    EXECUTION_STATUS_SUCCEEDED: _ClassVar[ExecutionStatus]
    EXECUTION_STATUS_FAILED: _ClassVar[ExecutionStatus]
    EXECUTION_STATUS_CANCELLED: _ClassVar[ExecutionStatus]
    EXECUTION_STATUS_STALLED: _ClassVar[ExecutionStatus]

class Reason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REASON_UNSPECIFIED: _ClassVar[Reason]
    REASON_FINISHED: _ClassVar[Reason]
    REASON_EXITED: _ClassVar[Reason]
    REASON_STEP_FAILED: _ClassVar[Reason]
    REASON_STEP_TIMED_OUT: _ClassVar[Reason]
    REASON_TIMED_OUT: _ClassVar[Reason]
    REASON_FORCED: _ClassVar[Reason]
    REASON_LOST: _ClassVar[Reason]
    REASON_CANCELLED_BY_STEP: _ClassVar[Reason]
    REASON_CANCELLED_BY_HOOK: _ClassVar[Reason]
    REASON_CANCELLED_BY_OPERATOR: _ClassVar[Reason]
    REASON_CANCELLED_BY_EVENT: _ClassVar[Reason]
    REASON_CANCELLED_BY_PARENT: _ClassVar[Reason]
    REASON_PAUSE_EXPIRED: _ClassVar[Reason]
    REASON_DISCARDED: _ClassVar[Reason]

class WorkflowStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    WORKFLOW_STATUS_UNSPECIFIED: _ClassVar[WorkflowStatus]
    WORKFLOW_STATUS_RUNNING: _ClassVar[WorkflowStatus]
    WORKFLOW_STATUS_PAUSED: _ClassVar[WorkflowStatus]
    WORKFLOW_STATUS_COMPLETED: _ClassVar[WorkflowStatus]
    WORKFLOW_STATUS_FAILED: _ClassVar[WorkflowStatus]
    WORKFLOW_STATUS_TIMED_OUT: _ClassVar[WorkflowStatus]
    WORKFLOW_STATUS_TERMINATED: _ClassVar[WorkflowStatus]

class StepStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STEP_STATUS_UNSPECIFIED: _ClassVar[StepStatus]
    STEP_STATUS_RUNNING: _ClassVar[StepStatus]
    STEP_STATUS_WAITING_RERUN: _ClassVar[StepStatus]
    STEP_STATUS_SUCCEEDED: _ClassVar[StepStatus]
    STEP_STATUS_FAILED: _ClassVar[StepStatus]

class TaskStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TASK_STATUS_UNSPECIFIED: _ClassVar[TaskStatus]
    TASK_STATUS_SCHEDULED: _ClassVar[TaskStatus]
    TASK_STATUS_IN_PROGRESS: _ClassVar[TaskStatus]
    TASK_STATUS_COMPLETED: _ClassVar[TaskStatus]
    TASK_STATUS_COMPLETED_WITH_ERRORS: _ClassVar[TaskStatus]
    TASK_STATUS_FAILED: _ClassVar[TaskStatus]
    TASK_STATUS_FAILED_WITH_TERMINAL_ERROR: _ClassVar[TaskStatus]
    TASK_STATUS_TIMED_OUT: _ClassVar[TaskStatus]
    TASK_STATUS_CANCELED: _ClassVar[TaskStatus]
    TASK_STATUS_SKIPPED: _ClassVar[TaskStatus]
EXECUTION_STATUS_UNSPECIFIED: ExecutionStatus
EXECUTION_STATUS_WAITING: ExecutionStatus
EXECUTION_STATUS_SCHEDULED: ExecutionStatus
EXECUTION_STATUS_HELD: ExecutionStatus
EXECUTION_STATUS_DRAFT: ExecutionStatus
EXECUTION_STATUS_RUNNING: ExecutionStatus
EXECUTION_STATUS_DELAYED: ExecutionStatus
EXECUTION_STATUS_WAITING_RERUN: ExecutionStatus
EXECUTION_STATUS_PAUSED: ExecutionStatus
EXECUTION_STATUS_SUCCEEDED: ExecutionStatus
EXECUTION_STATUS_FAILED: ExecutionStatus
EXECUTION_STATUS_CANCELLED: ExecutionStatus
EXECUTION_STATUS_STALLED: ExecutionStatus
REASON_UNSPECIFIED: Reason
REASON_FINISHED: Reason
REASON_EXITED: Reason
REASON_STEP_FAILED: Reason
REASON_STEP_TIMED_OUT: Reason
REASON_TIMED_OUT: Reason
REASON_FORCED: Reason
REASON_LOST: Reason
REASON_CANCELLED_BY_STEP: Reason
REASON_CANCELLED_BY_HOOK: Reason
REASON_CANCELLED_BY_OPERATOR: Reason
REASON_CANCELLED_BY_EVENT: Reason
REASON_CANCELLED_BY_PARENT: Reason
REASON_PAUSE_EXPIRED: Reason
REASON_DISCARDED: Reason
WORKFLOW_STATUS_UNSPECIFIED: WorkflowStatus
WORKFLOW_STATUS_RUNNING: WorkflowStatus
WORKFLOW_STATUS_PAUSED: WorkflowStatus
WORKFLOW_STATUS_COMPLETED: WorkflowStatus
WORKFLOW_STATUS_FAILED: WorkflowStatus
WORKFLOW_STATUS_TIMED_OUT: WorkflowStatus
WORKFLOW_STATUS_TERMINATED: WorkflowStatus
STEP_STATUS_UNSPECIFIED: StepStatus
STEP_STATUS_RUNNING: StepStatus
STEP_STATUS_WAITING_RERUN: StepStatus
STEP_STATUS_SUCCEEDED: StepStatus
STEP_STATUS_FAILED: StepStatus
TASK_STATUS_UNSPECIFIED: TaskStatus
TASK_STATUS_SCHEDULED: TaskStatus
TASK_STATUS_IN_PROGRESS: TaskStatus
TASK_STATUS_COMPLETED: TaskStatus
TASK_STATUS_COMPLETED_WITH_ERRORS: TaskStatus
TASK_STATUS_FAILED: TaskStatus
TASK_STATUS_FAILED_WITH_TERMINAL_ERROR: TaskStatus
TASK_STATUS_TIMED_OUT: TaskStatus
TASK_STATUS_CANCELED: TaskStatus
TASK_STATUS_SKIPPED: TaskStatus
