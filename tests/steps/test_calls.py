"""delay, rerun, exit and cancel, and the statuses and endings that they lead to."""

import asyncio
from datetime import timedelta

from headrace import TerminalError, Workflow
from tests.steps.driving import ONCE, Run, ending, every, flow, last, named, statuses, tasks

LIMIT = 2 << 20


def test_a_delay_finishes_its_step_and_holds_back_what_follows(clocked):
    def first(ctx):
        ctx.delay("1h")
        return 1

    def second(ctx):
        ctx.delay(1500)
        return ctx.outputs["first"] + 1

    began = clocked.now
    run = Run(clocked, flow(first, second))
    delayed = run.get()
    assert ending(delayed) == ("DELAYED", None, "RUNNING")
    assert (delayed.steps["first"].status, delayed.steps["first"].output) == ("SUCCEEDED", 1)
    assert (delayed.steps["second"].status, tasks(delayed, "second")) == (None, [])
    [wait] = delayed.waiting_on
    assert (wait.kind, wait.step, wait.since, wait.until) == (
        "TIMER",
        "first",
        began,
        began + timedelta(hours=1),
    )

    run.stays("DELAYED", timedelta(hours=1))
    assert run.get().output is None
    run.stays("DELAYED", timedelta(milliseconds=1500))

    done = run.get()
    assert (ending(done), done.output, done.waiting_on) == (("SUCCEEDED", "FINISHED", "COMPLETED"), 2, [])
    assert statuses(done) == ["WAITING", "RUNNING", "DELAYED", "WAITING", "RUNNING", "DELAYED", "SUCCEEDED"]
    assert done.steps["second"].tasks[0].started_at == began + timedelta(hours=1)
    assert done.history[-1].at == done.ended_at == clocked.now
    assert all(change.cause and change.actor for change in done.history)


def test_a_delay_is_forgotten_with_the_attempt_that_asked_for_it(clocked):
    def first(ctx):
        if ctx.attempt == 1:
            ctx.delay("1h")
            raise OSError

    assert Run(clocked, flow(first, last, retry=every("0s", 2))).status == "SUCCEEDED"


def test_a_rerun_is_the_same_task_with_its_state_and_uses_no_attempt(clocked):
    seen = []

    def poll(ctx):
        seen.append((ctx.attempt, ctx.reruns, ctx.state))
        match ctx.reruns:
            case 0:
                ctx.rerun("1m", {"cursor": 10**30})
            case 1:
                ctx.rerun(0)
            case 2:
                ctx.rerun(0, None)

    run = Run(clocked, flow(poll, retry=ONCE))
    waiting = run.get()
    assert ending(waiting) == ("WAITING_RERUN", None, "RUNNING")
    assert (waiting.steps["poll"].status, tasks(waiting, "poll")) == ("WAITING_RERUN", ["SCHEDULED"])
    [wait] = waiting.waiting_on
    assert (wait.kind, wait.since, wait.until) == ("TIMER", clocked.now, clocked.now + timedelta(minutes=1))
    assert "rerun 1 of step poll" in wait.description

    run.stays("WAITING_RERUN", timedelta(minutes=1))

    assert tasks(run.get(), "poll") == ["COMPLETED"]
    assert seen == [(1, 0, None), (1, 1, {"cursor": 10**30}), (1, 2, {"cursor": 10**30}), (1, 3, None)]


def test_a_step_fails_and_says_so_past_max_reruns(clocked):
    for most in (0, 3):
        seen = []

        def poll(ctx, seen=seen):
            seen.append(ctx.reruns)
            ctx.rerun(0)

        failed = Run(clocked, flow(poll, name=f"most{most}", max_reruns=most)).get()
        assert ending(failed) == ("FAILED", "STEP_FAILED", "FAILED")
        assert f"max_reruns={most}" in failed.error.message
        assert seen == list(range(most + 1))


def test_state_may_be_as_large_as_an_output_and_no_larger(clocked):
    seen = []

    def grow(ctx):
        seen.append(ctx.state)
        ctx.rerun(0, "x" * (LIMIT - 2 + ctx.reruns))

    failed = Run(clocked, flow(grow)).get()

    assert seen == [None, "x" * (LIMIT - 2)]
    assert tasks(failed, "grow") == ["FAILED_WITH_TERMINAL_ERROR"]
    assert "2,097,153 bytes, over the limit of 2,097,152" in failed.error.message


