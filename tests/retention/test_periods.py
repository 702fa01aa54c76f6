from datetime import timedelta

import pytest

from headrace import InvalidState, NotFound
from headrace_cli.testing import SyncHeadrace
from tests.store.rows import everything


@pytest.fixture
def environment():
    return {}


@pytest.fixture
def clocked(environment, monkeypatch, new_db):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with SyncHeadrace(new_db) as fixture:
        yield fixture


def deliver(clocked, source="flow", **options):
    receipt = clocked.client.deliver(source, {"then": options.pop("then", None)}, **options)
    clocked.settle()
    return receipt.event_id, receipt.execution_ids[0]


def stored(clocked):
    """The ids of the events and of the executions."""
    client = clocked.client
    return {event.id for event in client.events.list()}, {run.id for run in client.executions.list()}


def test_by_default_both_go_after_90_days_and_leave_no_row(clocked, flow, new_db):
    clocked.register(flow())
    before = clocked._submit(everything(new_db)).result()
    event, execution = deliver(clocked, then="pause")
    [replayed] = clocked.client.events.replay(event).execution_ids
    clocked.settle()
    clocked.client.executions.resume(execution, {"approved": True})
    clocked.client.operations.start("cancel", ids=[replayed])

    clocked.advance(timedelta(days=90, seconds=-1))
    assert stored(clocked) == ({event}, {execution, replayed})
    assert clocked.client.executions.logs(execution)
    clocked.advance("2s")

    after = clocked._submit(everything(new_db)).result()
    assert after | {"workers": None} == before | {"workers": None}
    with pytest.raises(NotFound):
        clocked.client.executions.retry(replayed)


def test_an_execution_counts_from_its_end_and_then_shows_its_input_as_expired(clocked, flow):
    clocked.register(flow())
    event, execution = deliver(clocked, then="pause")
    clocked.advance("30d")
    clocked.client.executions.resume(execution)

    clocked.advance("89d")
    assert stored(clocked) == (set(), {execution})
    shown = clocked.client.executions.get(execution)
    assert (shown.input_expired, shown.event_id, shown.output) == (True, event, [{"then": "pause"}] * 2)

    clocked.advance("25h")
    assert stored(clocked) == (set(), set())


def test_an_event_outlives_its_execution_and_can_be_replayed(clocked, flow):
    clocked.register(flow(retention="365d"), flow("other"))
    (event, execution), _ = deliver(clocked), deliver(clocked, "other")

    clocked.advance("364d")

    assert stored(clocked) == ({event}, set())
    assert clocked.client.events.get(event).execution_ids == [execution]
    [again] = clocked.client.events.replay(event).execution_ids
    assert clocked.client.executions.wait(again, timeout="30s").output == [{"then": None}] * 2


@pytest.mark.parametrize(
    "environment", [{"HEADRACE_EXECUTION_RETENTION": "10d", "HEADRACE_EVENT_RETENTION": "20d"}]
)
def test_each_period_is_a_setting(clocked, flow):
    clocked.register(flow())
    event, execution = deliver(clocked)

    for days, expected in [(9, ({event}, {execution})), (2, ({event}, set())), (10, (set(), set()))]:
        clocked.advance(f"{days}d")
        assert stored(clocked) == expected


def test_a_new_period_applies_to_events_that_are_already_stored(clocked, flow):
    clocked.register(flow("longer", retention="10d"), flow("shorter"))
    (kept, _), _ = deliver(clocked, "longer"), deliver(clocked, "shorter")
    clocked.advance("9d")

    clocked.client.sources.put("longer", retention="30d")
    clocked.client.sources.put("shorter", retention="10d")
    clocked.advance("2d")

    assert stored(clocked)[0] == {kept}


