"""Traces, logs and the shipped queries, against services that run as processes."""

import json
import re
import secrets
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import grpc
import pytest
from opentelemetry.sdk.trace import TracerProvider

from headrace.v1 import workers_pb2 as pb
from headrace.v1.intake_pb2 import DeliverRequest
from headrace.v1.intake_pb2_grpc import IntakeServiceStub
from headrace.v1.workers_pb2_grpc import WorkerServiceStub
from tests.harness.hand_worker import offer, step
from tests.harness.servers import until
from tests.monitoring import pages
from tests.monitoring.receiver import attributes

HERE = Path(__file__).parent
SENDER = "00f067aa0ba902b7"
FAMILY = ("family first", "family second", "leaf grow", "family last")


@pytest.fixture
def trace_id():
    return secrets.token_hex(16)


def header(trace_id, flags="01"):
    return {"traceparent": f"00-{trace_id}-{SENDER}-{flags}"}


def post(services, source, data, headers):
    status, _, body = services.intake.http("POST", f"/hooks/{source}", json.dumps(data), headers)
    assert status == 202, body
    return services.client.executions.wait(json.loads(body)["execution_ids"][0], timeout="30s")


def lines(process, **fields):
    """Every line must be JSON."""
    parsed = map(json.loads, process.log().splitlines())
    return [line for line in parsed if fields.items() <= line.items()]


def test_a_webhooks_trace_reaches_every_step_child_and_cleanup(services, trace_id):
    ended = post(services, "family", "fail", header(trace_id) | {"tracestate": "shop=1"})

    spans = services.receiver.trace(trace_id, *FAMILY, "family undo_first", "inner")
    inner, failed = spans.pop("inner"), spans["family last"]
    assert {(span.parent_span_id.hex(), span.trace_state) for span in spans.values()} == {(SENDER, "shop=1")}
    assert inner.parent_span_id == spans["family first"].span_id
    for name in ("first", "second"):
        assert ended.steps[name].output == [trace_id, spans[f"family {name}"].span_id.hex()]
    assert attributes(failed)["headrace.execution_id"] == ended.id
    assert attributes(failed)["error.type"] == "TerminalError"
    assert [name for name, span in spans.items() if span.status.code] == ["family last"]
    assert failed.status.message.endswith("/resume/[token]")
    assert not re.search(ended.id + "[0-9a-f]", str(failed))
    assert "shop" in services.receiver.services


def test_grpc_metadata_carries_a_trace_unless_the_delivery_has_its_own(services, trace_id):
    own = secrets.token_hex(16)
    with grpc.insecure_channel(services.intake.address) as channel:
        for headers in ({}, {"TraceParent": header(own)["traceparent"]}):
            request = DeliverRequest(source="leaf", body=b"{}", headers=headers)
            IntakeServiceStub(channel).Deliver(request, metadata=[*header(trace_id).items()])

    for id in (trace_id, own):
        assert services.receiver.trace(id, "leaf grow")["leaf grow"].parent_span_id.hex() == SENDER


def test_the_callers_span_is_carried_even_from_inside_a_step(services, trace_id):
    with TracerProvider().get_tracer("caller").start_as_current_span("call") as call:
        seen, _ = services.client.run("onward", {})
        assert services.client.run("leaf", {}, headers=header(trace_id))[0] == trace_id

    assert int(seen, 16) == call.context.trace_id
    spans = services.receiver.trace(seen, "onward pass_on", "leaf grow")
    assert int.from_bytes(spans["onward pass_on"].parent_span_id) == call.context.span_id
    assert spans["leaf grow"].parent_span_id == spans["onward pass_on"].span_id


@pytest.mark.parametrize("headers", [{}, {"traceparent": "00-nonsense"}, header("0" * 32)])
def test_with_no_usable_parent_the_trace_has_the_executions_id(services, headers):
    ended = post(services, "family", "fail", headers)

    spans = services.receiver.trace(ended.id, "family first", "family second", "family undo_first")
    assert spans["family first"].parent_span_id == b""


