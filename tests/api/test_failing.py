import asyncio
import pickle
import re
import sys
from datetime import timedelta
from itertools import pairwise

import pytest

from headrace import ExecutionFailed, Retry, TerminalError, Workflow


def fail(ctx):
    raise ValueError(f"attempt {ctx.attempt}")


def never(ctx):
    return "reached"


async def test_a_retry_repeats_only_the_step_that_failed(deploy, finish):
    ran = []

    def first(ctx):
        ran.append("first")
        return 5

    async def flaky(ctx):
        ran.append("flaky")
        return ctx.outputs["first"] if ctx.attempt == 3 else fail(ctx)

    await deploy(first, flaky, retry=Retry(attempts=3, delay="10ms"))

    execution = await finish()

    assert (execution.status, execution.output, execution.error) == ("SUCCEEDED", 5, None)
    assert ran == ["first", "flaky", "flaky", "flaky"]
    assert [(task.attempt, task.status, str(task.error)) for task in execution.steps["flaky"].tasks] == [
        (1, "FAILED", "ValueError: attempt 1"),
        (2, "FAILED", "ValueError: attempt 2"),
        (3, "COMPLETED", "None"),
    ]
    assert [change.status for change in execution.history].count("WAITING_RERUN") == 2


async def test_no_retry_starts_before_its_backoff_has_passed(deploy, finish):
    least = {"fixed": [20, 20, 20], "linear": [20, 40, 60], "exponential": [20, 40, 80]}
    for backoff in least:
        await deploy(fail, name=backoff, retry=Retry(4, "20ms", backoff, jitter=0))

    for execution in await asyncio.gather(*(finish(source=backoff) for backoff in least)):
        tasks = execution.steps["fail"].tasks
        for (before, after), wait in zip(pairwise(tasks), least[execution.deployment], strict=True):
            assert after.started_at - before.ended_at >= timedelta(milliseconds=wait)


async def test_between_attempts_an_execution_waits_for_a_timer_capped_at_max_delay(stack, deploy):
    await deploy(fail, never, retry=Retry(delay="3h", max_delay="2h", jitter=0))
    [id] = (await stack.client.deliver("flow", {})).execution_ids

    execution = await stack.client.executions.wait(id, status="WAITING_RERUN")

    assert (execution.status, execution.workflow_status, execution.error) == (
        "WAITING_RERUN",
        "RUNNING",
        None,
    )
    assert [step.status for step in execution.steps.values()] == ["WAITING_RERUN", None]
    assert [task.status for task in execution.steps["fail"].tasks] == ["FAILED", "SCHEDULED"]
    [wait] = execution.waiting_on
    assert (wait.kind, wait.step, wait.until - wait.since) == ("TIMER", "fail", timedelta(hours=2))
    assert [change.status for change in execution.history] == ["WAITING", "RUNNING", "WAITING_RERUN"]


async def test_run_raises_once_a_step_has_used_up_its_attempts(stack, deploy):
    await deploy(fail, never, retry=Retry(attempts=2, delay="0s"))

    with pytest.raises(ExecutionFailed) as raised:
        await stack.client.run("flow", {})

    execution = raised.value.execution
    assert str(raised.value) == (
        f"execution {execution.id} of flow ended FAILED (STEP_FAILED) in step fail: ValueError: attempt 2"
    )
    assert (execution.workflow_status, execution.output, execution.waiting_on) == ("FAILED", None, [])
    assert [(step.status, len(step.tasks)) for step in execution.steps.values()] == [("FAILED", 2), (None, 0)]
    assert "in fail\n" in execution.error.traceback
    assert "headrace_worker" not in execution.error.traceback
    assert pickle.loads(pickle.dumps(raised.value)).execution == execution


async def test_a_terminal_error_is_not_retried(deploy, finish):
    class Declined(TerminalError):
        pass

    def charge(ctx):
        raise Declined("no funds")

    await deploy(charge, never)

    execution = await finish()

    assert (execution.status, execution.reason, execution.failed_step) == ("FAILED", "STEP_FAILED", "charge")
    assert str(execution.error) == "Declined: no funds"
    assert [task.status for task in execution.steps["charge"].tasks] == ["FAILED_WITH_TERMINAL_ERROR"]


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


async def test_no_way_of_leaving_a_step_stops_the_worker(stack, finish):
    def plain(ctx):
        match ctx.event.json():
            case "SystemExit":
                sys.exit(3)
            case "StopIteration":
                next(iter([]))
            case "KeyboardInterrupt":
                raise KeyboardInterrupt
            case "CancelledError":
                raise asyncio.CancelledError
            case "Unprintable":
                raise Unprintable
        return "alive"

    async def coroutine(ctx):
        return plain(ctx)

    flows = [Workflow("plain"), Workflow("coroutine")]
    for flow, step in zip(flows, (plain, coroutine), strict=True):
        flow.step(retry=Retry(attempts=2, delay="0s"))(step)
    await stack.add_worker(*flows)

    for source in ("plain", "coroutine"):
        for kind in ("SystemExit", "StopIteration", "KeyboardInterrupt", "CancelledError", "Unprintable"):
            execution = await finish(kind, source)
            assert [task.status for task in execution.steps[source].tasks] == ["FAILED", "FAILED"]
            assert kind in str(execution.error)
        assert await stack.client.run(source, None) == "alive"


async def test_an_output_that_cannot_be_encoded_fails_once_and_says_why(deploy, finish):
    def give(ctx):
        return {"object": [object()], "float": float("nan")}[ctx.event.json()]

    await deploy(give, never)

    for cause in ("object", "float"):
        execution = await finish(cause)
        assert [task.status for task in execution.steps["give"].tasks] == ["FAILED_WITH_TERMINAL_ERROR"]
        assert re.match(
            f"the output of step give cannot be encoded as JSON: .*{cause}.*; use ", execution.error.message
        )
