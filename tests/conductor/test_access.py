"""Tokens, roles, and requests that are wrong."""

import json
from http.client import HTTPConnection

import pytest
from conductor.client.http.rest import ApiException
from yarl import URL

from headrace.client import rpcs
from headrace.v1.intake_pb2 import DeliverRequest
from tests.conductor.shapes import task
from tests.conductor.stock import Stock, refused

SECRETS = {
    role: f"{role}-secret-of-some-length-0123456789" for role in ("deliver", "work", "read", "operate")
}


@pytest.fixture(scope="module")
def engine_settings():
    tokens = " ".join(f"{role}:{role}:{secret}" for role, secret in SECRETS.items())
    tokens += " native:deliver+operate:native-secret-of-some-length"
    return {"tokens": tokens, "body_limit": 100_000, "output_limit": 10_000}


@pytest.fixture(scope="module")
def as_role(shared):
    clients = {role: Stock(shared.url, role, secret) for role, secret in SECRETS.items()}
    clients["operate"].register("a")
    return clients


@pytest.fixture
def ask(shared):
    def ask(method, path, body=None, secret=SECRETS["operate"]):
        connection = HTTPConnection((url := URL(shared.url)).host, url.port)
        try:
            connection.request(method, path, body, {"X-Authorization": secret} if secret else {})
            answer = connection.getresponse()
            return answer.status, json.loads(answer.read() or "null")
        finally:
            connection.close()

    return ask


def test_each_role_does_its_own_part_and_no_other(as_role, shared):
    id = as_role["deliver"].start()
    as_role["work"].finish("a", status="IN_PROGRESS")
    assert as_role["read"].state(id) == "RUNNING S"
    inline = {"name": "own", "tasks": [task("a")]}
    needs = [
        ("deliver", lambda stock: stock.start()),
        ("deliver", lambda stock: stock.executor.execute("flow", 1)),
        ("work", lambda stock: stock.poll("a")),
        ("work", lambda stock: stock.executor.signal_async(id, "COMPLETED", {})),
        ("read", lambda stock: stock.get(id)),
        ("read", lambda stock: stock.executor.execute("flow", 1)),
        ("read", lambda stock: stock.tasks.update_task_sync(id, "a", "COMPLETED", {})),
        ("read", lambda stock: stock.workflows.search()),
        ("operate", lambda stock: stock.start(workflow_def=inline)),
        ("operate", lambda stock: stock.register("a")),
        ("operate", lambda stock: stock.workflows.terminate_workflow(id)),
    ]
    for needed, call in needs:
        for role in {"deliver", "work", "read"} - {needed}:
            with refused(403, f"the token {role} lacks"):
                call(as_role[role])
    as_role["operate"].workflows.terminate_workflow(id)
    assert shared.native.executions.get(id).history[-1].actor.startswith("operate, through Conductor")


def test_a_starts_data_brings_no_definition_unless_the_task_asks_for_one(as_role):
    stock, inline = as_role["operate"], {"name": "own", "tasks": [task("n", "NOOP")]}
    stock.register(task("n", "NOOP"), name="target")
    for request, input, state in (
        ("${workflow.input}", {"workflowDef": inline}, "FAILED FT"),
        ("${workflow.input}", {"name": "target"}, "COMPLETED C"),
        ({"workflowDef": "${workflow.input}"}, inline, "COMPLETED C"),
    ):
        stock.register(task("start", "START_WORKFLOW", {"startWorkflow": request}), name="starter")
        stock.reach(as_role["deliver"].start("starter", input=input), state)


def test_a_delivery_cannot_claim_a_parent(as_role, shared):
    stock = as_role["operate"]
    stock.register(task("orphan", inputs={"of": "${workflow.parentWorkflowId}"}), name="orphan")
    body = json.dumps({"input": {}, "parentWorkflowId": "other"}).encode()
    [id] = shared.call(rpcs.DELIVER, DeliverRequest(source="orphan.v1", body=body)).execution_ids
    assert (stock.finish("orphan").input_data, stock.get(id).parent_workflow_id) == ({"of": None}, None)


