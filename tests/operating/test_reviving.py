"""Skip, retry and restart, and what retention leaves for them."""

import pytest

from headrace import InvalidState, NotFound
from tests.operating.scene import task_statuses


def test_skipping_the_current_step_goes_on_with_the_given_output(scene):
    for status, order in [("PAUSED", "pause"), ("WAITING_RERUN", "raise")]:
        id = scene.reach(status, second=order)

        scene.executions.skip(id, "second", {"by": "hand"})

        ended = scene.end_of(id)
        assert (ended.status, ended.steps["second"].status) == ("SUCCEEDED", None)
        assert task_statuses(ended)["second"][-1] == "SKIPPED"
        assert scene.steps_of(id) == ["first", "second", "third"]
        assert scene.entered[-1].outputs == {"first": "first 1", "second": {"by": "hand"}}


def test_a_step_that_is_skipped_ahead_of_time_is_passed_over_when_it_is_reached(scene):
    running, unstarted, wholly = (
        scene.reach("RUNNING", first="block"),
        scene.send(after=1),
        scene.send(after=1),
    )
    with pytest.raises(InvalidState, match="has step first; wait for it"):
        scene.executions.skip(running, "first")

    scene.executions.skip(running, "second", 2)
    with pytest.raises(InvalidState, match="already finished or been skipped"):
        scene.executions.skip(running, "second", 3)
    scene.executions.skip(unstarted, "first", 1)
    scene.executions.skip(unstarted, "third", 3)
    for step in ("third", "first", "second"):
        scene.executions.skip(wholly, step, step)
    scene.gate.set()
    scene.advance("1h")

    assert [(entered.execution_id, entered.step, entered.outputs) for entered in scene.entered] == [
        (running, "first", {}),
        (running, "third", {"first": "first 1", "second": 2}),
        (unstarted, "second", {"first": 1}),
    ]
    assert [scene.end_of(id).output for id in (running, unstarted, wholly)] == ["third 1", 3, "third"]


def test_a_failed_step_can_be_skipped_ahead_of_a_retry_and_a_succeeded_one_cannot(scene):
    id, last = scene.reach("FAILED", second="fail"), scene.reach("FAILED", third="fail")
    with pytest.raises(InvalidState, match="is FAILED: step first has already finished"):
        scene.executions.skip(id, "first")

    skipped = scene.executions.skip(id, "second")
    assert (skipped.status, skipped.error.message) == ("FAILED", "it broke")
    scene.executions.retry(id)

    assert task_statuses(scene.end_of(id))["second"] == ["FAILED_WITH_TERMINAL_ERROR", "SKIPPED"]
    assert scene.entered[-1].outputs == {"first": "first 1", "second": None}
    scene.executions.skip(last, "third", "made up")
    finished = scene.executions.retry(last)
    assert (finished.status, finished.output, finished.error) == ("SUCCEEDED", "made up", None)


def test_a_retry_goes_on_from_the_unfinished_step_with_fresh_attempts_and_the_same_key(scene):
    id, cancelled = scene.send(second="raise"), scene.reach("CANCELLED", second="cancel")
    scene.advance("1h")
    assert scene.executions.get(id).failed_step == "second"

    reply = scene.executions.retry(id)
    assert (reply.reason, reply.error, reply.failed_step, reply.ended_at) == (None, None, None, None)
    scene.settle()
    scene.mended = True
    assert scene.executions.retry(cancelled).note is None
    scene.advance("1h")

    attempts = [entered for entered in scene.entered if entered[:2] == (id, "second")]
    assert [entered.attempt for entered in attempts] == [1, 2, 1, 2]
    assert len({entered.key for entered in attempts}) == 1
    assert attempts[-1].outputs == {"first": "first 1"}
    assert task_statuses(scene.end_of(id))["second"] == ["FAILED", "FAILED", "FAILED", "COMPLETED"]
    assert scene.steps_of(cancelled) == ["first", "second", "second", "third"]
    assert scene.executions.count(status="SUCCEEDED") == 2
    assert scene.executions.count(failed_step="second") == 0


