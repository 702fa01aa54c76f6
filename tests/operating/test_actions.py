from datetime import timedelta

import grpc
import pytest

from headrace import InvalidState, NotFound, SyncClient
from headrace.errors import InvalidArgument, LimitExceeded
from headrace.v1.actions_pb2 import Action
from headrace.v1.executions_pb2 import ApplyActionRequest
from headrace.v1.executions_pb2_grpc import ExecutionServiceStub
from tests.operating.scene import task_statuses


def test_cancel_and_fail_end_a_running_execution_and_their_replies_are_what_is_stored(scene):
    for action, status, reason in [
        ("cancel", "CANCELLED", "CANCELLED_BY_OPERATOR"),
        ("fail", "FAILED", "FORCED"),
    ]:
        id = scene.reach("RUNNING", second="block")

        with SyncClient(scene.clocked.address, actor="on-call") as client:
            reply = getattr(client.executions, action)(id, "a wrong order")
        scene.settle()

        assert reply == scene.executions.get(id)
        assert (reply.status, reply.reason, reply.note) == (status, reason, "a wrong order")
        assert task_statuses(reply) == {"first": ["COMPLETED"], "second": ["CANCELED"], "third": []}
        assert (reply.history[-1].actor, reply.failed_step) == ("on-call", None)
        assert reply.history[-1].cause.endswith("a wrong order")
    assert scene.sql("SELECT * FROM jobs") == scene.sql("SELECT * FROM timers") == []


def test_a_repeated_request_id_gets_the_first_answer_and_changes_nothing(scene):
    id = scene.reach("FAILED", second="fail")
    with pytest.raises(InvalidState, match="is FAILED"):
        scene.executions.cancel(id, request_id="refused")
    first = scene.executions.retry(id, request_id="once")
    failed_again = scene.end_of(id)

    assert scene.executions.retry(id, request_id="once") == first
    assert first.status == "WAITING"
    assert scene.executions.get(id) == failed_again

    scene.executions.skip(id, "second")
    scene.deployments.switch_off("flow")
    assert scene.executions.restart(id).status == "HELD"
    with pytest.raises(InvalidState, match="is FAILED"):
        scene.executions.cancel(id, request_id="refused")
    assert scene.executions.retry(id, request_id="once") == first
    assert scene.statuses(id) == ["HELD"]
    # An id belongs to one execution.
    assert scene.executions.cancel(scene.send(), request_id="once").status == "CANCELLED"


def test_resume_gives_the_step_its_data_and_neither_kind_of_pause_answers_the_other(scene):
    id, plain = scene.reach("PAUSED", first="pause"), scene.reach("PAUSED", first="pause")
    scene.executions.pause(id)
    assert scene.executions.unpause(id).status == "PAUSED"
    with pytest.raises(InvalidState, match="use resume"):
        scene.executions.unpause(id)
    with pytest.raises(InvalidState, match="step second is not paused"):
        scene.executions.resume(id, step="second")

    scene.executions.pause(id)
    assert scene.executions.resume(id, {"approved": 10**30}, step="first").status == "PAUSED"
    scene.executions.resume(plain)
    scene.settle()
    assert scene.steps_of(id) == ["first"]
    scene.executions.unpause(id)

    assert scene.end_of(id).steps["first"].output == {"approved": 10**30}
    assert scene.end_of(plain).steps["first"].output == {}


def test_during_a_pause_a_running_step_is_recorded_and_the_next_does_not_start(scene):
    id, last = scene.reach("RUNNING", first="block"), scene.reach("RUNNING", third="block")
    scene.executions.pause(id)
    scene.executions.pause(last)

    scene.gate.set()
    scene.advance("30d")

    paused = scene.executions.get(id)
    assert (paused.status, paused.workflow_status, paused.steps["first"].output) == (
        "PAUSED",
        "PAUSED",
        "first 1",
    )
    assert (scene.steps_of(id), scene.statuses(last)) == (["first"], ["SUCCEEDED"])
    assert scene.sql("SELECT * FROM jobs") == scene.sql("SELECT * FROM timers") == []
    scene.executions.unpause(id)
    assert scene.end_of(id).output == "third 1"


def test_a_pause_holds_back_starts_delays_and_retries_which_are_due_once_it_is_lifted(scene):
    ids = [
        scene.send(after=1),
        scene.reach("DELAYED", first="delay"),
        scene.reach("WAITING_RERUN", first="raise"),
    ]
    scene.mended = True
    for id in ids:
        scene.executions.pause(id)
    scene.advance("30m")
    assert [scene.executions.unpause(id).status for id in ids] == ["SCHEDULED", "DELAYED", "WAITING_RERUN"]
    for id in ids:
        scene.executions.pause(id)
    scene.entered.clear()

    scene.advance("1d")

    assert (scene.statuses(*ids), scene.entered) == (["PAUSED"] * 3, [])
    for id in ids:
        scene.executions.unpause(id)
    scene.settle()
    assert scene.statuses(*ids) == ["SUCCEEDED"] * 3


