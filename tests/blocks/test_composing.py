"""What a step can do, and what can happen to it, is the same inside every kind of block."""

from datetime import timedelta

import pytest

from headrace import TerminalError
from tests.blocks.scenes import KINDS, Scene, on_sqlite, turn_of
from tests.steps.driving import ONCE, Hang, Run, every, tasks

MINUTE = timedelta(minutes=1)


@pytest.fixture(params=KINDS)
def scene(request, clocked):
    clocked.patience = "30s"
    return Scene(request.param)


@on_sqlite
def test_a_delay_holds_back_what_follows_in_each_turn(clocked, scene):
    run = Run(clocked, scene.workflow(lambda ctx: ctx.delay(MINUTE) or "slept"))

    for passed in range(len(scene.turns)):
        assert len(scene.passed) == passed
        run.stays("DELAYED", MINUTE)

    scene.check_finished(run, "slept")


@on_sqlite
def test_each_turn_has_its_own_attempts_reruns_and_state(clocked, scene):
    seen = []

    def work(ctx):
        seen.append((turn_of(ctx), ctx.attempt, ctx.reruns, ctx.state))
        if ctx.state is None:
            ctx.rerun(MINUTE, "kept")
        if ctx.attempt == 1:
            raise ValueError("not yet")
        return ctx.state

    run = Run(clocked, scene.workflow(work, retry=every(MINUTE, 2), max_reruns=1))
    run.stays("WAITING_RERUN", 2 * MINUTE * len(scene.turns))

    scene.check_finished(run, "kept")
    assert seen == [
        (turn, *run) for turn in scene.turns for run in [(1, 0, None), (1, 1, "kept"), (2, 1, "kept")]
    ]


def test_each_turn_pauses_with_its_own_urls_and_idempotency_key(clocked, scene):
    urls, keys = [], []

    def work(ctx):
        keys.append(ctx.idempotency_key)
        if ctx.resumed is None:
            urls.append(ctx.resume_url)
            ctx.pause()
        return ctx.resumed.json()

    run = Run(clocked, scene.workflow(work))
    for number in range(len(scene.turns)):
        if number:
            clocked.post(urls[0], "spent")
        assert run.status == "PAUSED"
        clocked.post(urls[-1], number)
        clocked.settle()

    scene.check_finished(run, *range(len(scene.turns)))
    assert keys[::2] == keys[1::2] and len(set(keys)) == len(set(urls)) == len(scene.turns)


@on_sqlite
def test_a_cancel_url_ends_it_all_and_a_retry_goes_on_from_that_turn(clocked, scene):
    urls = []

    def work(ctx):
        if turn_of(ctx) == scene.turns[-1] and not urls:
            urls.append(ctx.cancel_url)
            ctx.pause()
        return "done"

    run = Run(clocked, scene.workflow(work))
    clocked.post(urls[0])
    assert run.get().reason == "CANCELLED_BY_HOOK"

    clocked.client.executions.retry(run.id)
    scene.check_finished(run, "done")


@on_sqlite
def test_an_attempt_that_times_out_is_stopped_and_retried(clocked, scene):
    hang = Hang()

    async def work(ctx):
        return await hang.hang(ctx) if turn_of(ctx) == scene.turns[-1] and ctx.attempt == 1 else "done"

    clocked.register(scene.workflow(work, timeout=MINUTE, retry=every(MINUTE, 2)))
    [id] = clocked.client.deliver("flow", None).execution_ids
    hang.entered.get(timeout=30)
    clocked.patience = "100ms"
    clocked.advance(MINUTE)
    assert hang.stopped.get(timeout=30) == 1
    clocked.patience = "30s"
    clocked.advance(MINUTE)

    execution = clocked.client.executions.get(id)
    assert (execution.reason, len(scene.passed)) == ("FINISHED", len(scene.turns))
    assert tasks(execution, "work") == ["COMPLETED"] * (len(scene.turns) - 1) + ["TIMED_OUT", "COMPLETED"]


@on_sqlite
def test_the_workflows_timeout_spans_all_turns(clocked, scene):
    limit = MINUTE * len(scene.turns) - MINUTE / 4
    run = Run(clocked, scene.workflow(lambda ctx: ctx.delay(MINUTE), limit=limit))

    run.stays("DELAYED", limit)
    assert run.get().reason == "TIMED_OUT"

    clocked.client.executions.retry(run.id)
    run.stays("DELAYED", MINUTE / 4)
    scene.check_finished(run, None)


