import asyncio

import pytest

from headrace import Concurrency, Rate, TerminalError, Workflow
from headrace.v1 import workflows_pb2
from headrace_store import tables
from tests.flow.lines import Starts, limited, line_up, states
from tests.harness.hand_worker import offer, step
from tests.harness.stack import eventually
from tests.harness.stored import pending, tables_in_use
from tests.steps.driving import ONCE, Hang, Run, approve, every, last
from tests.store.rows import rows_of

ONE = Concurrency(1)


def test_a_workflows_slot_is_held_until_the_ending_and_goes_to_the_first_in_line(clocked):
    clocked.register(limited(concurrency=Concurrency(2)))
    runs = line_up(clocked, 5)
    assert states(runs) == ["HOOK", "HOOK", "LIMIT", "LIMIT", "LIMIT"]
    assert (runs[2].status, runs[2].get().version) == ("WAITING", None)

    clocked.client.executions.pause(runs[0].id)
    clocked.client.executions.resume(runs[1].id)

    assert states(runs) == ["OPERATOR", "SUCCEEDED", "HOOK", "LIMIT", "LIMIT"]


def test_each_key_has_its_own_slots_and_events_without_the_key_share_one_group(clocked):
    clocked.register(limited(concurrency=Concurrency(1, key="repo.id")))
    bodies = [{"repo": {"id": id}} for id in (7, "7", 7.0, 8)] + [{}, b"not JSON", {"repo": {"id": None}}]

    runs = [Run(clocked, "flow", body) for body in bodies]

    assert states(runs) == ["HOOK", "LIMIT", "LIMIT", "HOOK", "HOOK", "LIMIT", "LIMIT"]
    assert [str(runs[place].get().waiting_on[0]) for place in (1, 5)] == [
        "its turn under the concurrency limit of 1 of the workflow, for repo.id = 7",
        "its turn under the concurrency limit of 1 of the workflow, for events with no repo.id",
    ]


def test_the_key_of_a_large_body_is_found(clocked):
    clocked.register(limited(concurrency=Concurrency(1, key="id")))

    runs = [Run(clocked, "flow", {"pad": "x" * 200_000, "id": id}) for id in (1, 2, 1)]

    assert states(runs) == ["HOOK", "HOOK", "LIMIT"]


@pytest.mark.parametrize("how", ["cancel", "fail", "timeout", "expiry", "error"])
def test_every_ending_frees_a_workflows_slot(clocked, how):
    def work(ctx):
        if ctx.event.json() == "last":
            return
        if ctx.resumed:
            raise TerminalError("no")
        ctx.rerun("1d") if how == "timeout" else ctx.pause("1h")

    holder = Run(clocked, limited(work, concurrency=ONE, timeout="1h"))
    waiter = Run(clocked, "flow", "last")
    assert states([waiter]) == ["LIMIT"]

    if how in ("timeout", "expiry"):
        clocked.advance("1h")
    else:
        getattr(clocked.client.executions, how.replace("error", "resume"))(holder.id)

    assert waiter.status == "SUCCEEDED" and not pending(clocked)


@pytest.mark.parametrize("how", ["cancel", "pause"])
@pytest.mark.parametrize("admitted", [False, True])
def test_one_that_leaves_the_line_takes_no_slot_with_it(clocked, how, admitted):
    workflow, executions = limited(concurrency=ONE), clocked.client.executions
    clocked.register(workflow)
    holder, leaver, waiter = line_up(clocked, 3)
    clocked.stop_workers()
    if admitted:
        executions.cancel(holder.id)
        assert states([leaver, waiter]) == ["WORKER", "LIMIT"]

    getattr(executions, how)(leaver.id)
    if not admitted:
        executions.cancel(holder.id)
    clocked.register(workflow)

    assert states([waiter]) == ["HOOK"]
    if how == "pause":
        executions.unpause(leaver.id)
        assert states([leaver]) == ["LIMIT"]


@pytest.mark.parametrize("action", ["retry", "restart"])
def test_a_revived_execution_waits_for_a_slot_and_that_is_no_queue_time(clocked, action):
    executions = clocked.client.executions
    revived = Run(clocked, limited(options={"queue_timeout": "1m", "retry": ONCE}, concurrency=ONE))
    executions.cancel(revived.id)
    holder, waiter = line_up(clocked, 2)
    clocked.advance("1s")

    getattr(executions, action)(revived.id)
    clocked.advance("1h")
    assert states([waiter, revived]) == ["LIMIT", "LIMIT"]
    executions.resume(holder.id)
    assert states([waiter, revived]) == ["HOOK", "LIMIT"]

    clocked.stop_workers()
    executions.cancel(waiter.id)
    clocked.advance("59s")
    assert states([revived]) == ["WORKER"]
    clocked.advance("1s")
    assert revived.get().reason == "STEP_TIMED_OUT" and not pending(clocked)


def test_what_waits_at_a_limit_has_no_timer_and_no_timeout_of_the_workflows_runs(clocked):
    clocked.register(limited(concurrency=ONE, timeout="1m"))
    holder, waiter = line_up(clocked, 2)
    clocked.client.executions.pause(holder.id)

    clocked.advance("1d")

    assert states([waiter]) == ["LIMIT"] and not tables_in_use(clocked) & {"timers", "stirs", "signals"}