def test_live_executions_finish_with_their_input_and_outputs_long_past_both_periods(clocked, flow):
    clocked.register(flow(retention="1h"), flow("off", retention="1h"))
    client = clocked.client
    client.deployments.switch_off("off")
    _, held = deliver(clocked, "off", then="held")
    _, paused = deliver(clocked, then="pause")
    _, scheduled = deliver(clocked, then="later", at=clocked.now + timedelta(days=401))
    for _ in range(4):
        clocked.advance("100d")
    assert [client.executions.get(id).status for id in (held, paused, scheduled)] == [
        "HELD",
        "PAUSED",
        "SCHEDULED",
    ]

    client.deployments.switch_on("off")
    client.deployments.release("off")
    client.executions.resume(paused)
    clocked.advance("1d")

    for id, then in [(held, "held"), (paused, "pause"), (scheduled, "later")]:
        assert client.executions.get(id).output == [{"then": then}] * 2
    assert stored(clocked)[0] == set()


@pytest.mark.parametrize("live", ["sibling", "replay"])
def test_an_event_stays_for_whichever_of_its_executions_is_live(clocked, flow, live):
    clocked.register(flow(retention="1d"), flow("off", source="flow"))
    if live == "sibling":
        clocked.client.deployments.switch_off("off")
    event, _ = deliver(clocked)
    if live == "replay":
        clocked.client.deployments.switch_off("off")
        clocked.client.events.replay(event, deployment="off")

    clocked.advance("100d")

    [held] = clocked.client.executions.list()
    assert (held.status, held.input_expired) == ("HELD", False)
    assert clocked.client.events.get(event).json() == {"then": None}


@pytest.mark.parametrize(("period", "further"), [(30, 7), (2, 2)])
def test_after_a_failure_the_event_stays_a_week_or_its_period_if_shorter(clocked, flow, period, further):
    clocked.register(flow(retention=f"{period}d"))
    (_, retried), (_, left) = deliver(clocked, then="pause"), deliver(clocked, then="pause")
    clocked.advance("40d")
    for id in (retried, left):
        clocked.client.executions.fail(id)

    clocked.advance(timedelta(days=further, seconds=-1))
    assert not clocked.client.executions.get(left).input_expired
    clocked.client.executions.retry(retried)
    clocked.advance("2s")

    assert clocked.client.executions.get(left).input_expired
    clocked.client.executions.resume(retried)
    assert clocked.client.executions.wait(retried, timeout="30s").output == [{"then": "pause"}] * 2


@pytest.mark.parametrize("age", ["2d", "8d"], ids=["key remembered", "key forgotten"])
def test_with_its_event_expired_nothing_runs_again_and_each_refusal_says_so(clocked, flow, age):
    clocked.register(flow(retention="1d"))
    client = clocked.client
    event, execution = deliver(clocked, then="fail")

    clocked.advance(age)

    for revive in (client.executions.retry, client.executions.restart):
        with pytest.raises(InvalidState, match="its event has expired"):
            revive(execution)
    for use in (client.events.get, client.events.replay):
        with pytest.raises(NotFound, match="expire"):
            use(event)
    retrying, replaying = (
        client.operations.start("retry", ids=[execution]),
        client.operations.replay(source="flow"),
    )
    clocked.settle()
    assert client.operations.get(retrying.id).refused == 1
    assert client.operations.get(replaying.id).total == 0
    [shown] = client.executions.list()
    assert (shown.status, shown.input_expired) == ("FAILED", True)


@pytest.mark.parametrize(("period", "remembered"), [("1h", 7), ("30d", 30)])
def test_a_key_is_remembered_as_long_as_its_event_and_at_least_a_week(clocked, flow, period, remembered):
    clocked.register(flow(retention=period))
    event, execution = deliver(clocked, key="order-7")

    clocked.advance("1d")
    clocked.advance(timedelta(days=remembered - 1, seconds=-1))
    repeat = clocked.client.deliver("flow", {}, key="order-7")
    assert (repeat.duplicate, repeat.event_id, repeat.execution_ids) == (True, event, [execution])

    clocked.advance("2s")
    assert not clocked.client.deliver("flow", {}, key="order-7").duplicate


def test_an_event_kept_for_its_key_has_lost_its_body_and_headers(clocked, flow, new_db):
    clocked.register(flow(retention="1h"))
    deliver(clocked, then="personal", headers={"x-about": "personal"})

    clocked.advance("2h")

    [row] = clocked._submit(everything(new_db)).result()["events"]
    assert "personal" not in repr(row)
