from datetime import timedelta
from itertools import pairwise

import pytest

from headrace import Retry, TerminalError
from tests.steps.driving import Run, ending, every, flow, named, tasks


def broken(ctx):
    raise OSError(f"attempt {ctx.attempt}")


def waits(execution):
    attempts = execution.steps["broken"].tasks
    return [(after.started_at - before.ended_at).total_seconds() for before, after in pairwise(attempts)]


@pytest.mark.parametrize(
    ("backoff", "seconds"),
    [("fixed", [3, 3, 3, 3]), ("linear", [3, 6, 9, 11]), ("exponential", [3, 6, 11, 11])],
)
def test_each_retry_is_a_new_task_that_waits_exactly_its_backoff(clocked, backoff, seconds):
    run = Run(clocked, flow(broken, retry=Retry(5, "3s", backoff, max_delay="11s", jitter=0)))
    waiting = run.get()
    assert (waiting.steps["broken"].status, waiting.error) == ("WAITING_RERUN", None)
    assert tasks(waiting, "broken") == ["FAILED", "SCHEDULED"]
    assert "attempt 2 at step broken" in waiting.waiting_on[0].description

    run.stays("WAITING_RERUN", timedelta(seconds=sum(seconds)))

    failed = run.get()
    assert waits(failed) == seconds
    assert ending(failed) == ("FAILED", "STEP_FAILED", "FAILED")
    assert (failed.steps["broken"].status, tasks(failed, "broken")) == ("FAILED", ["FAILED"] * 5)
    assert (failed.failed_step, str(failed.error)) == ("broken", "OSError: attempt 5")


def test_by_default_a_step_has_six_attempts_whose_waits_double_with_jitter(clocked):
    run = Run(clocked, flow(broken))
    clocked.advance("1h")

    shares = [wait / plain for wait, plain in zip(waits(run.get()), [2, 4, 8, 16, 32], strict=True)]
    assert all(1 <= share <= 1.1 for share in shares)
    assert len(set(shares)) > 1


def test_a_terminal_error_is_not_retried(clocked):
    def refuse(ctx):
        raise TerminalError("no such card")

    failed = Run(clocked, flow(refuse)).get()

    assert ending(failed) == ("FAILED", "STEP_FAILED", "FAILED")
    assert (failed.steps["refuse"].status, tasks(failed, "refuse")) == (
        "FAILED",
        ["FAILED_WITH_TERMINAL_ERROR"],
    )


def test_later_steps_go_on_after_an_optional_one_fails_in_any_way(clocked):
    def extra(ctx):
        match ctx.event.json():
            case "OSError":
                raise OSError
            case "TerminalError":
                raise TerminalError
            case "TooManyReruns":
                ctx.rerun(0)
        return object()

    def report(ctx):
        return [ctx.outputs["extra"], {step: error.type for step, error in ctx.errors.items()}]

    clocked.register(flow(extra, named("between"), report, optional=True, retry=every("0s", 2), max_reruns=1))

    for error, retried in {
        "OSError": 1,
        "TerminalError": 0,
        "TooManyReruns": 0,
        "InvalidArgument": 0,
    }.items():
        done = Run(clocked, "flow", error).get()
        assert (done.reason, done.error, done.failed_step) == ("FINISHED", None, None)
        assert done.output == [None, {"extra": error}]
        assert done.steps["extra"].status == "FAILED"
        assert tasks(done, "extra") == ["FAILED"] * retried + ["COMPLETED_WITH_ERRORS"]


def test_an_execution_whose_optional_last_step_fails_has_no_output(clocked):
    clocked.register(flow(broken, optional=True, retry=every("0s", 1)))
    assert clocked.client.run("flow", None) is None


def test_state_and_what_resumed_a_step_last_across_its_retries(clocked):
    seen = []

    def step(ctx):
        if ctx.state is None:
            clocked.post(ctx.resume_url, "yes")
            ctx.rerun(0, "kept")
        if ctx.resumed is None:
            ctx.pause()
        seen.append((ctx.attempt, ctx.state, ctx.resumed.json()))
        raise OSError

    Run(clocked, flow(step, retry=every("0s", 3)))

    assert seen == [(1, "kept", "yes"), (2, "kept", "yes"), (3, "kept", "yes")]