def test_nothing_is_answered_without_a_token(ask, shared):
    with pytest.raises(ApiException) as caught:
        Stock(shared.url).poll("a")
    assert caught.value.status == 401
    assert ask("GET", "/api/metadata/workflow", secret="wrong")[0] == 401
    for key, secret in (("read", SECRETS["work"]), ("read", "\ud800"), (None, None)):
        assert ask("POST", "/api/token", json.dumps({"keyId": key, "keySecret": secret}), None)[0] == 401
    assert ask("GET", "/health", secret=None) == (200, {"healthy": True})


def test_an_output_over_the_limit_fails_its_task_for_good(as_role):
    stock = as_role["operate"]
    id = stock.run("big", name="big")
    stock.finish("big", output={"text": "x" * 10_000})
    assert stock.state(id) == "FAILED FT"
    assert "limit" in stock.get(id).reason_for_incompletion


def test_awkward_text_and_large_numbers_come_back_as_they_went(as_role):
    stock, data = as_role["operate"], {"\0é": ["\0", "\\u0000", "${a}", 10**30]}
    stock.register(task("odd", inputs={"all": "${workflow.input}"}), name="odd")
    id = stock.start("odd", input=data, correlation_id="\0é", idempotency_key="\0é")
    assert stock.finish("odd", output=data, worker_id="\0").input_data == {"all": data}
    [found] = stock.workflows.get_by_correlation_ids("odd", ["\0é"], include_completed=True)["\0é"]
    assert (found.workflow_id, stock.get(id).output) == (id, data)


WRONG = [
    ("POST", "/workflow", "{", 400),
    ("POST", "/workflow", "[1]", 400),
    ("POST", "/workflow", b"\xff", 400),
    ("POST", "/workflow", "[" * 50_000, 400),
    ("POST", "/workflow", "{}", 400),
    ("POST", "/workflow", '{"name": "flow", "priority": 100}', 400),
    ("POST", "/workflow", '{"name": "flow", "input": []}', 400),
    ("POST", "/workflow", '{"name": "flow", "externalInputPayloadStoragePath": "x"}', 400),
    ("POST", "/workflow", '{"name": "\\u0000"}', 404),
    ("POST", "/workflow/flow", " " * 100_001, 413),
    ("POST", "/workflow/flow?version=-1", "{}", 400),
    ("POST", "/workflow/%ff", "{}", 404),
    ("POST", "/workflow/test", '{"name": "flow", "taskRefToMockOutput": {"a": 1}}', 400),
    ("POST", "/workflow/flow/correlated", "[1]", 400),
    ("POST", "/workflow/correlated/batch", "{}", 400),
    ("PUT", "/workflow/bulk/pause", "{}", 400),
    ("PUT", "/workflow/x/skiptask/a?skipTaskRequest=f(1)", None, 400),
    ("GET", "/workflow/%00", None, 404),
    ("GET", "/workflow/search?size=1001", None, 400),
    ("GET", "/workflow/search?sort=status", None, 400),
    ("GET", "/workflow/running/flow?startTime=x", None, 400),
    ("PUT", "/metadata/workflow", "[1]", 400),
    ("POST", "/metadata/workflow/validate", '{"name": "x", "tasks": []}', 400),
    ("POST", "/metadata/taskdefs", '[{"name": ""}]', 400),
    ("POST", "/metadata/taskdefs", '[{"name": "a", "inputTemplate": {"x": "${workflow.secrets.x}"}}]', 400),
    ("POST", "/workflow", json.dumps({"name": "flow", "taskToDomain": {"*": "d," * 501}}), 400),
    ("GET", "/tasks/queue/size", None, 400),
    ("POST", "/tasks", '{"taskId": 1}', 400),
    ("POST", "/tasks", '{"taskId": "x", "callbackAfterSeconds": -1}', 400),
    ("GET", "/tasks/poll/batch/a?count=many", None, 400),
    ("GET", "/tasks/x", None, 404),
    ("PATCH", "/tasks", None, 404),
]


def test_a_wrong_request_is_refused_in_conductors_shape(ask, as_role):
    for method, path, body, status in WRONG:
        got, error = ask(method, f"/api{path}", body)
        assert (got, error["status"], error["retryable"]) == (status, status, False), (path, body, error)
        assert error["message"] and error["instance"]


def test_a_head_request_takes_no_task(ask, as_role):
    id = as_role["operate"].run("kept", name="kept")
    assert ask("HEAD", "/api/tasks/poll/kept")[0] == 404
    assert as_role["operate"].state(id) == "RUNNING S"
