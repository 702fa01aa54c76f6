"""IntakeService."""

from typing import Any

from headrace import traces, wire
from headrace.bodies import Meter
from headrace.errors import HeadraceError, InvalidArgument
from headrace.names import new_id
from headrace.priorities import check_priority
from headrace.v1 import intake_pb2 as pb
from headrace.v1 import intake_pb2_grpc
from headrace_intake.admission import Admission, check_key, kept_headers
from headrace_intake.committer import Committer
from headrace_intake.refusals import Refusals
from headrace_intake.runs import Runs
from headrace_intake.screening import Delivery
from headrace_runtime import rpc

_LATEST_START = 7_258_118_400_000_000  # 2200-01-01


class IntakeApi(intake_pb2_grpc.IntakeServiceServicer):
    def __init__(self, committer: Committer, admission: Admission, refusals: Refusals, runs: Runs) -> None:
        self._runs = runs
        self._committer, self._admission, self._refusals = committer, admission, refusals
        self.streams = rpc.BatchedStreams(self._deliver, pb.DeliverStreamResponse)

    def _deliver(self, request: pb.DeliverRequest, reply: rpc.Reply) -> None:
        try:
            headers, overhead = kept_headers(request.headers.items() if request.headers else ())
            body = request.body
            Meter(headers, self._admission.check_body).add(body, "the body")
            delivery = Delivery(
                new_id(), request.source, check_key(request.key), headers, body, len(body) + overhead, reply
            )
            delivery.type, delivery.test = request.type, request.test
            if request.priority:
                delivery.priority = check_priority(request.priority)
            if request.HasField("at"):
                delivery.at = _start_of(request)
            self._committer.submit(delivery)
        except HeadraceError as error:
            self._refusals.count(request.source, error)
            raise

    @rpc.refusing
    async def Deliver(self, request: pb.DeliverRequest, context: rpc.Context) -> Any:
        return await rpc.answer(self._deliver, _with_trace(request, context))

    @rpc.refusing
    async def DeliverStream(self, request_iterator: Any, context: rpc.Context) -> Any:  # type: ignore[override]
        await self.streams.serve(context)

    @rpc.refusing
    async def Run(self, request: pb.RunRequest, context: rpc.Context) -> pb.RunResponse:
        return await self._runs.run(self._deliver, _with_trace(request.delivery, context), context)


def _with_trace(request: pb.DeliverRequest, context: rpc.Context) -> pb.DeliverRequest:
    """Not for a stream, whose metadata is shared by unrelated calls."""
    metadata = {name: str(value) for name, value in context.invocation_metadata() or ()}
    if trace := traces.context_in(metadata):
        request.headers.update(dict(traces.with_context(request.headers, trace) or {}))
    return request


def _start_of(request: pb.DeliverRequest) -> int:
    if request.test:
        raise InvalidArgument(
            "a test run starts at once, so it takes no start time; leave out one of the two"
        )
    at = wire.microseconds_of(request.at, "the start time")
    if at > _LATEST_START:
        raise InvalidArgument(
            f"the start time is in the year {request.at.ToDatetime().year}; give one before 2200"
        )
    return at
