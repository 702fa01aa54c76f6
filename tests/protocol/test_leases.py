import asyncio

import grpc

from headrace.names import new_id
from headrace.v1 import workers_pb2 as pb
from tests.harness.hand_worker import offer, step
from tests.harness.stack import eventually

FLOW = offer("flow", step("only"))
BRIEF = offer("flow", step("only", lease=0.5))


async def attempts(stack, task):
    execution = await stack.client.executions.get(task.execution_id)
    return [(task.attempt, task.status) for task in execution.steps[task.step].tasks]


async def test_a_repeated_report_changes_nothing(stack, connect):
    worker = await connect(offer("flow", step("first"), step("second")))
    await stack.client.deliver("flow", {})
    first = await worker.take()
    await worker.complete(first, "original")
    await worker.take()
    before = await stack.client.executions.get(first.execution_id)

    await worker.complete(first, "again", keeps_inputs=True)
    await worker.fail(first)
    await worker.report(first, handed_back=True)

    assert await stack.client.executions.get(first.execution_id) == before
    assert before.steps["first"].output == "original"
    assert worker.tasks == []


async def test_a_report_after_the_lease_changes_nothing(stack, connect):
    flow = offer("flow", step("only", lease=0.5, delay=600))
    silent = await connect(flow)
    await stack.client.deliver("flow", {})
    task = await silent.take()
    before = await stack.client.executions.wait(task.execution_id, "WAITING_RERUN")
    await eventually(lambda: task.token in silent.revoked, "the revocation")

    returned = await connect(flow, name="hand-1", reconnecting=True, held=[task.token])
    await returned.complete(task, "late")

    assert await stack.client.executions.get(task.execution_id) == before
    assert await attempts(stack, task) == [(1, "TIMED_OUT"), (2, "SCHEDULED")]


async def test_a_worker_that_fell_silent_is_not_given_the_retry(stack, connect):
    silent = await connect(BRIEF, concurrency=100)
    await stack.client.deliver("flow", {})
    task = await silent.take()
    other = await connect(BRIEF, concurrency=1)

    await eventually(lambda: other.tasks or silent.tasks, "the retry")

    assert silent.tasks == []
    retry = await other.take()
    assert (retry.attempt, retry.repeat, retry.idempotency_key) == (2, True, task.idempotency_key)
    code, details = await silent.ending
    assert code == grpc.StatusCode.UNAVAILABLE
    assert "silent" in details


async def test_heartbeats_renew_only_the_tokens_that_they_list(stack, connect):
    worker = await connect(offer("flow", step("only", lease=1.5, attempts=1)))
    await stack.client.deliver("flow", {})
    kept = await worker.take()
    await stack.client.deliver("flow", {})
    neglected = await worker.take()

    async def beat():
        await worker.say(heartbeats=[kept.token])
        await asyncio.sleep(0.1)
        return worker.revoked

    # The kept task is the older one, so without renewal it would be revoked first.
    assert await eventually(beat, "a revocation") == [neglected.token]
    await worker.complete(kept)
    assert await attempts(stack, kept) == [(1, "COMPLETED")]
    assert (await stack.client.executions.get(neglected.execution_id)).reason == "STEP_TIMED_OUT"


async def test_a_heartbeat_is_answered_with_its_stale_tokens_and_frees_their_slots(stack, connect):
    first = await connect(FLOW, name="one")
    await stack.client.deliver("flow", {})
    finished = await first.take()
    await first.complete(finished)
    stale = [finished.token, f"{new_id()}.collected.1"]

    worker = await connect(FLOW, name="one", reconnecting=True, held=stale, concurrency=1)
    receipt = await stack.client.deliver("flow", {})
    await worker.say(heartbeats=stale)

    assert [(await worker.take()).execution_id] == receipt.execution_ids
    assert sorted(worker.revoked) == sorted(stale)


async def test_a_task_handed_back_uses_no_attempt(stack, connect):
    worker = await connect(offer("flow", step("only", attempts=1)))
    await stack.client.deliver("flow", {})
    first = await worker.take()

    await worker.report(first, handed_back=True)
    again = await worker.take()
    await worker.complete(again)

    assert (again.attempt, again.repeat) == (1, False)
    assert again.token != first.token
    assert await attempts(stack, again) == [(1, "COMPLETED")]


async def test_a_worker_keeps_its_tasks_when_it_reconnects_to_another_replica(stack, connect):
    replica = await stack.add_scheduler()
    before = await connect(FLOW, name="one")
    for _ in range(2):
        await stack.client.deliver("flow", {})
    held, never_arrived = await before.take(), await before.take()
    await before.close()

    after = await connect(
        FLOW, name="one", reconnecting=True, held=[held.token], address=replica.grpc_address
    )
    again = await after.take()
    await after.complete(held)
    await after.complete(again)

    assert again.execution_id == never_arrived.execution_id
    assert await attempts(stack, held) == await attempts(stack, again) == [(1, "COMPLETED")]
    assert after.tasks == []


async def test_a_new_process_under_an_old_name_retries_the_tasks_at_once(stack, connect):
    old = await connect(FLOW, name="one")
    await stack.client.deliver("flow", {})
    await old.take()

    new = await connect(FLOW, name="one")
    retry = await new.take()
    await new.complete(retry)

    assert await attempts(stack, retry) == [(1, "TIMED_OUT"), (2, "COMPLETED")]
    assert (await old.ending)[0] == grpc.StatusCode.FAILED_PRECONDITION


async def test_a_report_for_an_execution_that_is_gone_is_acknowledged(stack, connect):
    worker = await connect(FLOW)
    token = f"{new_id()}.collected.1"

    await worker.complete(pb.Task(token=token))

    assert worker.acknowledged == [token]
    assert await stack.client.executions.count() == 0
