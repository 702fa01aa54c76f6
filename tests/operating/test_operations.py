import math

import grpc
import pytest

from headrace import NotFound, SyncClient
from headrace.errors import DeadlineExceeded, InvalidArgument
from headrace.v1 import operations_pb2 as pb
from headrace.v1.operations_pb2_grpc import OperationServiceStub


def test_each_action_applies_to_the_matches_whose_status_allows_it(scene):
    ids = [scene.reach("PAUSED", first="pause", second="fail") for _ in range(2)]
    bystander = scene.executions.get(scene.send("idle"))
    scene.backlog(1)

    for action, arguments, status in [
        ("pause", {"expires_in": "1d"}, "PAUSED"),
        ("unpause", {}, "PAUSED"),
        ("resume", {"data": {"yes": True}}, "FAILED"),
        ("skip", {"step": "second", "data": 7}, "FAILED"),
        ("retry", {}, "SUCCEEDED"),
        ("restart", {}, "PAUSED"),
        ("fail", {"note": "enough"}, "FAILED"),
        ("restart", {"step": "first"}, "PAUSED"),
        ("cancel", {"status": "paused"}, "CANCELLED"),
    ]:
        done = scene.finish(scene.operations.start(action, deployment="flow", **arguments))
        scene.settle()
        assert (done.action, done.status) == (action.upper(), "DONE")
        assert (done.total, done.applied, done.refused, done.message) == (2, 2, 0, None)
        assert scene.statuses(*ids) == [status] * 2, action

    third = [entered.outputs for entered in scene.entered if entered.step == "third"]
    assert third == [{"first": {"yes": True}, "second": 7}] * 2
    assert scene.executions.get(bystander.id) == bystander
    assert scene.executions.count(status="HELD") == 1


def test_a_dry_run_counts_and_changes_nothing(scene):
    ids = [scene.send("idle"), scene.send("idle", after=1), scene.executions.cancel(scene.send("idle")).id]

    dry = scene.operations.start("cancel", deployment="idle", dry_run=True)
    scene.settle()

    assert (dry.status, dry.dry_run, dry.total, dry.applied) == ("DONE", True, 2, 0)
    assert scene.statuses(*ids) == ["WAITING", "SCHEDULED", "CANCELLED"]


def test_an_operation_records_who_asked_and_what_refused_it(scene):
    by_step, by_operator = scene.reach("PAUSED", first="pause"), scene.executions.pause(scene.send("idle")).id

    with SyncClient(scene.clocked.address, actor="on-call") as client:
        done = scene.finish(client.operations.start("unpause", status="Paused"))

    assert (done.actor, done.filter) == ("on-call", {"status": ["PAUSED"]})
    assert (done.total, done.applied, done.refused) == (2, 1, 1)
    assert done.message.startswith(f"{by_step}: cannot unpause an execution that is PAUSED")
    assert scene.executions.get(by_operator).history[-1].actor == f"on-call (operation {done.id})"


def test_an_operation_visits_each_execution_once_and_none_that_is_younger_than_itself(scene):
    ids = [scene.reach("FAILED", first="fail") for _ in range(3)]

    retry = scene.operations.start("retry", rate=1, status="FAILED")
    scene.advance("1s")
    with pytest.raises(DeadlineExceeded, match="it carries on"):
        scene.operations.wait(retry.id, timeout="1ms")
    younger = scene.reach("FAILED", first="fail")
    scene.advance("1m")

    assert [len(scene.steps_of(id)) for id in (*ids, younger)] == [2, 2, 2, 1]
    done = scene.operations.get(retry.id)
    assert (done.status, done.applied, (done.ended_at - done.created_at).total_seconds()) == ("DONE", 3, 2)


def test_a_repeated_request_id_gets_the_first_operation(scene):
    scene.send("idle")
    first = scene.finish(scene.operations.start("cancel", deployment="idle", request_id="once"))
    later = scene.send("idle")

    assert scene.operations.start("cancel", deployment="idle", request_id="once") == first
    scene.settle()

    assert scene.statuses(later) == ["WAITING"]
    assert list(scene.operations.list()) == [first]


def test_plain_stubs_start_stop_and_page_through_operations(scene):
    scene.backlog(3)
    request = pb.StartOperationRequest(
        action={"kind": "ACTION_KIND_DISCARD"}, filter={"deployment": "flow"}, rate=1
    )

    with grpc.insecure_channel(scene.clocked.address) as channel:
        stub = OperationServiceStub(channel)
        ids = [stub.StartOperation(request).operation.id for _ in range(2)]
        scene.settle()
        stopped = stub.StopOperation(pb.StopOperationRequest(id=ids[0])).operation
        first = stub.ListOperations(pb.ListOperationsRequest(page_size=1))
        last = stub.ListOperations(pb.ListOperationsRequest(page_size=1, page_token=first.next_page_token))

    assert (stopped.status, stopped.applied) == (pb.OPERATION_STATUS_STOPPED, 1)
    assert stopped.message == "an operator stopped it"
    assert [operation.id for operation in (*last.operations, *first.operations)] == ids
    assert not last.next_page_token


def test_a_bad_operation_is_refused_with_its_cause_and_not_stored(scene):
    id = scene.send("idle")

    for action, arguments, cause in [
        ("cancel", {}, "the filter is empty"),
        ("cancel", {"deployment": None}, "the filter is empty"),
        ("cancel", {"deployment": "idle", "status": []}, "status is empty"),
        ("cancel", {"deployment": "idle", "status": iter([])}, "status is empty"),
        ("cancel", {"status": "asleep"}, "'asleep' is not a status"),
        ("cancel", {"deploymnet": "idle"}, "'deploymnet' is not a filter"),
        ("cancel", {"deployment": "id\0le"}, "cannot name a deployment"),
        ("explode", {"deployment": "idle"}, "'explode' is not an action"),
        ("release", {"status": "HELD"}, "must name its deployment"),
        ("skip", {"deployment": "idle"}, "needs the name of a step"),
        ("retry", {"deployment": "idle", "note": "why"}, "retry takes no note"),
        ("cancel", {"deployment": "idle", "rate": "5"}, "give a number"),
        *(
            ("cancel", {"deployment": "idle", "rate": rate}, "the rate is")
            for rate in (0, -1, math.inf, math.nan)
        ),
    ]:
        with pytest.raises(InvalidArgument, match=cause):
            scene.operations.start(action, **arguments)
    with pytest.raises(NotFound, match="no deployment named 'nothing'"):
        scene.deployments.discard("nothing")
    for call in (scene.operations.get, scene.operations.stop):
        for unknown in ("0" * 32, "\0"):
            with pytest.raises(NotFound, match="there is no operation"):
                call(unknown)

    assert list(scene.operations.list()) == []
    assert scene.statuses(id) == ["WAITING"]