def test_a_trace_that_its_sender_did_not_sample_is_carried_and_not_sent(services, trace_id):
    assert post(services, "leaf", {}, header(trace_id, "00")).output[0] == trace_id

    services.receiver.trace(post(services, "leaf", {}, {}).id, "leaf grow")
    assert services.receiver.trace(trace_id) == {}


def test_lines_are_json_with_ids_and_without_tokens(services, trace_id):
    ended = post(services, "family", "fail", header(trace_id))

    [first], [second], [failed] = (
        lines(services.worker, execution_id=ended.id, step=name) for name in ("first", "second", "last")
    )
    assert first.pop("timestamp")
    assert first == {
        "event": "hello\n\x1b[31m",
        "level": "info",
        "logger": "app",
        "order": 7,
        "execution_id": ended.id,
        "deployment": "family",
        "step": "first",
        "attempt": 1,
        "trace_id": trace_id,
        "span_id": ended.steps["first"].output[1],
    }
    assert second["trace_id"] == trace_id
    assert second["event"].endswith("/resume/[token], or use [token]")
    assert failed["error"].endswith("/resume/[token]")
    [ending] = until(lambda: lines(services.scheduler, execution_id=ended.id), "the line")
    assert (ending["event"], ending["reason"], ending["step"]) == (
        "an execution failed",
        "STEP_FAILED",
        "last",
    )
    assert lines(services.intake) and lines(services.retention)


def test_with_no_exporter_a_trace_still_reaches_lines_which_can_be_text(services, trace_id, tmp_path):
    app = tmp_path / "plain.py"
    app.write_text(
        "import logging, sys\n"
        "from headrace import Workflow\n"
        "plain = Workflow('plain')\n"
        "@plain.step\n"
        "def say(ctx):\n"
        "    logging.info('too low')\n"
        "    logging.error('one\\nline \\x1b[31m')\n"
        "    return [name for name in sys.modules if name.startswith('opentelemetry.sdk')]\n"
    )
    worker = services.start("worker", app, log_format="text", log_level="warning").ready()

    ended = post(services, "plain", {}, header(trace_id))

    assert ended.output == []
    [line] = worker.log().splitlines()
    for part in (r"one\nline \x1b[31m", f"execution_id='{ended.id}'", f"trace_id='{trace_id}'"):
        assert part in line


def test_a_worker_sends_its_last_spans_as_it_stops(services, trace_id, tmp_path, monkeypatch):
    app = tmp_path / "brief.py"
    app.write_text(
        "from headrace import Workflow\nbrief = Workflow('brief')\nbrief.step(name='go')(lambda ctx: 1)"
    )
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{services.receiver.url}/v1/traces")
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")
    worker = services.start("worker", app).ready()
    post(services, "brief", {}, header(trace_id))

    assert worker.terminate() == 0
    assert services.receiver.trace(trace_id).keys() == {"brief go"}
    assert "headrace-worker" in services.receiver.services


