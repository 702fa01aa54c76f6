"""Every action from every status, through each way of calling."""

import asyncio

import grpc
import pytest

from headrace import Client, InvalidState, wire
from headrace.v1.actions_pb2 import Action
from headrace.v1.executions_pb2 import ApplyActionRequest
from headrace.v1.executions_pb2_grpc import ExecutionServiceStub

BY_OPERATOR, BY_STEP = "PAUSED by an operator", "PAUSED by a step"
ACTIVE = ["WAITING", "SCHEDULED", "DRAFT", "RUNNING", "DELAYED", "WAITING_RERUN", BY_OPERATOR, BY_STEP]
# For each action, the statuses that allow it and the status that it leaves. All others refuse it.
TABLE = {
    "cancel": dict.fromkeys([*ACTIVE, "HELD"], "CANCELLED"),
    "fail": dict.fromkeys(ACTIVE, "FAILED"),
    "pause": dict.fromkeys(ACTIVE, "PAUSED"),
    "unpause": {BY_OPERATOR: "WAITING"},
    "resume": {BY_STEP: "WAITING"},
    "skip": {name: name.split()[0] for name in [*ACTIVE, "FAILED"]},
    "retry": {"FAILED": "WAITING", "CANCELLED": "WAITING"},
    "restart": {"SUCCEEDED": "WAITING", "FAILED": "WAITING", "CANCELLED": "WAITING"},
    "release": {"HELD": "WAITING"},
    "discard": {"HELD": "CANCELLED"},
}


def arguments_of(action):
    return {"step": "third"} if action == "skip" else {}


def by_sync_client(scene, action, id):
    return getattr(scene.executions, action)(id, **arguments_of(action)).status


def by_client(scene, action, id):
    async def call():
        async with Client(scene.clocked.address) as client:
            return await getattr(client.executions, action)(id, **arguments_of(action))

    return asyncio.run(call()).status


def by_stub(scene, action, id):
    given = Action(kind=f"ACTION_KIND_{action.upper()}", **arguments_of(action))
    with grpc.insecure_channel(scene.clocked.address) as channel:
        try:
            reply = ExecutionServiceStub(channel).ApplyAction(ApplyActionRequest(id=id, action=given))
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.FAILED_PRECONDITION
            raise InvalidState(error.details()) from None
    return wire.STATUSES.word[reply.execution.status]


@pytest.mark.parametrize("action", TABLE)
def test_an_action_works_from_its_statuses_and_names_any_other(scene, action):
    # The clients release and discard through operations.
    for call in [by_stub] if action in ("release", "discard") else [by_stub, by_sync_client, by_client]:
        for name, id in scene.one_of_each().items():
            before = scene.executions.get(id)
            assert before.status == name.split()[0]
            if name in TABLE[action]:
                assert call(scene, action, id) == TABLE[action][name], name
                if action != "skip" and TABLE[action][name] != before.status:
                    assert scene.executions.get(id).history[len(before.history)].status == TABLE[action][name]
            else:
                with pytest.raises(
                    InvalidState, match=f"cannot {action} an execution that is {before.status}:"
                ):
                    call(scene, action, id)
                assert scene.executions.get(id) == before
