import gzip
from datetime import timedelta

import grpc
import pytest

from headrace import Source, Workflow
from headrace.v1 import hooks_pb2, hooks_pb2_grpc


def one_step(name, **options):
    workflow = Workflow(name, **options)
    workflow.step(lambda ctx: ctx.is_test, name="only")
    return workflow


def test_a_test_delivery_is_replayed_as_a_test_and_a_real_one_for_real(clocked):
    clocked.register(one_step("orders"))
    client = clocked.client
    client.deliver("orders", {}, key="trial", test=True)
    client.deliver("orders", {}, key="real")

    client.operations.wait(client.operations.replay(source="orders").id)

    assert [execution.is_test for execution in client.executions.list(key="trial")] == [True, True]
    assert [execution.is_test for execution in client.executions.list(key="real")] == [False, False]


def test_a_replay_says_whether_it_starts_tests_and_where(clocked):
    clocked.register(one_step("orders"))

    operation = clocked.client.operations.replay(
        source="orders", test=True, deployment="orders", dry_run=True
    )

    assert (operation.test, operation.deployment) == (True, "orders")


@pytest.mark.parametrize(("asked", "kept"), [("1d", None), ("365d", timedelta(days=365))])
def test_a_worker_cannot_keep_a_sources_events_for_less_than_the_default(clocked, asked, kept):
    clocked.client.sources.put("shop")

    clocked.register(one_step("orders", source=Source("shop", retention=asked)))

    assert clocked.client.sources.get("shop").retention == kept


def test_a_hook_called_over_grpc_is_held_to_the_limit_once_unpacked(clocked):
    request = hooks_pb2.CallHookRequest(
        token="0" * 64, body=gzip.compress(bytes(3 << 20)), headers={"content-encoding": "gzip"}
    )

    with grpc.insecure_channel(clocked.address) as channel, pytest.raises(grpc.RpcError) as refused:
        hooks_pb2_grpc.HookServiceStub(channel).CallHook(request)

    assert "over the limit of 2,097,152" in refused.value.details()