def test_an_apps_own_provider_and_handlers_are_respected(services, trace_id, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", services.receiver.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    worker, refused = (services.start("worker", HERE / app) for app in ("own_provider.py", "app.py"))
    worker.ready()

    ended = post(services, "own", {}, header(trace_id))

    assert ended.output == [["own speak", trace_id]]
    assert f"own {ended.id} speak {trace_id} spoken\n" in worker.log()
    assert worker.terminate() == 0
    assert services.receiver.trace(trace_id) == {}
    assert refused.popen.wait(60) == 1
    assert "OTEL_EXPORTER_OTLP_PROTOCOL is 'grpc'" in refused.log()


def test_a_client_does_not_import_opentelemetry(services):
    program = (
        "import sys, headrace\n"
        f"with headrace.SyncClient(**{services.addresses}) as client: client.run('quiet', 1)\n"
        "print([name for name in sys.modules if 'opentelemetry' in name])"
    )

    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def unknown_names(query, legend, labels_of):
    """The metrics and labels in a query and its legend that nothing serves."""
    query = re.sub(r'"[^"]*"|\[[^]]*\]', "", query)
    metrics = set(re.findall(r"\b(?:headrace|process)_\w+", query))
    assert metrics, query
    yield from metrics - labels_of.keys()
    # Prometheus adds these two.
    known = {name: labels_of.get(name, set()) | {"job", "instance"} for name in metrics}
    for name, matchers in re.findall(r"(\w+)\{([^}]*)\}", query):
        yield from set(re.findall(r"\w+", matchers)) - known[name]
    grouped = " ".join(re.findall(r"\b(?:by|on|without|group_left) ?\(([^)]*)\)", query)).replace(",", " ")
    shown = re.findall(r"\{\{ ?(?:\$labels\.)?(\w+) ?\}\}", legend)
    yield from {*grouped.split(), *shown} - set().union(*known.values())


def test_every_metric_and_label_that_is_shipped_or_documented_is_served(services):
    client, named = (
        services.client,
        (services.intake, services.scheduler, services.retention, services.worker),
    )
    post(services, "family", "fail", {})
    services.intake.http("POST", "/hooks/nowhere", "{}")
    [id] = client.deliver("slow", 60).execution_ids
    until(lambda: lines(services.scheduler, execution_id=id), "the timeout")
    client.executions.cancel(id)
    lose_a_lease_and_fill_a_pool(services)

    served = [pages.Page(process.http("GET", "/metrics")[2].decode()) for process in named]
    labels_of = {sample.name: set(sample.labels) for page in served for sample in page.samples}
    queries = [(rule["expr"], str(rule["annotations"])) for rule in pages.rules()]
    queries += [(target["expr"], target["legendFormat"]) for target in pages.targets()]
    assert len(queries) > 30
    assert [(name, query) for query in queries for name in unknown_names(*query, labels_of)] == []
    wrong = 'sum by (colour) (headrace_held{step="a"}) + headrace_none', "{{ $labels.size }}"
    assert {*unknown_names(*wrong, labels_of)} == {"colour", "step", "headrace_none", "size"}
    for page in served:
        assert page("connected") >= 1
        assert "process_resident_memory_bytes" in {sample.name for sample in page.samples}

    manual = (pages.ROOT / "docs/monitoring.md").read_text()
    documented = {
        name: set(re.findall(r"`(\w+)`", labels))
        for name, labels in re.findall(r"^\| `(headrace_\w+)` \|([^|]*)\|", manual, re.M)
    }
    assert documented == {
        name.removesuffix("_bucket"): labels - {"le"}
        for name, labels in labels_of.items()
        if name.startswith("headrace_") and not name.endswith(("_sum", "_count"))
    }
    assert [rule["alert"] for rule in pages.rules() if f"`{rule['alert']}`" not in manual] == []


def lose_a_lease_and_fill_a_pool(services):
    with grpc.insecure_channel(services.scheduler.address) as channel:
        workers = WorkerServiceStub(channel)

        def take(name, **options):
            workers.PutDeployment(pb.PutDeploymentRequest(offer=offer(name, step("a", **options), pool=name)))
            services.client.deliver(name, {})
            poll = pb.PollTasksRequest(worker="silent", pools=[name], count=1, wait=timedelta(seconds=20))
            return workers.PollTasks(poll).tasks[0]

        id = take("silent", lease=1, attempts=1).execution_id
        delegate = pb.Delegate(input=b"1", options=step("").step, pool="gpu")
        workers.ReportTasks(
            pb.ReportTasksRequest(reports=[pb.Report(token=take("main").token, delegate=delegate)])
        )
    until(lambda: lines(services.scheduler, execution_id=id, event="a task lost its worker"), "the loss")
    page = pages.Page(services.scheduler.http("GET", "/metrics")[2].decode())
    assert (page("leases_lost_total", deployment="silent"), page("pool_backlog", pool="gpu")) == (1, 1)
    assert page("backlog", deployment="@") is None