def test_a_retry_has_a_fresh_timeout_and_keeps_a_delay_or_a_pause_that_was_cut_short(scene):
    scene.deploy("limited", timeout="40m")
    limited = scene.send("limited", first="delay")
    paused = scene.executions.cancel(scene.reach("PAUSED", first="pause")).id
    scene.advance("40m")
    assert scene.executions.get(limited).reason == "TIMED_OUT"

    assert scene.executions.retry(limited).status == "DELAYED"
    scene.executions.retry(paused)
    scene.advance("20m")

    assert scene.statuses(limited, paused) == ["SUCCEEDED", "PAUSED"]
    assert scene.steps_of(limited) == ["first", "second", "third"]


def test_a_restart_runs_steps_again_with_new_keys_and_earlier_tasks_stay_visible(scene):
    id = scene.reach("SUCCEEDED")

    reply = scene.executions.restart(id, "second")
    assert [(step.status, step.output) for step in reply.steps.values()] == [
        ("SUCCEEDED", "first 1"), (None, None), (None, None),
    ]  # fmt: skip
    assert (reply.output, scene.end_of(id).output) == (None, "third 2")
    scene.executions.restart(id)
    ended = scene.end_of(id)

    assert [(entered.step, entered.outputs) for entered in scene.entered[3:]] == [
        ("second", {"first": "first 1"}),
        ("third", {"first": "first 1", "second": "second 2"}),
        ("first", {}),
        ("second", {"first": "first 2"}),
        ("third", {"first": "first 2", "second": "second 3"}),
    ]
    assert len({entered.key for entered in scene.entered}) == 8
    assert (ended.restarts, ended.output) == (2, "third 3")
    assert [len(step.tasks) for step in ended.steps.values()] == [2, 3, 3]


def test_only_a_restart_from_the_top_takes_the_current_version_and_minds_the_switch(scene):
    ids = retried, from_step, from_top = [scene.reach("FAILED", second="fail") for _ in range(3)]
    old = scene.executions.get(retried).version
    with pytest.raises(InvalidState, match="never reached step third"):
        scene.executions.restart(from_step, "third")
    scene.mended = True
    scene.deploy(steps=("first", "second", "third", "added"))
    scene.deployments.switch_off("flow")

    scene.executions.retry(retried)
    scene.executions.restart(from_step, "second")
    assert scene.executions.restart(from_top).status == "HELD"
    scene.settle()
    assert scene.statuses(*ids) == ["SUCCEEDED", "SUCCEEDED", "HELD"]
    scene.finish(scene.deployments.switch_on("flow") and scene.deployments.release("flow"))

    new = scene.deployments.get("flow").version
    assert new != old
    assert [(ended.version, ended.output) for ended in map(scene.end_of, ids)] == [
        (old, "third 1"), (old, "third 1"), (new, "added 1"),
    ]  # fmt: skip


def test_retention_takes_all_that_hangs_on_an_ended_execution_and_ended_operations(scene):
    def busy():
        id = scene.reach("PAUSED", first="pause", second="fail")
        scene.executions.resume(id, {"some": "data"})
        return scene.end_of(id).id

    gone, revived = busy(), busy()
    held = scene.backlog(10)
    ended = scene.deployments.release("flow", dry_run=True)
    scene.advance("89d")
    scene.executions.retry(revived)
    running = scene.deployments.discard("flow", rate=1e-5)
    tables = ("tasks", "history", "log_lines", "answers", "attachments")
    for table in tables:
        assert (gone,) in scene.sql(f"SELECT execution_id FROM {table}")

    scene.advance("25h")

    for table in tables:
        owners = scene.sql(f"SELECT execution_id FROM {table}")
        assert (gone,) not in owners
        assert (revived,) in owners
    for call in (
        scene.executions.get,
        scene.executions.logs,
        scene.executions.retry,
        scene.executions.restart,
    ):
        with pytest.raises(NotFound):
            call(gone)
    assert scene.statuses(revived, held[-1]) == ["FAILED", "HELD"]
    assert [operation.id for operation in scene.operations.list()] == [running.id]
    with pytest.raises(NotFound):
        scene.operations.get(ended.id)
