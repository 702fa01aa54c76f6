from datetime import timedelta

import pytest

from headrace import InvalidState, NotFound, SyncClient


def test_what_is_delivered_while_off_is_held_and_has_no_job_worker_or_timer(scene):
    was_waiting, was_scheduled = scene.send("idle"), scene.send("idle", after=1)
    assert scene.sql("SELECT execution_id FROM jobs") == [(was_waiting,)]
    assert scene.sql("SELECT execution_id FROM timers") == [(was_scheduled,)]
    for name in ("idle", "flow"):
        scene.deployments.switch_off(name)
    ids = [was_waiting, was_scheduled, scene.send(), scene.send(after=5)]

    scene.advance("2h")

    assert scene.statuses(*ids) == ["HELD"] * 4
    for table in ("jobs", "timers", "tasks"):
        assert scene.sql(f"SELECT * FROM {table}") == []
    scene.advance("400d")
    assert scene.entered == []
    assert [[wait.kind for wait in scene.executions.get(id).waiting_on] for id in ids] == [["HOLD"]] * 4


def test_a_queue_is_held_by_the_time_that_switching_off_returns(scene):
    ids, other = [scene.send("idle") for _ in range(5)], scene.send(after=1)
    draft = scene.send("idle", test=True)

    with SyncClient(scene.clocked.address, actor="on-call") as client:
        off = client.deployments.switch_off("idle")

    assert (off.switched_on, off.switched_by, off.switched_at) == (False, "on-call", scene.clocked.now)
    assert scene.statuses(*ids, other, draft) == ["HELD"] * 5 + ["SCHEDULED", "DRAFT"]
    assert [change.status for change in scene.executions.get(ids[0]).history] == ["WAITING", "HELD"]
    with pytest.raises(NotFound, match="no deployment named 'nothing'"):
        scene.deployments.switch_off("nothing")


def test_a_scheduled_execution_is_held_only_if_the_switch_is_off_when_it_comes_due(scene):
    early, late = scene.send(after=1), scene.send(after=3)
    scene.deployments.switch_off("flow")
    assert scene.statuses(early, late) == ["SCHEDULED", "SCHEDULED"]

    scene.advance("2h")
    scene.deployments.switch_on("flow")
    scene.advance("2h")

    assert scene.statuses(early, late) == ["HELD", "SUCCEEDED"]
    assert scene.started == [late]


def test_what_has_started_carries_on_while_off_and_so_do_test_runs(scene):
    running, delayed = scene.reach("RUNNING", first="block"), scene.reach("DELAYED", first="delay")
    retrying, paused = scene.reach("WAITING_RERUN", first="raise"), scene.reach("PAUSED", first="pause")
    scene.deployments.switch_off("flow")

    scene.mended = True
    scene.gate.set()
    scene.executions.resume(paused)
    test_run = scene.send(test=True)
    scene.advance("1h")

    assert scene.statuses(running, delayed, retrying, paused, test_run) == ["SUCCEEDED"] * 5


def test_neither_registering_nor_switching_on_lets_a_backlog_go(scene):
    scene.deployments.switch_off("flow")
    held = scene.send()

    scene.deploy()
    scene.deploy(steps=("first", "added"))
    assert not scene.deployments.get("flow").switched_on
    with pytest.raises(InvalidState, match=r"flow is off.*switch it on first"):
        scene.deployments.release("flow")
    assert scene.deployments.release("flow", dry_run=True).total == 1
    scene.deployments.switch_on("flow")
    live = scene.send()
    scene.advance("1d")

    assert scene.statuses(held, live) == ["HELD", "SUCCEEDED"]
    scene.finish(scene.deployments.release("flow"))
    assert list(scene.end_of(held).steps) == ["first", "added"]


def test_a_release_takes_ids_then_a_filter_then_all_the_rest(scene):
    scene.deployments.switch_off("flow")
    by_id, by_key = scene.send(), scene.send(key="wanted")
    scene.advance("1h")
    by_time = scene.send()
    scene.advance("1h")
    rest, other = [scene.send(), scene.send()], scene.backlog(1, "idle")
    scene.deployments.switch_on("flow")
    hour = timedelta(hours=1)

    for narrowing, expected in [
        ({"ids": []}, []),
        ({"ids": [by_id, *other, "not an id"]}, [by_id]),
        ({"key": "wanted"}, [by_key]),
        ({"since": scene.clocked.now - hour, "until": scene.clocked.now}, [by_time]),
        ({}, rest),
    ]:
        scene.entered.clear()
        done = scene.finish(scene.deployments.release("flow", **narrowing))
        scene.settle()
        assert (done.status, done.total, done.applied) == ("DONE", len(expected), len(expected))
        assert sorted(scene.started) == expected
    assert scene.statuses(*other) == ["HELD"]


