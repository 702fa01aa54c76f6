"""The client runs in a thread, and the test plays the services on grpcio-testing's channel."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import grpc_testing
import pytest
from grpc import StatusCode

import headrace
from headrace import SyncClient, wire
from headrace.v1 import executions_pb2 as executions
from headrace.v1 import intake_pb2 as intake
from headrace.v1 import statuses_pb2 as statuses

SERVICES = [*intake.DESCRIPTOR.services_by_name.values(), *executions.DESCRIPTOR.services_by_name.values()]
METHODS = {method.name: method for service in SERVICES for method in service.methods}
RECEIPT = intake.DeliverResponse(event_id="event", execution_ids=["execution"])


class Stream:
    def __init__(self, channel, method, response):
        _, self.rpc = channel.take_stream_stream(METHODS[method])
        self._response = response

    def take(self, count=1):
        calls = []
        while len(calls) < count:
            calls += self.rpc.take_request().calls
        return calls

    def answer(self, call, **result):
        self.rpc.send_response(self._response(answers=[{"id": call.id, **result}]))


class Services:
    def __init__(self):
        self.channel = grpc_testing.channel(SERVICES, grpc_testing.strict_real_time())
        self.timeouts = []
        unary_unary = self.channel.unary_unary

        # The channel drops timeouts, so they are noted on the way in.
        def noting(*arguments):
            def call(request, timeout, metadata):
                self.timeouts.append(timeout)
                return unary_unary(*arguments)(request, timeout, metadata)

            return call

        self.channel.unary_unary = noting

    def unary(self, method):
        return self.channel.take_unary_unary(METHODS[method])[1:]

    def fail_count(self, code, details="it went wrong", metadata=()):
        self.unary("CountExecutions")[1].terminate(None, metadata, code, details)

    def deliveries(self):
        return Stream(self.channel, "DeliverStream", intake.DeliverStreamResponse)

    def waits(self):
        return Stream(self.channel, "WaitExecutionStream", executions.WaitExecutionStreamResponse)


@pytest.fixture
def services():
    return Services()


@pytest.fixture
def options():
    return {}


@pytest.fixture
def client(services, options):
    with SyncClient("somewhere:1", channel=services.channel, **options) as client:
        yield client


@pytest.fixture
def start():
    threads = ThreadPoolExecutor(8)
    yield threads.submit
    threads.shutdown(wait=False)


REFUSALS = [
    ("NOT_FOUND", headrace.NotFound),
    ("INVALID_STATE", headrace.InvalidState),
    ("INVALID_ARGUMENT", headrace.InvalidArgument),
    ("LIMIT_EXCEEDED", headrace.LimitExceeded),
    ("INTERNAL", headrace.HeadraceError),
]


@pytest.mark.parametrize("kind", [kind for _, kind in REFUSALS])
def test_a_unary_refusal_is_raised_as_its_own_error_without_a_retry(services, client, start, kind):
    counting = start(client.executions.count)
    status = wire.status_of(kind("the cause"))

    services.fail_count(status.code, status.details, status.trailing_metadata)

    assert (type(counting.exception()), str(counting.exception())) == (kind, "the cause")
    assert len(services.timeouts) == 1


@pytest.mark.parametrize(
    ("code", "kind", "message"),
    [
        (StatusCode.DEADLINE_EXCEEDED, headrace.DeadlineExceeded, "scheduler at somewhere:1 did not answer"),
        (
            StatusCode.UNIMPLEMENTED,
            headrace.InvalidState,
            "not the scheduler; set HEADRACE_SCHEDULER_ADDRESS",
        ),
        (StatusCode.RESOURCE_EXHAUSTED, headrace.LimitExceeded, "too large"),
        (StatusCode.NOT_FOUND, headrace.NotFound, "it went wrong"),
        (StatusCode.INVALID_ARGUMENT, headrace.InvalidArgument, "it went wrong"),
        (StatusCode.PERMISSION_DENIED, headrace.PermissionDenied, "it went wrong"),
        (StatusCode.DATA_LOSS, headrace.HeadraceError, "answered DATA_LOSS: it went wrong"),
    ],
)
def test_a_bare_status_becomes_a_headrace_error(services, client, start, code, kind, message):
    counting = start(client.executions.count)

    services.fail_count(code)

    assert type(counting.exception()) is kind
    assert message in str(counting.exception())


def test_a_status_that_a_proxy_reworded_is_still_a_headrace_error(services, client, start):
    counting = start(client.executions.count)
    status = wire.status_of(headrace.NotFound("the cause"))

    services.fail_count(status.code, "upstream: the cause", status.trailing_metadata)

    assert type(counting.exception()) is headrace.NotFound


@pytest.mark.parametrize("options", [{"timeout": "7s"}])
def test_a_unary_call_is_tried_again_with_its_deadline_until_it_is_answered(services, client, start):
    counting = start(client.executions.count)
    overloaded = wire.status_of(headrace.Overloaded("full"))

    services.fail_count(StatusCode.UNAVAILABLE)
    services.fail_count(overloaded.code, overloaded.details, overloaded.trailing_metadata)
    _, rpc = services.unary("CountExecutions")
    rpc.terminate(executions.CountExecutionsResponse(count=3), (), StatusCode.OK, "")

    assert counting.result() == 3
    assert services.timeouts == [7, 7, 7]


@pytest.mark.parametrize("options", [{"retry_for": "0s"}])
def test_once_retries_run_out_the_error_says_where_and_what_to_do(services, client, start):
    counting = start(client.executions.count)

    services.fail_count(StatusCode.UNAVAILABLE)

    with pytest.raises(headrace.Unavailable, match="cannot reach the scheduler at somewhere:1; start it"):
        counting.result()


@pytest.mark.parametrize(("reason", "kind"), [*REFUSALS, ("NOT_YET_INVENTED", headrace.HeadraceError)])
def test_a_refusal_on_a_stream_fails_only_its_own_call(services, client, start, reason, kind):
    bad, good = start(client.deliver, "bad", {}), start(client.deliver, "good", {})
    stream = services.deliveries()
    calls = {call.request.source: call for call in stream.take(2)}

    stream.answer(calls["bad"], refusal={"reason": reason, "message": "the cause"})
    stream.answer(calls["good"], response=RECEIPT)

    assert (type(bad.exception()), str(bad.exception())) == (kind, "the cause")
    assert good.result() == headrace.Receipt("event", ["execution"], duplicate=False)


def test_answers_in_any_order_reach_their_own_callers(services, client, start):
    delivering = {key: start(client.deliver, "orders", {}, key=key) for key in "abcde"}
    stream = services.deliveries()

    for call in reversed(stream.take(5)):
        stream.answer(call, response={"event_id": call.request.key})

    assert [future.result().event_id for future in delivering.values()] == list("abcde")


@pytest.mark.parametrize("code", [StatusCode.UNAVAILABLE, StatusCode.CANCELLED, StatusCode.OK])
def test_a_resend_on_a_new_stream_keeps_its_made_up_key(services, client, start, code):
    delivering = start(client.deliver, "orders", {"id": 7})
    broken = services.deliveries()
    [first] = broken.take()

    broken.rpc.terminate((), code, "")
    stream = services.deliveries()
    [second] = stream.take()
    stream.answer(second, response={"event_id": "event", "duplicate": True})

    assert first.request.key
    assert second.request == first.request
    assert delivering.result().duplicate is False


def test_an_overloaded_delivery_is_sent_again_but_the_next_has_a_new_key(services, client, start):
    delivering = start(lambda: [client.deliver("orders", {}) for _ in range(2)])
    stream = services.deliveries()
    keys = []

    for result in ({"refusal": {"reason": "OVERLOADED"}}, {"response": RECEIPT}, {"response": RECEIPT}):
        [call] = stream.take()
        keys.append(call.request.key)
        stream.answer(call, **result)

    assert len(delivering.result()) == 2
    assert keys[0] == keys[1] != keys[2]


def test_a_large_delivery_goes_alone_and_its_resend_keeps_its_key(services, client, start):
    delivering = start(client.deliver, "orders", bytes(2 << 20))

    first, rpc = services.unary("Deliver")
    rpc.terminate(None, (), StatusCode.UNAVAILABLE, "")
    second, rpc = services.unary("Deliver")
    rpc.terminate(RECEIPT, (), StatusCode.OK, "")

    assert delivering.result().event_id == "event"
    assert first.key == second.key != ""


@pytest.mark.parametrize("options", [{"timeout": "20ms"}])
def test_a_call_that_a_stream_never_answers_times_out(client):
    with pytest.raises(headrace.DeadlineExceeded, match="intake at somewhere:1 did not answer in time"):
        client.deliver("orders", {})


def test_a_wait_that_runs_out_says_that_the_execution_carries_on(client):
    with pytest.raises(TimeoutError, match="execution abc ran out; it carries on"):
        client.executions.wait("abc", timeout="20ms")


def test_run_keeps_waiting_through_interim_answers_and_a_restart(services, client, start):
    running = start(client.run, "orders", {})
    deliveries = services.deliveries()
    deliveries.answer(*deliveries.take(), response=RECEIPT)

    waits = services.waits()
    waits.answer(*waits.take(), response={"status": statuses.EXECUTION_STATUS_RUNNING})
    waits.take()
    waits.rpc.terminate((), StatusCode.UNAVAILABLE, "")
    waits = services.waits()
    [call] = waits.take()
    waits.answer(call, response={"status": statuses.EXECUTION_STATUS_SUCCEEDED, "output": b"[1]"})

    assert (call.request.id, running.result()) == ("execution", [1])


def test_closing_ends_calls_in_flight_and_refuses_new_ones(services, client, start):
    delivering = start(client.deliver, "orders", {})
    services.deliveries().take()

    client.close()

    with pytest.raises(headrace.InvalidState, match="closed"):
        delivering.result()
    with pytest.raises(headrace.InvalidState, match="closed"):
        client.executions.count()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda client: client.deliver("orders", {}, key=""), "key is ''"),
        (lambda client: client.deliver("orders", {}, key=7), "key is 7"),
        (lambda client: client.deliver("orders", {}, key="\ud800"), "valid Unicode text"),
        (lambda client: client.deliver("orders", {}, headers={"a": "\ud800"}), "valid Unicode text"),
        (lambda client: client.deliver("orders", {}, headers={"a": 1}), "valid Unicode text"),
        (lambda client: client.deliver("orders", object()), "data cannot be encoded"),
        (lambda client: client.run("orders", {}, timeout=30), "not a duration"),
        (lambda client: client.executions.wait("abc", "DONE"), "not a status; use one of WAITING"),
        (lambda client: client.executions.count(state="FAILED"), "'state' is not a filter"),
        (lambda client: client.executions.count(since=datetime(2027, 1, 1)), "with a time zone"),
    ],
)
@pytest.mark.parametrize("options", [{"timeout": "1s"}])
def test_a_bad_argument_is_refused_before_anything_is_sent(client, call, message):
    with pytest.raises(headrace.InvalidArgument, match=message):
        call(client)
