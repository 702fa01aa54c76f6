"""The Go and TypeScript examples, against services in processes of their own."""

import json
from hashlib import sha256

import pytest

from tests.access.conftest import pems  # noqa: F401
from tests.access.tokens import SECRETS, UNKNOWN

# Only the tests are timed, since the first of each language installs and compiles.
pytestmark = pytest.mark.timeout(180, func_only=True)

PACKED = {"approved_by": "client", "packed": 2}
EACH_ONCE = {"reserve": ["FAILED", "COMPLETED"], "approve": ["COMPLETED"], "pack": ["COMPLETED"]}


def order(seconds=0):
    return json.dumps({"items": ["tea", "cups"], "seconds": seconds})


def id_of(client):
    return client.wait_for("\n").log().split()[1]


def tasks_of(execution):
    return {name: [task.status for task in step.tasks] for name, step in execution.steps.items()}


def check_packed_once(client, worker, python_client):
    assert json.loads(client.finish()[-1]) == PACKED
    execution = python_client.executions.get(id_of(client))
    assert tasks_of(execution) == EACH_ONCE
    assert worker.log().count(f"packing {execution.id}") == 1
    return execution


def test_a_workflow_with_a_retry_and_a_pause(start, worker, python_client, language):
    execution = check_packed_once(start("client", order()), worker, python_client)

    failed = execution.steps["reserve"].tasks[0]
    assert failed.error.message == "the warehouse did not answer"
    assert failed.worker.startswith(f"{language}-")
    assert {"WAITING_RERUN", "PAUSED"} <= {change.status for change in execution.history}


def test_a_step_between_two_python_steps(worker, python_client, language):
    (id,) = python_client.deliver("labels", {"name": "Zoë"}).execution_ids
    execution = python_client.executions.wait(id, timeout="60s")

    assert execution.output == f"To: Zoë [{sha256('To: Zoë'.encode()).hexdigest()[:8]}]"
    foreign = {
        name: [task.worker.startswith(f"{language}-") for task in step.tasks]
        for name, step in execution.steps.items()
    }
    assert foreign == {"write": [False], "checksum": [True], "stamp": [False]}


def test_a_report_made_while_the_scheduler_is_dead_is_sent_again(start, worker, services, python_client):
    client = start("client", order(seconds=3))
    worker.wait_for("packing")
    services.scheduler.kill()
    worker.wait_for("packed")
    services.scheduler.start()

    check_packed_once(client, worker, python_client)
    assert worker.log().count("connected as") == 2


def test_heartbeats_keep_a_task_past_its_lease_and_a_restart(start, worker, services, python_client):
    # The lease is 30 seconds, and the restart renews it once.
    client = start("client", order(seconds=50))
    worker.wait_for("packing")
    assert services.scheduler.terminate() == 0
    services.scheduler.start()

    check_packed_once(client, worker, python_client)


def test_busy_workers_lose_no_attempt_to_restarts(start, worker, services, python_client, language):
    executions, source = python_client.executions, f"parcels-{language}"
    ids = [python_client.deliver(source, order(seconds=0.3).encode()).execution_ids[0] for _ in range(120)]
    for number, id in enumerate(ids):
        executions.wait(id, "PAUSED", timeout="60s")
        executions.resume(id, {"by": "client"})
        if number % 40 == 19:
            services.scheduler.kill()
            services.scheduler.start().ready()
        if number % 40 == 30:
            leaving, worker = worker, start("worker").wait_for("connected as")
            leaving.popen.terminate()

    for id in ids:
        execution = executions.wait(id, timeout="60s")
        assert (execution.output, tasks_of(execution)) == (PACKED, EACH_ONCE)


@pytest.mark.parametrize("settings", [{"connection_age": "500ms"}])
def test_a_scheduler_that_keeps_ending_streams_disturbs_nothing(start, worker, python_client):
    client = start("client", order(seconds=3))

    worker.wait_for("connected as", times=4)

    check_packed_once(client, worker, python_client)


def test_a_revoked_task_is_stopped_and_forgotten(start, worker, python_client):
    client = start("client", order(seconds=3600))
    worker.wait_for("packing")

    python_client.executions.cancel(id_of(client))

    worker.wait_for(f"stopped {id_of(client)}")
    assert client.popen.wait(60) == 1
    assert "CANCELLED" in client.log()
    # It would not exit while it held the task.
    worker.popen.terminate()
    worker.finish()


def test_a_stopping_worker_finishes_its_task_and_takes_no_other(start, worker, python_client, language):
    client = start("client", order(seconds=5))
    worker.wait_for("packing").popen.terminate()
    worker.wait_for("draining")
    (later,) = python_client.deliver(f"parcels-{language}", order().encode()).execution_ids

    worker.finish()

    check_packed_once(client, worker, python_client)
    waiting = python_client.executions.get(later)
    assert waiting.status == "WAITING"
    assert [task for step in waiting.steps.values() for task in step.tasks if task.worker] == []


def test_large_inputs_are_fetched(worker, python_client, language):
    # The body is past gRPC's default limit too.
    body = {"items": ["tea"] * 100_000, "padding": "x" * 6_000_000}
    (id,) = python_client.deliver(f"parcels-{language}", body).execution_ids
    assert python_client.executions.wait(id, "PAUSED", timeout="60s").status == "PAUSED"
    python_client.executions.resume(id, {"by": "é" * 200_000})

    execution = python_client.executions.wait(id, timeout="60s")

    assert execution.output == {"approved_by": "é" * 200_000, "packed": 100_000}
    assert tasks_of(execution) == EACH_ONCE


@pytest.mark.parametrize("settings", [{"output_limit": 1000}])
def test_an_output_past_the_limit_is_not_sent(worker, python_client, language):
    (id,) = python_client.deliver(f"parcels-{language}", {"items": ["x" * 1000]}).execution_ids

    last = python_client.executions.wait(id, timeout="60s").steps["reserve"].tasks[-1]

    assert last.status == "FAILED_WITH_TERMINAL_ERROR"
    assert last.error.message == "the step gave 1004 bytes, and the limit is 1000; store them elsewhere"


def test_the_wrong_token_stops_each_program_with_the_reason(start):
    reasons = {"": "this needs a token", UNKNOWN: "the token is not known", SECRETS["read"]: "needs the role"}
    for name in ("worker", "client"):
        for token, reason in reasons.items():
            program = start(name, token=token)

            assert program.popen.wait(60) == 1
            assert reason in program.log()


class TestWithTls:
    @pytest.fixture
    def settings(self, pems):  # noqa: F811
        return {"tls_cert": pems["cert"], "tls_key": pems["key"], "tls_ca": pems["ca"]}

    def test_both_programs_connect(self, start, settings, python_client):
        worker = start("worker", tls_ca=settings["tls_ca"]).wait_for("connected as")

        check_packed_once(start("client", order(), tls_ca=settings["tls_ca"]), worker, python_client)
