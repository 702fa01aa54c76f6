from datetime import timedelta

import pytest

from headrace import Concurrency, Source, Workflow
from tests.harness.stored import pending
from tests.steps.driving import ONCE, Hang, Run, approve

STOP, FREEZE = Source("stop", correlate="order"), Source("freeze", correlate="order")


def steered(step=approve, name="flow", **options):
    workflow = Workflow(name, key="id", cancel_on=STOP, pause_on=FREEZE, **options)
    workflow.step(step, name="work")
    return workflow


def test_an_event_cancels_the_earlier_live_executions_with_its_key_in_every_workflow(clocked):
    clocked.register(steered(concurrency=Concurrency(2)), steered(name="other"))
    ended = Run(clocked, "flow", {"id": 7})
    clocked.client.executions.resume(ended.id)
    spared = [Run(clocked, "flow", {"id": 8}), Run(clocked, "other", {})]
    paused, at_the_limit, elsewhere = (Run(clocked, name, {"id": 7}) for name in ("flow", "flow", "other"))
    scheduled = Run(clocked, "flow", {"id": "7"}, at=clocked.now + timedelta(days=1))

    event = clocked.client.deliver("stop", {"order": 7}).event_id
    clocked.client.deliver("stop", {})
    spared.append(Run(clocked, "flow", {"id": 7}))

    for run in (paused, at_the_limit, elsewhere, scheduled):
        assert (run.get().reason, run.get().history[-1].actor) == ("CANCELLED_BY_EVENT", f"event {event}")
    assert [run.status for run in (ended, *spared)] == ["SUCCEEDED", "PAUSED", "PAUSED", "PAUSED"]


def test_it_stops_a_running_step(clocked):
    hang = Hang()
    clocked.register(steered(hang.hang))
    clocked.client.deliver("flow", {"id": 7})
    hang.entered.get(timeout=30)

    clocked.post("stop", {"order": 7})

    assert hang.stopped.get(timeout=30) == 1 and not pending(clocked)


def test_an_event_is_applied_once_so_a_retry_a_resend_and_a_replay_leave_it_alone(clocked):
    run = Run(clocked, steered(), {"id": 7})
    event = clocked.client.deliver("stop", {"order": 7}, key="once").event_id
    assert run.status == "CANCELLED"

    clocked.client.executions.retry(run.id)
    assert clocked.client.deliver("stop", {"order": 7}, key="once").duplicate
    clocked.client.events.replay(event)

    assert run.status == "PAUSED"


def test_an_events_pause_is_lifted_by_unpause_and_does_not_answer_the_steps(clocked):
    run, executions = Run(clocked, steered(), {"id": 7}), clocked.client.executions

    clocked.post("freeze", {"order": 7})
    clocked.advance("30d")
    assert [wait.kind for wait in run.get().waiting_on] == ["OPERATOR", "HOOK"]
    executions.resume(run.id, "yes")
    assert run.status == "PAUSED"
    executions.unpause(run.id)

    assert run.get().output == "yes"


@pytest.mark.parametrize("source", ["stop", "freeze"])
def test_held_executions_are_left_aside(clocked, source):
    clocked.register(steered(lambda ctx: "ran"))
    clocked.client.deployments.switch_off("flow")
    run = Run(clocked, "flow", {"id": 7})

    clocked.post(source, {"order": 7})
    assert run.status == "HELD"
    clocked.client.deployments.switch_on("flow")
    clocked.client.deployments.release("flow")

    assert run.get().output == "ran"


def test_a_test_event_steers_only_test_runs(clocked):
    real, test = Run(clocked, steered(), {"id": 7}), Run(clocked, "flow", {"id": 7}, test=True)

    clocked.client.deliver("stop", {"order": 7}, test=True)

    assert (real.status, test.status) == ("PAUSED", "CANCELLED")


def test_a_workflow_that_its_own_source_cancels_keeps_only_the_latest(clocked):
    pushes = Source("flow", correlate="branch")
    workflow = Workflow("flow", source=pushes, key="branch", cancel_on=pushes)
    workflow.step(approve)
    clocked.register(workflow)

    ids = [clocked.post("flow", {"branch": branch}).execution_ids[0] for branch in "aaba"]

    clocked.settle()
    assert [clocked.client.executions.get(id).status for id in ids] == ["CANCELLED"] * 2 + ["PAUSED"] * 2


def test_a_child_and_a_replay_are_steered_by_their_own_keys_and_a_cleanup_is_not(clocked):
    workflow, parent = steered(), Workflow("parent")
    workflow.on_failure(approve)
    parent.child("flow", retry=ONCE)
    original, executions = Run(clocked, workflow, {"id": 7}), clocked.client.executions
    clocked.client.events.replay(original.get().event_id)
    above = Run(clocked, parent, {"id": 7})

    for _ in range(2):
        clocked.post("stop", {"order": 7})
        clocked.settle()

    assert "CANCELLED_BY_EVENT" in above.get().error.message
    assert [executions.count(deployment="flow", status=status) for status in ("CANCELLED", "PAUSED")] == [
        3,
        3,
    ]


def test_a_deploy_without_cancel_on_ends_the_steering(clocked):
    run, plain = Run(clocked, steered(), {"id": 7}), Workflow("flow")
    plain.step(approve, name="work")
    clocked.register(plain)

    clocked.post("stop", {"order": 7})

    assert run.status == "PAUSED"
