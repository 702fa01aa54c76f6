import re
import threading
from datetime import timedelta

import pytest

from headrace import Workflow
from tests.harness.stack import eventually
from tests.steps.driving import Hang, Run, approve, ending, every, flow, last, named, request, tasks

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
TIMEOUTS = ["timeout", "queue_timeout", "total_timeout"]


def stuck(clocked, timeout, **options):
    """Two executions, of which the second's step `slow` is optional. It will pass `timeout` in a minute."""
    runs = []
    for name in ("needed", "optional"):
        hang, workflow = Hang(), Workflow(name)
        workflow.step(approve)
        workflow.step(
            hang.hang,
            name="slow",
            retry=every("0s", 2),
            optional=name == "optional",
            **{timeout: "1m"},
            **options,
        )
        workflow.step(last)
        runs.append(Run(clocked, workflow))
        if timeout == "queue_timeout":
            clocked.register(flow(approve, last, name=name))
    for run in runs:
        clocked.client.executions.resume(run.id)
    for run in runs:
        for execution in clocked.client.executions.watch(run.id):
            if tasks(execution, "slow") == ["SCHEDULED" if timeout == "queue_timeout" else "IN_PROGRESS"]:
                break
    clocked.patience = "0s"
    return runs


def ended(clocked, run):
    return clocked.client.executions.wait(run.id, timeout="30s")


@pytest.mark.parametrize("timeout", TIMEOUTS)
def test_under_retry_a_timeout_uses_an_attempt_and_the_total_one_uses_all(clocked, timeout):
    needed, optional = stuck(clocked, timeout)
    earlier = [] if timeout == "total_timeout" else ["TIMED_OUT"]

    needed.stays("WAITING" if timeout == "queue_timeout" else "RUNNING", MINUTE * (len(earlier) + 1))

    failed, done = ended(clocked, needed), ended(clocked, optional)
    assert ending(failed) == ("FAILED", "STEP_TIMED_OUT", "TIMED_OUT")
    assert (failed.failed_step, failed.error.message) == ("slow", f"step slow passed its {timeout} of 1m")
    assert (failed.steps["slow"].status, tasks(failed, "slow")) == ("FAILED", [*earlier, "TIMED_OUT"])
    assert (done.output, done.steps["slow"].status) == ("last", "FAILED")
    assert tasks(done, "slow") == [*earlier, "COMPLETED_WITH_ERRORS"]


@pytest.mark.parametrize("timeout", TIMEOUTS)
def test_under_fail_execution_the_first_timeout_ends_it_even_if_the_step_is_optional(clocked, timeout):
    runs = stuck(clocked, timeout, on_timeout="fail_execution")

    runs[0].stays("WAITING" if timeout == "queue_timeout" else "RUNNING", MINUTE)

    for run in runs:
        failed = run.get()
        assert ending(failed) == ("FAILED", "STEP_TIMED_OUT", "TIMED_OUT")
        assert (tasks(failed, "slow"), tasks(failed, "last")) == (["TIMED_OUT"], [])


@pytest.mark.parametrize("timeout", TIMEOUTS)
def test_under_alert_a_timeout_is_logged_and_counted_once_and_changes_nothing(clocked, timeout, capsys):
    def counted():
        page = request("GET", f"{clocked.url}/metrics")[1].decode()
        series = (
            rf'headrace_step_timeout_alerts_total{{deployment="\w+",step="slow",timeout="{timeout}"}} (\S+)'
        )
        return sum(map(float, re.findall(series, page)))

    runs = stuck(clocked, timeout, on_timeout="alert")
    before, counted_before = [run.get() for run in runs], counted()

    clocked.advance("1h")

    assert counted() == counted_before + 2
    alerts = [line for line in capsys.readouterr().err.splitlines() if "a step passed a timeout" in line]
    for run, was in zip(runs, before, strict=True):
        assert (run.get().steps, run.get().history) == (was.steps, was.history)
        assert [(line.level, line.text, line.at) for line in run.logs if line.step == "slow"] == [
            ("WARNING", f"slow passed its {timeout} of 1m", clocked.now - HOUR + MINUTE)
        ]
        assert sum(run.id in line and f"'{timeout}'" in line for line in alerts) == 1


def test_the_total_timeout_counts_waits_between_attempts_but_not_a_pause(clocked):
    def step(ctx):
        if ctx.attempt == 2:
            approve(ctx)
        raise OSError

    run = Run(clocked, flow(step, retry=every("40m", 9), total_timeout="1h"))
    clocked.advance("3d")
    clocked.post(run.urls[0])

    run.stays("WAITING_RERUN", 20 * MINUTE)
    assert run.get().reason == "STEP_TIMED_OUT"


