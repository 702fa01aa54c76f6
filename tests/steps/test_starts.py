"""Scheduled deliveries and test runs."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

from headrace import InvalidArgument
from tests.harness.hand_worker import offer, step
from tests.harness.stack import eventually
from tests.steps.driving import Run, approve, ending, every, flow, last, named, statuses, tasks


def test_a_delivery_with_a_start_time_is_scheduled_until_then(clocked):
    began = clocked.now
    at = (began + timedelta(days=2)).astimezone(timezone(timedelta(hours=-9, minutes=-30)))
    run = Run(clocked, flow(last), at=at)
    scheduled = run.get()
    assert (ending(scheduled), scheduled.version) == (("SCHEDULED", None, "RUNNING"), None)
    assert [(wait.kind, wait.since, wait.until) for wait in scheduled.waiting_on] == [("TIMER", began, at)]

    run.stays("SCHEDULED", timedelta(days=2))

    assert statuses(run.get()) == ["SCHEDULED", "WAITING", "RUNNING", "SUCCEEDED"]


def test_a_start_time_that_has_come_starts_at_once(clocked):
    clocked.register(flow(last))
    for at in (clocked.now, datetime.fromtimestamp(0, UTC), datetime.min.replace(tzinfo=UTC)):
        assert statuses(Run(clocked, "flow", at=at).get()) == ["WAITING", "RUNNING", "SUCCEEDED"]


def test_a_bad_start_time_is_refused_with_its_cause(clocked):
    clocked.register(flow(last))
    for delivery, cause in [
        ({"at": datetime(2100, 1, 1)}, "time zone"),
        ({"at": "tomorrow"}, "give a datetime"),
        ({"at": 0}, "give a datetime"),
        ({"at": datetime.max.replace(tzinfo=timezone(timedelta(hours=-5)))}, "year 9999"),
        ({"at": clocked.now, "test": True}, "a test run starts at once"),
    ]:
        with pytest.raises(InvalidArgument, match=cause):
            clocked.client.deliver("flow", None, **delivery)
    assert clocked.client.executions.count() == 0


def test_a_test_run_ignores_the_switch_and_is_a_test_for_life(clocked):
    seen = []

    def first(ctx):
        seen.append(ctx.is_test)
        if ctx.attempt == 1:
            raise OSError
        ctx.delay("1h")

    clocked.register(flow(first, approve, named("after", lambda ctx: ctx.is_test), retry=every("1h", 2)))
    clocked.client.deployments.switch_off("flow")
    real, run = Run(clocked, "flow"), Run(clocked, "flow", test=True)

    clocked.advance("1d")
    clocked.post(run.urls[0])

    done = run.get()
    assert (done.output, done.is_test, real.get().is_test) == (True, True, False)
    assert statuses(done)[:2] == ["DRAFT", "RUNNING"]
    assert {"WAITING_RERUN", "DELAYED", "PAUSED"} < set(statuses(done))
    assert [wait.kind for wait in real.get().waiting_on] == ["HOLD"]

    assert clocked.client.executions.restart(run.id).status == "DRAFT"
    assert (run.status, run.get().is_test, seen) == ("WAITING_RERUN", True, [True] * 3)
    assert [found.id for found in clocked.client.executions.list(is_test=True)] == [run.id]


def test_a_test_run_can_start_from_a_stored_event(clocked):
    real = Run(clocked, flow(named("echo", lambda ctx: [ctx.event.json(), ctx.is_test])), {"id": 7}).get()
    clocked.client.deployments.switch_off("flow")

    [id] = clocked.client.events.replay(real.event_id, test=True).execution_ids

    test = clocked.client.executions.wait(id, timeout="30s")
    assert (statuses(test)[0], test.event_id, test.output) == ("DRAFT", real.event_id, [{"id": 7}, True])
    assert clocked.client.executions.get(real.id) == real


def test_a_test_run_is_lost_after_a_minute_without_a_worker_and_a_real_one_never(clocked):
    test, real = Run(clocked, flow(approve, last), test=True), Run(clocked, "flow")
    clocked.register(flow(approve))
    clocked.post(test.urls[0])
    clocked.post(real.urls[0])
    assert test.get().waiting_on[0].until == clocked.now + timedelta(minutes=1)

    test.stays("WAITING", timedelta(minutes=1))

    assert ending(test.get()) == ("FAILED", "LOST", "FAILED")
    assert tasks(test.get(), "last") == ["CANCELED"]
    clocked.advance("365d")
    assert real.status == "WAITING"


async def test_a_draft_that_no_worker_takes_is_lost(stack, connect):
    stack.db.stopped_at = stack.db.now()
    worker = await connect(offer("flow", step("only")))
    await worker.close()

    async def unserved():
        return (await stack.client.deployments.get("flow")).workers == 0

    await eventually(unserved, "the worker to leave")
    [id] = (await stack.client.deliver("flow", None, test=True)).execution_ids
    draft = await stack.client.executions.get(id)
    assert ending(draft) == ("DRAFT", None, "RUNNING")
    [wait] = draft.waiting_on
    assert (wait.kind, wait.until - wait.since) == ("WORKER", timedelta(minutes=1))
    assert "none is connected" in wait.description

    stack.db.stopped_at += 60_000_000
    await connect(offer("another", step("only")))

    lost = await stack.client.executions.wait(id, timeout="30s")
    assert (statuses(lost), lost.reason) == (["DRAFT", "FAILED"], "LOST")
    assert "within 1m" in lost.error.message


async def test_a_test_run_is_lost_with_its_worker_and_a_real_one_is_retried(stack, connect):
    flow = offer("flow", step("only", lease=0.2))
    silent = await connect(flow, concurrency=2)
    [test] = (await stack.client.deliver("flow", None, test=True)).execution_ids
    assert (await silent.take()).is_test
    await silent.close()

    lost = await stack.client.executions.wait(test, timeout="30s")
    assert (ending(lost), tasks(lost, "only")) == (("FAILED", "LOST", "FAILED"), ["CANCELED"])

    silent = await connect(flow)
    [real] = (await stack.client.deliver("flow", None)).execution_ids
    await silent.take()
    await silent.close()

    async def retried():
        return tasks(await stack.client.executions.get(real), "only") == ["TIMED_OUT", "SCHEDULED"]

    await eventually(retried, "a retry")


async def test_a_test_run_does_not_wait_behind_the_queue_of_real_work(stack, connect):
    flow = offer("flow", step("only"))
    busy = await connect(flow, concurrency=1)
    for number in range(10):
        await stack.client.deliver("flow", number)
    await busy.take()
    await stack.client.deliver("flow", None, test=True)

    worker = await connect(flow, concurrency=1)
    first = await worker.take()
    await worker.complete(first)

    assert first.is_test or (await worker.take()).is_test
