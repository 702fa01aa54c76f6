from datetime import timedelta

import pytest

from headrace import InvalidState, Rate, TerminalError, Workflow
from tests.harness.stored import pending
from tests.steps.driving import ONCE, Run, approve, flow, last


def refuse(ctx):
    raise TerminalError("no stock")


class Booking:
    """A workflow whose steps have undo steps, and a log of what its cleanup did."""

    def __init__(self, *names, **options):
        self.workflow, self.log = Workflow("flow", **options), []
        for name in names:
            self.step(name)

    def step(self, name, function=None, **options):
        self.workflow.step(function or (lambda ctx: name.upper()), name=name, **options)
        self.undo(name)

    def undo(self, name):
        self.workflow.undo(name, name=f"un{name}")(lambda ctx: self.log.append(ctx.outputs[name]))

    def on_failure(self):
        self.workflow.on_failure(lambda ctx: self.log.append(ctx.ending), name="tell")
        return self.workflow


def cleanup_of(clocked, run):
    id = run.get().cleanup_id
    return id and clocked.client.executions.get(id)


def test_finished_steps_are_undone_in_reverse_and_then_on_failure_runs_in_a_linked_execution(clocked):
    booking = Booking("hotel", "flight")
    booking.step("maybe", refuse, optional=True)
    booking.step("car", refuse)
    booking.step("never")

    run = Run(clocked, booking.on_failure())

    *undone, ending = booking.log
    assert undone == ["FLIGHT", "HOTEL"]
    assert (ending.execution_id, ending.status, ending.reason) == (run.id, "FAILED", "STEP_FAILED")
    assert (ending.failed_step, ending.error.message) == ("car", "no stock")
    cleanup = cleanup_of(clocked, run)
    assert (cleanup.status, cleanup.cleans_up, cleanup.event_id) == ("SUCCEEDED", run.id, run.get().event_id)
    assert run.status == "FAILED" and not pending(clocked)


def test_across_loops_and_branches_the_order_is_the_reverse_of_finishing(clocked):
    booking = Booking("first")
    workflow = booking.workflow
    workflow.step(lambda ctx: ["a", "b", "c"], name="rooms")
    with workflow.parallel():
        booking.step("branch", approve)
        with workflow.for_each("rooms"):
            booking.step("room", lambda ctx: ctx.item if ctx.resumed else ctx.pause())
    with workflow.repeat(until="done"):
        booking.step("count", lambda ctx: ctx.outputs.get("count", 0) + 1)
        workflow.step(lambda ctx: ctx.outputs["count"] == 3, name="done")
    workflow.step(refuse)
    run = Run(clocked, workflow)

    for step, item in [("room", 2), ("room", 0), ("branch", None), ("room", 1)]:
        clocked.client.executions.resume(run.id, "BRANCH", step=step, item=item)
        clocked.settle()

    assert booking.log == [3, 2, 1, "b", "BRANCH", "a", "c", "FIRST"]


