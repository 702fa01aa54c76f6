"""What a worker says, as orders for the scheduler. Nothing in it is trusted."""

from collections.abc import Sized
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from headrace import values
from headrace.context import LOG_LINE_LENGTH, PAUSE_EXPIRY
from headrace.durations import microseconds
from headrace.errors import InvalidArgument, LimitExceeded
from headrace.keys import key_of
from headrace.names import check_name, is_id
from headrace.v1 import errors_pb2
from headrace.v1 import workers_pb2 as pb
from headrace.values import recordable
from headrace_lifecycle import Command
from headrace_lifecycle.claims import HandBack, Heartbeat
from headrace_lifecycle.delegations import Delegate
from headrace_lifecycle.logs import Log
from headrace_lifecycle.pauses import Suspend
from headrace_lifecycle.reports import CancelByStep, Complete, Exit, Fail, Rerun
from headrace_lifecycle.state import Failure
from headrace_runtime import rpc
from headrace_scheduler.definitions import delegation_of, length_of
from headrace_scheduler.orders import Order
from headrace_scheduler.streams import WorkerStream, execution_of

_LEVELS = ("DEBUG", "WARNING", "ERROR")
# A token is sent back, and on to other replicas.
_LONGEST_TOKEN = 100
# A message is taken in whole before any other work goes on.
_MOST_ENTRIES = 100_000
_LARGEST_HELLO = 8 << 20


async def read(context: rpc.Context, first: bool = False) -> Any:
    """A worker's next message, or EOF. Raises if its stream must end."""
    try:
        message = await context.read()
    except DecodeError:
        raise InvalidArgument("the worker's message is not a WorkRequest; check its stubs") from None
    if first and (message is grpc.aio.EOF or not message.HasField("hello")):
        raise InvalidArgument("a worker's first message must have a hello")
    if message is grpc.aio.EOF:
        return message
    if first:
        if (size := message.hello.ByteSize()) > _LARGEST_HELLO:
            raise LimitExceeded.of(
                "the hello", size, _LARGEST_HELLO, "spread the workflows over more workers"
            )
        _check_length(message.hello.held, "held tokens")
        for token in message.hello.held:
            _execution_of(token)
    elif message.HasField("hello"):
        raise InvalidArgument(
            "only a worker's first message may have a hello; connect again to change offers"
        )
    for what in ("heartbeats", "reports", "logs"):
        _check_length(getattr(message, what), what)
    return message


def _check_length(entries: Sized, what: str) -> None:
    if len(entries) > _MOST_ENTRIES:
        raise LimitExceeded(
            f"the worker's message has {len(entries):,} {what}, and the limit is {_MOST_ENTRIES:,}; send fewer"
        )


def orders_of(
    stream: WorkerStream, message: pb.WorkRequest | pb.ReportTasksRequest, output_limit: int
) -> list[Order]:
    """For its logs, its heartbeats and its reports, in that order."""
    orders = []
    for entry in message.logs:
        orders.append(_order_of_log(stream, entry))
    for token in message.heartbeats:
        orders.append(Order(_execution_of(token), Heartbeat(token), stream))
    for report in message.reports:
        orders.append(_order_of_report(stream, report, output_limit))
    return orders


def _order_of_log(stream: WorkerStream, entry: pb.LogEntry) -> Order:
    level = entry.level if entry.level in _LEVELS else "INFO"
    text = values.clipped(entry.text, LOG_LINE_LENGTH)
    return Order(
        _execution_of(entry.token), Log(entry.token, entry.number, level, text), stream, size=len(text)
    )


def _order_of_report(stream: WorkerStream, report: pb.Report, output_limit: int) -> Order:
    token = report.token
    try:
        command = _command(token, report, output_limit)
    except InvalidArgument as error:
        # Another attempt would repeat the step's effects and end the same way.
        command = Fail(token, Failure(type(error).__name__, str(error)), terminal=True)
    size = len(command.output) if type(command) is Complete else report.ByteSize()
    # A token that this replica gave out needs no checking.
    id = record.id if (record := stream.held.get(token)) else _execution_of(token)
    return Order(id, command, stream, token, report.keeps_inputs, size, report.ran_microseconds)


def _command(token: str, report: pb.Report, limit: int) -> Command:
    match result := report.WhichOneof("result"):
        case "output":
            delay = length_of(report.delay, "the delay") if report.HasField("delay") else 0
            return Complete(token, _json(report.output, limit, "the step's output"), delay)
        case "error" | "terminal_error":
            output = (
                _json(report.error_output, limit, "its output") if report.HasField("error_output") else None
            )
            return Fail(token, _failure(getattr(report, result)), result == "terminal_error", output)
        case "delegate":
            to = report.delegate
            input = _json(to.input or b"null", limit, "the delegated task's input")
            body = _json(to.body, limit, "the child's body") if to.HasField("body") else None
            return Delegate(token, delegation_of(to), input, length_of(to.delay, "the delay"), body)
        case "rerun":
            rerun = report.rerun
            state = _json(rerun.state, limit, "the step's state") if rerun.HasField("state") else None
            return Rerun(token, length_of(rerun.delay, "the time until the rerun"), state)
        case "pause":
            pause = report.pause
            given = length_of(pause.expires_in, "expires_in") if pause.HasField("expires_in") else None
            source = check_name(pause.source, "source") if pause.source or pause.key else None
            if source and not pause.key:
                raise InvalidArgument(f"the wait for source {source} has no key; give one")
            expires_in = microseconds(PAUSE_EXPIRY) if given is None else given
            return Suspend(token, expires_in, pause.resume_on_expiry, source, key_of(pause.key))
        case "exit":
            return Exit(token, _json(report.exit, limit, "the step's output"))
        case "cancel":
            return CancelByStep(token, recordable(report.cancel))
        case "handed_back":
            return HandBack(token)
    raise InvalidArgument(
        "the worker's report has no result that this scheduler knows; check the worker's code"
    )


def _json(data: bytes, limit: int, what: str) -> bytes:
    values.check_size(len(data), limit, what)
    values.decode_strictly(data, what)
    return data


def _failure(error: errors_pb2.Failure) -> Failure:
    return Failure(*values.clipped_failure(error.type, error.message, error.traceback))


def _execution_of(token: str) -> str:
    execution_id = execution_of(token)
    if not is_id(execution_id) or len(token) > _LONGEST_TOKEN or not token.isprintable():
        raise InvalidArgument(f"{token!r:.200} is not the token of a task")
    return execution_id
