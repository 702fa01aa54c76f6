from headrace_lifecycle.reconnects import Reconcile
from tests.harness.hand_worker import offer, step

FLOW = offer("flow", step("first"), step("second"))


async def test_a_replica_that_was_held_up_takes_no_task_that_its_worker_got_elsewhere_since(
    stack, connect, monkeypatch
):
    at_first = await connect(FLOW, name="mover")
    await stack.client.deliver("flow", {})
    first = await at_first.take()
    agenda, held_up = stack.schedulers[0]._agenda, []
    submit = agenda.submit
    monkeypatch.setattr(
        agenda,
        "submit",
        lambda order: (held_up.append if type(order.command) is Reconcile else submit)(order),
    )
    # The worker gives this stream up, and its scheduler never hears so.
    given_up = await connect(FLOW, name="mover", reconnecting=True, held=[first.token], concurrency=1)
    other = await stack.add_scheduler()
    moved = await connect(
        FLOW, name="mover", reconnecting=True, held=[first.token], address=other.grpc_address
    )
    await moved.complete(first, keeps_inputs=True)
    second = await moved.take()

    [order] = held_up
    submit(order)
    # An execution's orders keep their order, so this is answered once that one is stored.
    await given_up.complete(first)
    await moved.complete(second, "from the run that was under way")

    execution = await stack.client.executions.get(first.execution_id)
    assert execution.output == "from the run that was under way"
    assert given_up.tasks == moved.tasks == []
