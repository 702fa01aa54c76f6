"""What a worker says, as orders for the engine. Nothing in it is trusted."""

from headrace import values
from headrace.errors import InvalidArgument
from headrace.names import is_id
from headrace.v1 import errors_pb2, workers_pb2
from headrace_lifecycle import Command
from headrace_lifecycle.claims import HandBack, Heartbeat
from headrace_lifecycle.reports import Complete, Fail
from headrace_lifecycle.state import Failure
from headrace_scheduler.orders import Order
from headrace_scheduler.streams import WorkerStream, execution_of


def order_of_heartbeat(stream: WorkerStream, token: str) -> Order:
    return Order(_execution_of(token), Heartbeat(token), stream)


def order_of_report(stream: WorkerStream, report: workers_pb2.Report, output_limit: int) -> Order:
    token, size = report.token, 0
    command: Command
    match report.WhichOneof("result"):
        case "output":
            output = report.output
            command, size = _completion(token, output, output_limit), len(output)
        case "error":
            command, size = Fail(token, _failure(report.error)), report.ByteSize()
        case "terminal_error":
            command, size = Fail(token, _failure(report.terminal_error), terminal=True), report.ByteSize()
        case "handed_back":
            command = HandBack(token)
        case _:
            raise InvalidArgument(f"the report for token {token!r:.200} has no result")
    return Order(_execution_of(token), command, stream, token, report.keeps_inputs, size)


def _completion(token: str, output: bytes, limit: int) -> Command:
    try:
        values.check_output_size(output, limit)
        values.decode(output, "the step's output")
    except InvalidArgument as error:
        return Fail(token, Failure(type(error).__name__, str(error)), terminal=True)
    return Complete(token, output)


def _failure(error: errors_pb2.Failure) -> Failure:
    return Failure(*values.clipped_failure(error.type, error.message, error.traceback))


def _execution_of(token: str) -> str:
    execution_id = execution_of(token)
    if not is_id(execution_id):
        raise InvalidArgument(f"{token!r:.200} is not the token of a task")
    return execution_id
