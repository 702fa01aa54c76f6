import pytest

from headrace import Concurrency, Source, TerminalError, Workflow
from tests.harness.stored import pending
from tests.steps.driving import ONCE, Run, approve, every, flow, last, named, tasks


def echo(ctx):
    return ctx.event.json()


def refuse(ctx):
    raise TerminalError("no stock")


def parent_of(deployment, name="parent", **options):
    workflow = Workflow(name)
    workflow.child(deployment, **options)
    return workflow


def all_of(clocked, deployment):
    """Oldest first."""
    clocked.settle()
    executions = clocked.client.executions
    return [executions.get(id) for id in sorted(one.id for one in executions.list(deployment=deployment))]


def test_a_child_gets_its_input_or_the_item_or_the_parents_body_and_gives_its_output(clocked):
    parent = Workflow("parent")
    parent.step(lambda ctx: [{"n": 10**30}, "a, ]", None], name="rows")
    parent.child("kid", name="of_body")
    parent.child("kid", input="rows", name="of_input")
    with parent.for_each("rows"):
        parent.child("kid", name="of_item")
    parent.step(lambda ctx: dict(ctx.outputs), name="all")
    clocked.register(flow(named("echo", lambda ctx: [ctx.event.type, ctx.event.json()]), name="kid"))

    run = Run(clocked, parent, {"id": 7})

    output = run.get().output
    assert output["of_body"] == ["child", {"id": 7}]
    assert output["of_input"] == ["child", output["rows"]]
    assert output["of_item"] == [["child", row] for row in output["rows"]]
    assert [kid.parent_id for kid in all_of(clocked, "kid")] == [run.id] * 5
    assert not pending(clocked)


def test_large_inputs_and_outputs_arrive_whole(clocked):
    parent = flow(named("big", lambda ctx: "é" * 300_000), name="parent")
    parent.child("kid", input="big")
    clocked.register(flow(echo, name="kid"))

    assert Run(clocked, parent).get().output == "é" * 300_000


def test_a_parent_is_running_and_names_the_child_that_it_waits_for(clocked):
    clocked.register(flow(approve, name="kid"))
    run = Run(clocked, parent_of("kid"))
    [kid], [wait] = all_of(clocked, "kid"), run.get().waiting_on
    assert (run.status, wait.kind, wait.step) == ("RUNNING", "CHILD", "kid") and kid.id in wait.description

    clocked.client.executions.resume(kid.id, "yes")

    assert run.get().output == "yes"


def test_a_child_ignores_its_switch_and_inherits_is_test(clocked):
    kid = Workflow("kid", concurrency=Concurrency(1))
    kid.step(lambda ctx: ctx.is_test, name="ask")
    clocked.register(kid, parent_of("kid"))
    clocked.client.deployments.switch_off("kid")

    assert [Run(clocked, "parent", test=test).get().output for test in (False, True)] == [False, True]
    assert {(kid.is_test, kid.output) for kid in all_of(clocked, "kid")} == {(False, False), (True, True)}


@pytest.mark.parametrize(("step", "told"), [(refuse, "no stock"), (lambda ctx: ctx.cancel("sold"), "sold")])
def test_a_child_that_fails_or_is_cancelled_fails_the_attempt_and_the_next_has_a_new_one(clocked, step, told):
    clocked.register(flow(named("only", step), name="kid"))
    run = Run(clocked, parent_of("kid", retry=every("1m", 2)))
    assert run.status == "WAITING_RERUN"

    clocked.advance("1m")

    parent, (_, second) = run.get(), all_of(clocked, "kid")
    assert (parent.reason, tasks(parent, "kid")) == ("STEP_FAILED", ["FAILED", "FAILED"])
    assert second.id in parent.error.message and told in parent.error.message


def test_an_optional_child_may_fail(clocked):
    parent = parent_of("kid", optional=True, retry=ONCE)
    parent.step(lambda ctx: [ctx.outputs["kid"], ctx.errors["kid"].type], name="after")
    clocked.register(flow(refuse, name="kid"))

    assert Run(clocked, parent).get().output == [None, "ChildFailed"]