def test_exit_succeeds_with_its_output_and_skips_the_later_steps(clocked):
    def early(ctx):
        ctx.exit({"why": "nothing to do"})

    done = Run(clocked, flow(named("before"), early, last)).get()

    assert (ending(done), done.output) == (("SUCCEEDED", "EXITED", "COMPLETED"), {"why": "nothing to do"})
    assert (done.steps["early"].status, tasks(done, "early")) == ("SUCCEEDED", ["COMPLETED"])
    assert (done.steps["last"].status, tasks(done, "last")) == (None, ["SKIPPED"])
    assert clocked.client.run("flow", None) == {"why": "nothing to do"}


def test_cancel_completes_its_step_and_keeps_any_text_as_the_reason(clocked):
    def refuse(ctx):
        ctx.cancel("out of stock \0 \ud800")

    done = Run(clocked, flow(refuse, last, optional=True)).get()

    assert ending(done) == ("CANCELLED", "CANCELLED_BY_STEP", "TERMINATED")
    assert (done.steps["refuse"].status, tasks(done, "refuse")) == ("SUCCEEDED", ["COMPLETED"])
    assert tasks(done, "last") == []
    assert done.note == r"out of stock \0 \ud800"
    assert done.note in done.history[-1].cause


def test_except_exception_does_not_catch_the_calls_that_stop_a_step(clocked):
    calls = {
        "WAITING_RERUN": lambda ctx: ctx.rerun("1h"),
        "PAUSED": lambda ctx: ctx.pause(),
        "SUCCEEDED": lambda ctx: ctx.exit(),
        "CANCELLED": lambda ctx: ctx.cancel(),
    }

    def plain(ctx):
        try:
            calls[ctx.event.json()](ctx)
        except Exception:
            raise TerminalError("caught") from None
        raise TerminalError("returned")

    async def in_a_task_group(ctx):
        async def inner():
            plain(ctx)

        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(inner())
                group.create_task(inner())
                group.create_task(asyncio.sleep(60))
        except Exception:
            raise TerminalError("caught") from None

    for step in (plain, in_a_task_group):
        clocked.register(flow(step, name=step.__name__))
        assert [Run(clocked, step.__name__, status).status for status in calls] == list(calls)


def test_a_bad_duration_fails_the_step_with_its_cause(clocked):
    calls = {
        "the delay is -1 milliseconds": lambda ctx: ctx.delay(-1),
        "the delay is 1.5, which is not a duration": lambda ctx: ctx.delay(1.5),
        "the delay is True": lambda ctx: ctx.delay(True),
        "the time until the rerun is '-5s'": lambda ctx: ctx.rerun("-5s"),
        "between zero and 100 years": lambda ctx: ctx.rerun(10**30),
        "expires_in is 30, which is not a duration": lambda ctx: ctx.pause(30),
        "expires_in is '99999d'": lambda ctx: ctx.pause("99999d"),
        "on_expiry is 'ignore'": lambda ctx: ctx.pause(on_expiry="ignore"),
    }
    clocked.register(flow(named("call", lambda ctx: calls[ctx.event.json()](ctx)), retry=ONCE))

    for cause in calls:
        assert cause in Run(clocked, "flow", cause).get().error.message


def test_the_longest_durations_are_stored_and_shown(clocked):
    longest = timedelta(days=36525)
    workflow = Workflow("flow", timeout=longest)
    calls = [lambda ctx: ctx.delay(longest), lambda ctx: ctx.rerun(longest), lambda ctx: ctx.pause(longest)]
    workflow.step(
        lambda ctx: calls[ctx.event.json()](ctx), name="call", timeout=longest, total_timeout=longest
    )
    clocked.register(workflow)

    for number in range(len(calls)):
        assert Run(clocked, "flow", number).get().waiting_on[0].until == clocked.now + longest


def test_the_idempotency_key_changes_only_with_the_step_the_execution_and_a_restart(clocked):
    keys = []

    def charge(ctx):
        keys.append(ctx.idempotency_key)
        if ctx.attempt == 1:
            raise OSError
        if ctx.reruns == 0:
            ctx.rerun(0)
        if not ctx.expired:
            ctx.pause("0s", on_expiry="resume")

    run = Run(clocked, flow(charge, named("ship", lambda ctx: ctx.idempotency_key), retry=every("0s", 2)))
    of_ship = run.get().output
    assert keys == [keys[0]] * 4

    clocked.client.executions.restart(run.id)
    clocked.settle()
    Run(clocked, "flow")
    assert len({of_ship, *keys}) == 4