def test_the_finished_items_of_a_loop_that_failed_are_undone_each_with_its_item_and_own_key(clocked):
    workflow, seen = Workflow("flow"), []
    workflow.step(lambda ctx: [5, 6, 0, 7], name="rows")
    with workflow.for_each("rows", concurrency=1):
        workflow.step(lambda ctx: 30 // ctx.item, name="share", retry=ONCE)

    @workflow.undo("share")
    def unshare(ctx):
        seen.append((ctx.item, ctx.outputs["share"], ctx.event.json(), ctx.idempotency_key))

    Run(clocked, workflow, "body")

    assert [one[:3] for one in seen] == [(6, 5, "body"), (5, 6, "body")] and seen[0][3] != seen[1][3]


@pytest.mark.parametrize(
    ("how", "reason"),
    [("cancel", "CANCELLED_BY_OPERATOR"), ("fail", "FORCED"), ("expiry", "PAUSE_EXPIRED"), ("resume", None)],
)
def test_every_ending_but_success_is_cleaned_up_even_with_the_switch_off(clocked, how, reason):
    booking = Booking("hotel")
    booking.workflow.step(approve)
    run = Run(clocked, booking.on_failure())
    clocked.client.deployments.switch_off("flow")

    clocked.advance("7d") if how == "expiry" else getattr(clocked.client.executions, how)(run.id)

    clocked.settle()
    assert [getattr(one, "reason", one) for one in booking.log] == (["HOTEL", reason] if reason else [])


def test_one_that_never_ran_is_not_cleaned_up(clocked):
    booking = Booking()
    booking.step("hotel", rate=Rate(1, per="1d"), queue_timeout="1h", retry=ONCE)
    clocked.register(booking.on_failure())
    _, at_the_limit, late = (Run(clocked, "flow") for _ in range(3))
    scheduled = Run(clocked, "flow", at=clocked.now + timedelta(days=1))

    for run in (at_the_limit, scheduled):
        clocked.client.executions.cancel(run.id)
    clocked.advance("1h")

    assert (late.status, booking.log) == ("FAILED", [])


def test_once_anything_is_undone_retry_is_refused_and_restart_is_not(clocked):
    booking = Booking("hotel")
    booking.workflow.step(refuse)
    run = Run(clocked, booking.workflow)
    first = cleanup_of(clocked, run).id

    with pytest.raises(InvalidState, match=f"undone by execution {first}; restart"):
        clocked.client.executions.retry(run.id)
    clocked.client.executions.restart(run.id)

    assert cleanup_of(clocked, run).id != first and booking.log == ["HOTEL", "HOTEL"]


def test_with_nothing_undone_it_can_be_retried_and_on_failure_runs_at_each_failure(clocked):
    booking = Booking()
    booking.step("hotel", refuse)
    run = Run(clocked, booking.on_failure())

    clocked.client.executions.retry(run.id)

    assert run.status == "FAILED" and [ending.failed_step for ending in booking.log] == ["hotel"] * 2


def test_a_failed_undo_stops_the_cleanup_which_can_be_retried_and_not_restarted(clocked):
    booking = Booking("hotel", "flight", "car")
    booking.workflow.step(refuse)
    clocked.stub(booking.workflow, "unflight", refuse)
    run = Run(clocked, booking.on_failure())
    cleanup = cleanup_of(clocked, run)
    assert (cleanup.status, cleanup.failed_step, cleanup.cleanup_id) == ("FAILED", "unflight", None)
    assert booking.log == ["CAR"]

    with pytest.raises(InvalidState, match="use retry"):
        clocked.client.executions.restart(cleanup.id)
    clocked.stub("flow", "unflight", lambda ctx: booking.log.append(ctx.outputs["flight"]))
    clocked.client.executions.retry(cleanup.id)

    assert cleanup_of(clocked, run).status == "SUCCEEDED"
    assert booking.log[:-1] == ["CAR", "FLIGHT", "HOTEL"]


def test_an_operator_can_skip_an_undo_that_cannot_succeed(clocked):
    booking = Booking("hotel", "flight")
    booking.workflow.step(refuse)
    clocked.stub(booking.workflow, "unflight", refuse)
    run = Run(clocked, booking.workflow)

    clocked.client.executions.skip(cleanup_of(clocked, run).id, "unflight")
    clocked.client.executions.retry(cleanup_of(clocked, run).id)

    assert (cleanup_of(clocked, run).status, booking.log) == ("SUCCEEDED", ["HOTEL"])


def test_a_child_step_can_be_undone_and_a_cancelled_child_undoes_its_own_steps(clocked):
    kid, parent = Booking("hotel"), Workflow("parent")
    kid.workflow.step(approve)
    parent.child("quick")
    parent.undo("quick", name="unquick")(lambda ctx: kid.log.append(ctx.outputs["quick"]))
    parent.child("flow")
    clocked.register(kid.workflow, flow(last, name="quick"))
    run = Run(clocked, parent)

    clocked.client.executions.cancel(run.id)

    clocked.settle()
    assert sorted(kid.log) == ["HOTEL", "last"]


def test_a_cleanup_keeps_is_test_and_waits_for_a_worker_like_any_execution(clocked):
    workflow = flow(approve)
    workflow.on_failure(lambda ctx: ctx.is_test, name="tell")
    real, test = Run(clocked, workflow), Run(clocked, "flow", test=True)
    clocked.stop_workers()
    for run in (real, test):
        clocked.client.executions.cancel(run.id)
    assert [wait.kind for wait in cleanup_of(clocked, real).waiting_on] == ["WORKER"]

    clocked.register(workflow)

    assert [cleanup_of(clocked, run).output for run in (real, test)] == [False, True]