@pytest.mark.parametrize("how", ["cancel", "fail", "step timeout", "timeout", "exit"])
def test_an_ending_cancels_live_children_and_theirs(clocked, how):
    parent = Workflow("parent", timeout="1h" if how == "timeout" else None)
    with parent.parallel():
        parent.child("middle", retry=ONCE, timeout="1h" if how == "step timeout" else None)
        parent.step(lambda ctx: ctx.exit() if ctx.resumed else ctx.pause(), name="leave")
    clocked.register(flow(approve, name="kid"), parent_of("kid", "middle"))
    run = Run(clocked, parent)

    if "timeout" in how:
        clocked.advance("1h")
    else:
        getattr(clocked.client.executions, how.replace("exit", "resume"))(run.id)

    family = all_of(clocked, "middle") + all_of(clocked, "kid")
    assert [(one.status, one.reason) for one in family] == [("CANCELLED", "CANCELLED_BY_PARENT")] * 2
    assert not pending(clocked)


def test_a_child_that_ends_during_an_operators_pause_is_recorded_and_no_new_one_starts(clocked):
    parent = parent_of("kid")
    parent.child("kid", name="again")
    clocked.register(flow(approve, name="kid"))
    run = Run(clocked, parent)
    clocked.client.executions.pause(run.id)

    clocked.client.executions.resume(all_of(clocked, "kid")[0].id, 1)

    assert (run.status, run.get().steps["kid"].output, len(all_of(clocked, "kid"))) == ("PAUSED", 1, 1)
    clocked.client.executions.unpause(run.id)
    assert len(all_of(clocked, "kid")) == 2


def test_an_operators_retry_of_a_child_is_not_heard_and_of_its_parent_makes_a_new_one(clocked):
    clocked.register(kid := flow(refuse, name="kid"))
    run = Run(clocked, parent_of("kid", retry=ONCE))
    clocked.stub(kid, "refuse", last)

    clocked.client.executions.retry(all_of(clocked, "kid")[0].id)
    assert run.status == "FAILED"
    clocked.client.executions.retry(run.id)

    assert run.get().output == "last"
    assert [kid.status for kid in all_of(clocked, "kid")] == ["SUCCEEDED"] * 2


def test_children_nested_too_deep_fail_every_ancestor_at_once(clocked):
    run = Run(clocked, parent_of("parent"))

    family = all_of(clocked, "parent")
    assert len(family) == 33
    assert {(one.status, *tasks(one, "parent")) for one in family} == {
        ("FAILED", "FAILED_WITH_TERMINAL_ERROR")
    }
    assert "33 deep, and the limit is 32" in run.get().error.message


def test_a_child_of_an_unknown_deployment_fails_the_attempt_by_name_until_it_is_deployed(clocked):
    run = Run(clocked, parent_of("kid", retry=every("1m", 2)))
    assert "no deployment named 'kid'" in run.get().steps["kid"].tasks[0].error.message

    clocked.register(flow(last, name="kid"))
    clocked.advance("1m")

    assert run.get().output == "last"


def test_a_child_waits_for_a_worker_unless_it_is_a_test_run(clocked):
    kid = flow(last, name="kid")
    clocked.register(kid)
    clocked.stop_workers()
    real, test = Run(clocked, parent_of("kid", retry=ONCE)), Run(clocked, "parent", test=True)

    clocked.advance("1h")
    clocked.register(kid)

    assert real.get().output == "last" and "LOST" in test.get().error.message


def test_a_childs_event_starts_and_steers_nothing_else(clocked):
    shared = Source("shared", correlate="id")
    kid, other = Workflow("kid", source=shared), Workflow("other", source=shared)
    watcher = Workflow("watcher", key="id", cancel_on=shared)
    kid.step(last)
    other.step(last)
    watcher.step(lambda ctx: ctx.wait_for(shared, 7), name="wait")
    clocked.register(kid, other)
    watching = Run(clocked, watcher, {"id": 7})

    assert Run(clocked, parent_of("kid"), {"id": 7}).get().output == "last"

    assert (watching.status, tasks(watching.get(), "wait")) == ("PAUSED", ["IN_PROGRESS"])
    [born] = all_of(clocked, "kid")
    clocked.client.events.replay(born.event_id)
    assert (len(all_of(clocked, "kid")), all_of(clocked, "other")) == (2, [])


@pytest.mark.parametrize("registered", [True, False])
def test_a_child_can_be_stubbed(clocked, registered):
    parent = parent_of("absent")
    if registered:
        clocked.register(parent)
    clocked.stub(parent, "absent", lambda ctx: 1)
    if not registered:
        clocked.register(parent)
    assert Run(clocked, "parent").get().output == 1

    clocked.stub(parent, "absent", lambda ctx: 2)

    assert Run(clocked, "parent").get().output == 2
    assert parent.steps["absent"].child is not None