def test_a_pause_gives_timeouts_and_expiries_the_time_back(scene):
    scene.deploy("limited", timeout="20m")
    scene.deploy("total", total_timeout="20m")
    expiring = scene.reach("PAUSED", first="pause")
    limited = scene.reach("DELAYED", "limited", first="delay")
    total = scene.reach("WAITING_RERUN", "total", first="raise")
    scene.advance("10m")
    ids = [limited, total, expiring]
    for id in ids:
        scene.executions.pause(id)
    scene.advance("25m")
    for id in ids:
        scene.executions.unpause(id)
    lifted = scene.clocked.now

    scene.advance("1d")

    assert [(ended.reason, ended.ended_at - lifted) for ended in map(scene.executions.get, ids)] == [
        ("TIMED_OUT", timedelta(minutes=10)),
        ("STEP_TIMED_OUT", timedelta(minutes=10)),
        ("PAUSE_EXPIRED", timedelta(minutes=170)),
    ]


def test_a_pause_with_an_expiry_cancels_unless_it_was_lifted_or_replaced(scene):
    ids = expiring, lifted, replaced = [scene.executions.pause(scene.send("idle"), "1h").id for _ in range(3)]
    scene.executions.unpause(lifted)
    scene.executions.pause(replaced)

    scene.advance("59m")
    assert scene.statuses(*ids) == ["PAUSED", "WAITING", "PAUSED"]
    scene.advance("1m")

    assert scene.statuses(*ids) == ["CANCELLED", "WAITING", "PAUSED"]
    assert scene.executions.get(expiring).reason == "PAUSE_EXPIRED"


def test_awkward_text_in_notes_and_actors_is_stored_as_text(scene):
    awkward = "it's \0 \\0 \ud800 %s $1 ?1 {0} \x1b[2J\n🙂"
    stored = "it's \\0 \\0 \\ud800 %s $1 ?1 {0} \x1b[2J\n🙂"
    ids = [scene.send("idle") for _ in range(4)]

    with SyncClient(scene.clocked.address, actor=awkward) as client:
        paused = client.executions.pause(ids[0], note=awkward, request_id=awkward)
        failed = client.executions.fail(ids[0], awkward)
        long = client.executions.cancel(ids[1], "x" * 1_000_000)
        off = client.deployments.switch_off("idle")
        discard = client.deployments.discard("idle", rate=1, note=awkward)
        scene.settle()
        stopped = client.operations.stop(discard.id)

    assert (paused.history[-1].cause, paused.history[-1].actor) == (f"paused: {stored}", stored)
    assert failed.note == failed.error.message == off.switched_by == stopped.actor == stored
    assert stopped.message == f"{stored} stopped it"
    assert scene.executions.get(ids[2]).note == stored
    assert len(long.note) <= 1000


def test_a_bad_action_is_refused_with_its_cause_and_changes_nothing(scene):
    id = scene.reach("PAUSED", first="pause")
    before = scene.executions.get(id)

    for unknown in ("0" * 32, "", "\0"):
        with pytest.raises(NotFound, match="there is no execution"):
            scene.executions.cancel(unknown)
    with pytest.raises(InvalidArgument, match="no step 'fourth'; the steps are first, second, third"):
        scene.executions.skip(id, "fourth")
    with pytest.raises(InvalidArgument, match="between zero and 100 years"):
        scene.executions.pause(id, "-1s")
    with pytest.raises(LimitExceeded, match="2,097,153 bytes"):
        scene.executions.resume(id, b"x" * (2 * 2**20 + 1))
    with grpc.insecure_channel(scene.clocked.address) as channel:
        for action, cause in [
            (Action(), "0 is not the number of an action"),
            (Action(kind=99), "99 is not the number of an action"),
            (Action(kind="ACTION_KIND_CANCEL", step="first"), "cancel takes no step"),
            (Action(kind="ACTION_KIND_SKIP"), "needs the name of a step"),
            (Action(kind="ACTION_KIND_SKIP", step="first", data=b"{"), "is not JSON"),
            (Action(kind="ACTION_KIND_PAUSE", expires_in={"seconds": -1}), "between zero and 100 years"),
            (Action(kind="ACTION_KIND_PAUSE", expires_in={}), "leaves no time"),
        ]:
            with pytest.raises(grpc.RpcError) as refused:
                ExecutionServiceStub(channel).ApplyAction(ApplyActionRequest(id=id, action=action))
            assert refused.value.code() == grpc.StatusCode.INVALID_ARGUMENT
            assert cause in refused.value.details()

    assert scene.executions.get(id) == before
