"""The calls that the clients make, and which service answers each."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from google.protobuf.message import Message

from headrace.v1 import (
    deployments_pb2,
    documents_pb2,
    events_pb2,
    executions_pb2,
    intake_pb2,
    operations_pb2,
    sources_pb2,
    workers_pb2,
)

Response = TypeVar("Response", bound=Message)


@dataclass(frozen=True, eq=False)
class Rpc(Generic[Response]):
    host: str
    service: str
    response: type[Response]
    batch: tuple[type[Any], type[Any]] | None = None
    """The request and response of its batched stream, if it has one."""

    @property
    def path(self) -> str:
        return f"/headrace.v1.{self.service}/{self.response.__name__.removesuffix('Response')}"

    def unary(self, channel: Any) -> Any:
        return channel.unary_unary(self.path, _serialize, self.response.FromString)

    def stream(self, channel: Any) -> Any:
        assert self.batch
        return channel.stream_stream(self.path + "Stream", _serialize, self.batch[1].FromString)


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()


DELIVER = Rpc(
    "intake",
    "IntakeService",
    intake_pb2.DeliverResponse,
    (intake_pb2.DeliverStreamRequest, intake_pb2.DeliverStreamResponse),
)
GET_EVENT = Rpc("intake", "EventService", events_pb2.GetEventResponse)
LIST_EVENTS = Rpc("intake", "EventService", events_pb2.ListEventsResponse)
PUT_SOURCE = Rpc("intake", "SourceService", sources_pb2.PutSourceResponse)
GET_SOURCE = Rpc("intake", "SourceService", sources_pb2.GetSourceResponse)
LIST_SOURCES = Rpc("intake", "SourceService", sources_pb2.ListSourcesResponse)
REPLAY_EVENT = Rpc("intake", "EventService", events_pb2.ReplayEventResponse)
WAIT_EXECUTION = Rpc(
    "scheduler",
    "ExecutionService",
    executions_pb2.WaitExecutionResponse,
    (executions_pb2.WaitExecutionStreamRequest, executions_pb2.WaitExecutionStreamResponse),
)
GET_EXECUTION = Rpc("scheduler", "ExecutionService", executions_pb2.GetExecutionResponse)
GET_OUTPUT = Rpc("scheduler", "ExecutionService", executions_pb2.GetOutputResponse)
LIST_EXECUTIONS = Rpc("scheduler", "ExecutionService", executions_pb2.ListExecutionsResponse)
COUNT_EXECUTIONS = Rpc("scheduler", "ExecutionService", executions_pb2.CountExecutionsResponse)
LIST_TASKS = Rpc("scheduler", "ExecutionService", executions_pb2.ListTasksResponse)
LIST_LOG_LINES = Rpc("scheduler", "ExecutionService", executions_pb2.ListLogLinesResponse)
APPLY_ACTION = Rpc("scheduler", "ExecutionService", executions_pb2.ApplyActionResponse)
DELETE_EXECUTION = Rpc("scheduler", "ExecutionService", executions_pb2.DeleteExecutionResponse)
GET_DEPLOYMENT = Rpc("scheduler", "DeploymentService", deployments_pb2.GetDeploymentResponse)
LIST_DEPLOYMENTS = Rpc("scheduler", "DeploymentService", deployments_pb2.ListDeploymentsResponse)
SWITCH_DEPLOYMENT = Rpc("scheduler", "DeploymentService", deployments_pb2.SwitchDeploymentResponse)
GET_OVERVIEW = Rpc("scheduler", "DeploymentService", deployments_pb2.GetOverviewResponse)
LIST_WORKERS = Rpc("scheduler", "DeploymentService", deployments_pb2.ListWorkersResponse)
START_OPERATION = Rpc("scheduler", "OperationService", operations_pb2.StartOperationResponse)
GET_OPERATION = Rpc("scheduler", "OperationService", operations_pb2.GetOperationResponse)
LIST_OPERATIONS = Rpc("scheduler", "OperationService", operations_pb2.ListOperationsResponse)
STOP_OPERATION = Rpc("scheduler", "OperationService", operations_pb2.StopOperationResponse)
POLL_TASKS = Rpc("scheduler", "WorkerService", workers_pb2.PollTasksResponse)
REPORT_TASKS = Rpc("scheduler", "WorkerService", workers_pb2.ReportTasksResponse)
COUNT_POOLS = Rpc("scheduler", "WorkerService", workers_pb2.CountPoolsResponse)
GET_INPUT = Rpc("scheduler", "WorkerService", workers_pb2.GetInputResponse)
PUT_DOCUMENT = Rpc("scheduler", "DocumentService", documents_pb2.PutDocumentResponse)
GET_DOCUMENT = Rpc("scheduler", "DocumentService", documents_pb2.GetDocumentResponse)
LIST_DOCUMENTS = Rpc("scheduler", "DocumentService", documents_pb2.ListDocumentsResponse)
DELETE_DOCUMENT = Rpc("scheduler", "DocumentService", documents_pb2.DeleteDocumentResponse)