@on_sqlite
def test_an_optional_step_that_fails_costs_no_turn(clocked, scene):
    def work(ctx):
        if turn_of(ctx) == scene.turns[0]:
            raise ValueError("no")
        return "done"

    scene.check_finished(Run(clocked, scene.workflow(work, optional=True, retry=ONCE)), None, "done")


@on_sqlite
def test_exit_ends_every_block_around_it(clocked, scene):
    execution = Run(clocked, scene.workflow(lambda ctx: ctx.exit("early"))).get()

    assert (execution.reason, execution.output, scene.passed) == ("EXITED", "early", [])
    assert tasks(execution, "then") == tasks(execution, "last") == ["SKIPPED"]


@on_sqlite
def test_switching_off_holds_new_runs_but_not_started_ones_or_test_runs(clocked, scene):
    deployments, length = clocked.client.deployments, MINUTE * len(scene.turns)
    started = Run(clocked, scene.workflow(lambda ctx: ctx.delay(MINUTE) or ctx.is_test))
    deployments.switch_off("flow")
    held = Run(clocked, "flow")
    clocked.advance(length)
    scene.check_finished(started, False)

    scene.passed.clear()
    test = Run(clocked, "flow", test=True)
    clocked.advance(length)
    scene.check_finished(test, True)

    scene.passed.clear()
    assert held.status == "HELD"
    deployments.switch_on("flow")
    deployments.release("flow")
    clocked.advance(length)
    scene.check_finished(held, False)


@on_sqlite
def test_a_new_version_gives_later_turns_new_code_in_the_old_arrangement(clocked, scene):
    run = Run(clocked, scene.workflow(lambda ctx: ctx.delay(MINUTE) or "old"))
    clocked.register(scene.workflow(lambda ctx: "new", then="renamed"))
    clocked.advance(MINUTE)
    assert [(wait.kind, wait.step) for wait in run.get().waiting_on] == [("WORKER", "then")]

    clocked.register(scene.workflow(lambda ctx: "new", optional=True))

    scene.check_finished(run, "old", "new")
    assert run.get().version != clocked.client.deployments.get("flow").version


def failing_once_in(turn):
    failures = [TerminalError("no")]

    def work(ctx):
        if turn_of(ctx) == turn and failures:
            raise failures.pop()
        return "done"

    return work


def test_a_retry_goes_on_from_the_turn_that_failed(clocked, scene):
    run = Run(clocked, scene.workflow(failing_once_in(scene.turns[-1])))
    assert (run.get().reason, run.get().failed_step) == ("STEP_FAILED", "work")

    clocked.client.executions.retry(run.id)

    scene.check_finished(run, "done")


@on_sqlite
def test_a_skip_after_a_failure_passes_over_that_turn_alone(clocked, scene):
    run = Run(clocked, scene.workflow(failing_once_in(scene.turns[0])))

    clocked.client.executions.skip(run.id, "work", "given")
    clocked.client.executions.retry(run.id)

    scene.check_finished(run, "given", "done")


@on_sqlite
def test_an_operator_can_pause_resume_skip_cancel_and_fail(clocked, scene):
    def work(ctx):
        if turn_of(ctx) == scene.turns[0]:
            return ctx.resumed.json() if ctx.resumed else ctx.pause()
        return ctx.pause() if turn_of(ctx) == scene.turns[1] else "done"

    executions, run = clocked.client.executions, Run(clocked, scene.workflow(work))
    for end, reason in [(executions.cancel, "CANCELLED_BY_OPERATOR"), (executions.fail, "FORCED")]:
        assert end(run.id).reason == reason
        executions.retry(run.id)
        assert run.status == "PAUSED"

    executions.pause(run.id)
    executions.resume(run.id, "answer")
    assert (run.status, scene.passed) == ("PAUSED", [])
    executions.unpause(run.id)
    if run.status == "PAUSED":
        executions.skip(run.id, "work", "given")

    scene.check_finished(run, "answer", "given", "done")


@on_sqlite
def test_a_restart_runs_the_block_again_whole_with_new_keys(clocked, scene):
    keys, executions = [], clocked.client.executions
    run = Run(clocked, scene.workflow(lambda ctx: keys.append(ctx.idempotency_key) or ctx.idempotency_key))

    for step in (None, "choice"):
        scene.passed.clear()
        executions.restart(run.id, step)
        clocked.settle()
        scene.check_finished(run, *keys[-len(scene.turns) :])

    assert len(set(keys)) == len(keys) == 3 * len(scene.turns)
