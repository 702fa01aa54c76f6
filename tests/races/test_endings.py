import asyncio

from headrace import NotFound
from headrace.v1.workers_pb2 import Pause
from headrace_store import expiry
from headrace_store.tables import answers, executions, history, tasks
from tests.harness.hand_worker import offer, step
from tests.harness.stack import eventually
from tests.races.contests import attempt, deliver, leftovers, winners
from tests.store.rows import rows_of

FLOW = offer("flow", step("only"))
PAUSE = Pause(expires_in={"seconds": 3600})
# How far the operator is behind the worker, in seconds.
OFFSETS = [step / 4000 for step in range(-20, 20)]


async def test_a_cancel_at_any_offset_from_completion_agrees_with_the_final_status(stack, clients, connect):
    worker = await connect(FLOW)

    for turn, offset in enumerate(OFFSETS):
        [id], task = await deliver(stack.client, 1), await worker.take()
        cancel = clients[turn % 2].executions.cancel(id)
        reply, _ = await asyncio.gather(attempt(cancel, offset), attempt(worker.complete(task, 1), -offset))

        ended = await stack.client.executions.get(id)
        record = ended.status, ended.output, [task.status for task in ended.steps["only"].tasks]
        if winners([reply]):
            assert (reply, record) == (ended, ("CANCELLED", None, ["CANCELED"]))
        else:
            assert "is SUCCEEDED" in str(reply)
            assert record == ("SUCCEEDED", 1, ["COMPLETED"])
        assert len(ended.history) == 3
    assert await leftovers(stack.db) == []


async def test_a_cancelled_step_is_revoked_and_is_not_retried_when_it_raises(stack, clients, connect):
    worker = await connect(FLOW)
    [id], task = await deliver(stack.client, 1), await worker.take()

    reply = await clients[1].executions.cancel(id)
    await eventually(lambda: task.token in worker.revoked, "the other scheduler to revoke the task")
    await worker.fail(task)
    assert await stack.client.executions.get(id) == reply

    worker = await connect(offer("other", step("only", delay=600)))
    for offset in OFFSETS[::2]:
        await stack.client.deliver("other", {})
        task = await worker.take()
        cancel = clients[1].executions.cancel(task.execution_id)
        reply, _ = await asyncio.gather(attempt(cancel, offset), attempt(worker.fail(task), -offset))

        assert await stack.client.executions.get(task.execution_id) == reply
        assert [task.status for task in reply.steps["only"].tasks] in (["CANCELED"], ["FAILED", "CANCELED"])
    assert await leftovers(stack.db) == []


async def test_of_fifty_resumes_one_wins_and_the_step_is_entered_once_more(stack, clients, connect):
    worker = await connect(FLOW)
    [id] = await deliver(stack.client, 1)
    await worker.report(await worker.take(), pause=PAUSE)

    results = await asyncio.gather(*(attempt(clients[n % 2].executions.resume(id, n)) for n in range(50)))

    [winner] = winners(results)
    task = await worker.take()
    assert int(task.resumed.data) == results.index(winner)
    await worker.complete(task)
    statuses = [change.status for change in (await stack.client.executions.get(id)).history]
    assert statuses == ["WAITING", "RUNNING", "PAUSED", "WAITING", "RUNNING", "SUCCEEDED"]


async def test_fifty_repeats_of_one_request_all_get_its_one_answer(stack, clients, connect):
    worker = await connect(FLOW)
    [id] = await deliver(stack.client, 1)
    await worker.complete(await worker.take())

    replies = await asyncio.gather(
        *(clients[n % 2].executions.restart(id, request_id="once") for n in range(50))
    )

    assert replies == [replies[0]] * 50
    assert (await stack.client.executions.get(id)).restarts == 1


async def test_of_resumes_and_cancels_one_cancel_wins_and_no_resume_follows_it(stack, clients, connect):
    worker = await connect(FLOW, concurrency=20)
    ids = await deliver(stack.client, 10)
    for _ in ids:
        await worker.report(await worker.take(), pause=PAUSE)

    for id, offset in zip(ids, OFFSETS[::4], strict=True):
        resumes = [attempt(client.executions.resume(id), -offset) for client in clients * 3]
        cancels = [attempt(client.executions.cancel(id), offset) for client in clients * 3]
        results = await asyncio.gather(*resumes, *cancels)

        [cancelled] = winners(results[6:])
        assert await stack.client.executions.get(id) == cancelled
        resumed = [change for change in cancelled.history if change.cause == "only was resumed"]
        assert len(winners(results[:6])) == len(resumed) <= 1
    assert await leftovers(stack.db) == []


async def test_a_retry_against_collection_revives_all_of_an_execution_or_finds_none(stack, clients, connect):
    worker = await connect(offer("flow", step("first"), step("second", attempts=1)), concurrency=40)
    ids = await deliver(stack.client, 40)
    for report in (lambda task: worker.complete(task, "kept"), worker.fail):
        for task in [await worker.take() for _ in ids]:
            await report(task)
    endings = await rows_of(stack.db, executions.c.ended_at, executions.c.id)
    revived = set()

    for turn, ((ended_at, id), offset) in enumerate(zip(endings, OFFSETS, strict=True)):
        retried, seen, _ = await asyncio.gather(
            attempt(clients[turn % 2].executions.retry(id), offset),
            attempt(clients[1].executions.get(id), offset),
            attempt(expiry.collect_executions(stack.db, ended_at + 1, limit=1), -offset),
        )
        assert winners([retried]) or isinstance(retried, NotFound)
        for execution in winners([retried, seen]):
            assert execution.steps["first"].output == "kept"
            assert "FAILED" in [change.status for change in execution.history]
        revived.update(execution.id for execution in winners([retried]))

    for column in (executions.c.id, tasks.c.execution_id, history.c.execution_id, answers.c.execution_id):
        assert {id for (id,) in await rows_of(stack.db, column)} == revived
    assert {(await worker.take()).execution_id for _ in revived} == revived