def test_a_suspended_task_has_no_timeout(clocked):
    run = Run(clocked, flow(approve, timeout="1m", queue_timeout="1m", total_timeout="1m"))

    clocked.advance("6d")

    assert tasks(run.get(), "approve") == ["IN_PROGRESS"]


def test_the_deployments_timeout_counts_from_the_first_run_and_includes_delays_and_retries(clocked):
    def broken(ctx):
        raise OSError

    workflow = flow(named("first", lambda ctx: ctx.delay("30m")), limit="1h")
    workflow.step(broken, retry=every("20m", 9))
    run = Run(clocked, workflow, at=clocked.now + 5 * HOUR)

    run.stays("WAITING_RERUN", 6 * HOUR)

    failed = run.get()
    assert (ending(failed), failed.failed_step) == (("FAILED", "TIMED_OUT", "TIMED_OUT"), None)
    assert "timeout of 1h" in failed.error.message
    assert (failed.steps["broken"].status, tasks(failed, "broken")) == (
        None,
        ["FAILED", "FAILED", "CANCELED"],
    )


def test_the_deployments_timeout_stands_still_during_either_kind_of_pause(clocked):
    before, after = named("before", lambda ctx: ctx.delay("10m")), named("after", lambda ctx: ctx.delay("9d"))
    run = Run(clocked, flow(before, approve, after, limit="1h"))
    clocked.advance("3d")
    clocked.post(run.urls[0])
    clocked.advance("20m")
    clocked.client.executions.pause(run.id)
    clocked.advance("3d")
    clocked.client.executions.unpause(run.id)

    run.stays("DELAYED", 30 * MINUTE)
    assert run.get().reason == "TIMED_OUT"


@pytest.mark.parametrize("by", ["timeout", "deployment's timeout", "cancel URL", "operator"])
def test_an_async_step_is_stopped_in_its_worker(clocked, by):
    hang, workflow = Hang(), Workflow("flow", timeout="1h")
    workflow.step(hang.hang, timeout="1m" if by == "timeout" else None, retry=every("1d", 2))
    clocked.patience = "0s"
    run = Run(clocked, workflow)
    ctx = hang.entered.get(timeout=30)
    [wait] = run.get().waiting_on
    assert (wait.kind, wait.step, wait.since) == ("REPORT", "hang", clocked.now)
    assert hang.stopped.empty()

    if by == "cancel URL":
        clocked.post(ctx.cancel_url)
    elif by == "operator":
        clocked.client.executions.cancel(run.id)
    else:
        clocked.advance("1m" if by == "timeout" else "1h")

    assert hang.stopped.get(timeout=30) == 1
    assert tasks(run.get(), "hang") == (["TIMED_OUT", "SCHEDULED"] if by == "timeout" else ["CANCELED"])


async def test_plain_steps_that_hang_for_good_do_not_starve_the_rest(stack):
    release, entered = threading.Event(), []

    def hang(ctx):
        if ctx.event.json() == "hang":
            entered.append(ctx.execution_id)
            release.wait()
        return "ran"

    stack.callback(release.set)
    await stack.add_worker(flow(hang), concurrency=1)
    for _ in range(4):
        [id] = (await stack.client.deliver("flow", "hang")).execution_ids
        await eventually(lambda id=id: id in entered, "the step to be entered", seconds=10)
        await stack.client.executions.cancel(id)

    assert await stack.client.run("flow", None, timeout="30s") == "ran"


@pytest.mark.parametrize("timeout", ["queue_timeout", "total_timeout"])
@pytest.mark.parametrize("way", ["at once", "scheduled", "released"])
def test_a_first_step_times_out_waiting_for_its_first_worker(clocked, timeout, way):
    workflow, hang = Workflow("flow"), Hang()
    workflow.step(hang.hang, name="slow", on_timeout="fail_execution", **{timeout: "1m"})
    clocked.register(workflow)
    clocked.stop_workers()
    client = clocked.client
    if way == "released":
        client.deployments.switch_off("flow")
    [id] = client.deliver("flow", {}, at=clocked.now + HOUR if way == "scheduled" else None).execution_ids
    if way != "at once":
        clocked.advance(HOUR)
    if way == "released":
        client.deployments.switch_on("flow")
        client.deployments.release("flow")

    clocked.advance("59s")
    assert client.executions.get(id).status == "WAITING"
    clocked.advance("1s")
    execution = client.executions.get(id)
    assert (execution.status, execution.reason, tasks(execution, "slow")) == (
        "FAILED",
        "STEP_TIMED_OUT",
        ["TIMED_OUT"],
    )