def test_a_release_at_a_rate_goes_oldest_first_and_each_stays_held_until_its_turn(scene):
    ids, began = scene.backlog(5), scene.clocked.now

    release = scene.deployments.release("flow", rate=0.5)
    scene.advance("5s")

    assert scene.statuses(*ids) == ["SUCCEEDED"] * 3 + ["HELD"] * 2
    midway = scene.operations.get(release.id)
    assert (midway.status, midway.total, midway.applied, midway.ended_at) == ("RUNNING", 5, 3, None)
    scene.advance("5s")
    assert scene.started == ids
    turns = [scene.executions.get(id).history[1] for id in ids]
    assert [(turn.status, (turn.at - began).total_seconds()) for turn in turns] == [
        ("WAITING", seconds) for seconds in (0, 2, 4, 6, 8)
    ]
    assert scene.operations.get(release.id).status == "DONE"


def test_a_release_stops_when_told_to_and_when_the_deployment_is_switched_off(scene):
    ids = scene.backlog(6)

    first = scene.deployments.release("flow", rate=1)
    scene.advance("1s")
    stopped = scene.operations.stop(first.id)
    scene.advance("1m")
    assert (stopped.status, stopped.applied) == ("STOPPED", 2)
    assert scene.operations.stop(first.id) == stopped
    assert scene.started == ids[:2]

    second = scene.deployments.release("flow", rate=1)
    scene.advance("1s")
    scene.deployments.switch_off("flow")
    stopped = scene.operations.get(second.id)
    scene.deployments.switch_on("flow")
    scene.advance("1m")
    assert (stopped.status, stopped.total, stopped.applied) == ("STOPPED", 4, 2)
    assert "switched the deployment off" in stopped.message
    assert scene.statuses(*ids) == ["SUCCEEDED"] * 4 + ["HELD"] * 2


def test_what_was_released_or_unpaused_and_has_not_started_is_held_again(scene):
    [released], paused = scene.backlog(1, "idle"), scene.executions.pause(scene.send("idle")).id
    scene.finish(scene.deployments.release("idle"))
    assert scene.statuses(released) == ["WAITING"]

    scene.deployments.switch_off("idle")

    assert scene.statuses(released, paused) == ["HELD", "PAUSED"]
    assert scene.executions.unpause(paused).status == "HELD"
    assert scene.sql("SELECT * FROM jobs") == []


def test_a_released_execution_whose_start_is_still_ahead_waits_for_it(scene):
    scene.deployments.switch_off("flow")
    passed, ahead = scene.send(after=1), scene.send(after=3)
    scene.deployments.switch_on("flow")
    scene.advance("2h")

    scene.finish(scene.deployments.release("flow"))
    scene.advance("59m")

    assert scene.statuses(passed, ahead) == ["SUCCEEDED", "SCHEDULED"]
    scene.advance("1m")
    assert scene.statuses(ahead) == ["SUCCEEDED"]


def test_a_discard_cancels_only_what_is_held_and_a_retry_follows_the_switch(scene):
    paused, ids = scene.reach("PAUSED", first="pause"), scene.backlog(3)
    scene.deployments.switch_off("flow")

    assert scene.executions.cancel(ids[0]).reason == "DISCARDED"
    done = scene.finish(scene.deployments.discard("flow", note="stale"))

    assert (done.total, done.applied, done.refused) == (2, 2, 0)
    discarded = scene.executions.get(ids[1])
    assert (discarded.status, discarded.reason, discarded.note) == ("CANCELLED", "DISCARDED", "stale")
    assert scene.statuses(paused) == ["PAUSED"]
    assert scene.executions.retry(ids[1]).status == "HELD"
    scene.deployments.switch_on("flow")
    assert scene.executions.retry(ids[2]).status == "WAITING"
    scene.settle()
    assert scene.statuses(*ids) == ["CANCELLED", "HELD", "SUCCEEDED"]
    assert scene.started == [paused, ids[2]]