@pytest.mark.parametrize("where", ["workflow", "first step"])
@pytest.mark.parametrize("admitted", [False, True])
def test_switching_off_holds_what_waits_at_a_limit_and_a_release_keeps_its_order(clocked, where, admitted):
    starts, rate, deployments = Starts(clocked), {"rate": Rate(1, per="1m")}, clocked.client.deployments
    workflow = limited(starts.step, **rate) if where == "workflow" else limited(starts.step, rate)
    clocked.register(workflow)
    _, *waiters = (Run(clocked, "flow", number) for number in range(4))
    if admitted:
        clocked.stop_workers()
        clocked.advance("1m")

    deployments.switch_off("flow")

    assert clocked.client.executions.count(status="HELD") == 3
    clocked.register(workflow)
    clocked.advance("1h")
    assert states(waiters) == ["HOLD"] * 3 and not pending(clocked)
    deployments.switch_on("flow")
    deployments.release("flow")
    clocked.advance("1h")
    assert [body for body, _ in starts] == [0, 1, 2, 3] and not pending(clocked)


def test_one_that_has_run_carries_on_at_a_steps_limit_while_the_switch_is_off(clocked):
    workflow = limited(last)
    workflow.step(last, rate=Rate(1, per="1m"))
    clocked.register(workflow)
    runs = line_up(clocked, 2)

    clocked.client.deployments.switch_off("flow")
    clocked.advance("1m")

    assert states(runs) == ["SUCCEEDED"] * 2


def test_a_test_run_ignores_the_limits_and_uses_none_of_them_up(clocked):
    limits = {"concurrency": ONE, "rate": Rate(1, per="1d")}
    clocked.register(limited(options=limits, **limits))

    runs = [Run(clocked, "flow", test=test) for test in (True, False, True, False)]

    assert states(runs) == ["HOOK", "HOOK", "HOOK", "LIMIT"]


@pytest.mark.parametrize("how", ["pause", "rerun", "error"])
def test_a_steps_slot_is_held_only_while_a_worker_has_the_task(clocked, how):
    def work(ctx):
        {"pause": ctx.pause, "rerun": ctx.rerun, "error": float}[how]("1h")

    clocked.register(limited(work, {"concurrency": ONE}))

    assert states(line_up(clocked, 3)) == ["HOOK" if how == "pause" else "TIMER"] * 3
    assert not tables_in_use(clocked) & {"gates", "line"}


@pytest.mark.parametrize("how", ["cancel", "timeout"])
def test_a_step_that_is_stopped_frees_its_slot(clocked, how):
    hang, clocked.patience = Hang(), "50ms"
    clocked.register(limited(hang.hang, {"concurrency": ONE, "timeout": "1m", "retry": ONCE}))
    holder, waiter = line_up(clocked, 2)
    [wait] = waiter.get().waiting_on
    assert (wait.step, str(wait)) == ("work", "its turn under the concurrency limit of 1 of step work")

    clocked.advance("1m") if how == "timeout" else clocked.client.executions.cancel(holder.id)

    assert [hang.entered.get(timeout=30).execution_id for _ in range(2)] == [holder.id, waiter.id]


async def test_a_lost_worker_frees_its_steps_slot(stack, connect):
    offered = offer("flow", step("work", lease=1, concurrency=workflows_pb2.Concurrency(limit=1)))
    lost = await connect(offered)
    ids = [(await stack.client.deliver("flow", None)).execution_ids[0] for _ in range(2)]
    await lost.take()
    await lost.close()

    second = await connect(offered)

    for id in reversed(ids):
        task = await second.take()
        assert task.execution_id == id
        await second.complete(task)

    async def all_free():
        return not await rows_of(stack.db, tables.gates)

    await eventually(all_free, "the slot to be freed")


def test_time_at_a_steps_limit_counts_towards_its_queue_timeout(clocked):
    clocked.register(
        limited(last, {"rate": Rate(1, per="1h"), "queue_timeout": "1m", "retry": every("1s", 2)})
    )
    _, waiter = line_up(clocked, 2)

    clocked.advance("121s")
    assert waiter.get().reason == "STEP_TIMED_OUT"
    clocked.advance("1h")

    assert not pending(clocked)


def test_a_steps_limit_covers_the_items_of_all_executions(clocked):
    running, most = set(), []

    async def work(ctx):
        running.add(ctx.idempotency_key)
        most.append(len(running))
        await asyncio.sleep(0.01)
        running.remove(ctx.idempotency_key)

    workflow = limited(lambda ctx: list(range(10)))
    with workflow.for_each("work"):
        workflow.step(work, name="each", concurrency=Concurrency(3))
    clocked.register(workflow)

    for _ in range(3):
        clocked.client.deliver("flow", None)

    assert not pending(clocked) and (len(most), max(most)) == (30, 3)


def test_a_child_steps_slot_is_held_while_its_child_lives_and_children_obey_their_own_limit(clocked):
    parent, count = Workflow("parent"), clocked.client.executions.count
    parent.step(lambda ctx: list(range(5)), name="rows")
    with parent.for_each("rows"):
        parent.child("flow", concurrency=Concurrency(3))
    clocked.register(limited(approve, concurrency=Concurrency(2)))

    run = Run(clocked, parent)

    assert [count(deployment="flow", status=status) for status in ("PAUSED", "WAITING")] == [2, 1]
    clocked.client.executions.cancel(run.id)
    assert not pending(clocked)
