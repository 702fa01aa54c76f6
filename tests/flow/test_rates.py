import pytest

from headrace import Concurrency, Rate, TerminalError
from tests.flow.lines import Starts, limited, line_up, states
from tests.harness.stored import pending
from tests.steps.driving import Run, every, last


@pytest.fixture
def starts(clocked):
    return Starts(clocked)


@pytest.fixture(params=["workflow", "step"])
def rated(request, starts):
    def rated(**limits):
        return limited(starts.step, **limits) if request.param == "workflow" else limited(starts.step, limits)

    return rated


def test_a_rate_is_a_sliding_window_that_allows_bursts(clocked, starts, rated):
    clocked.register(rated(rate=Rate(3, per="1m")))
    Run(clocked, "flow", 0)
    clocked.advance("50s")
    runs = [Run(clocked, "flow", number) for number in range(1, 8)]
    assert "rate limit of 3 per 1m" in str(runs[-1].get().waiting_on[0])

    clocked.advance("10m")

    assert starts.times == [0, 50, 50, 60, 110, 110, 120, 170]
    assert sorted(starts) == list(enumerate(starts.times)) and not pending(clocked)


def test_a_time_with_no_worker_saves_up_no_starts(clocked, starts, rated):
    clocked.register(workflow := rated(rate=Rate(2, per="1m")))
    line_up(clocked, 7)
    clocked.stop_workers()
    clocked.advance("10m")

    clocked.register(workflow)
    clocked.advance("10m")

    assert starts.times == [0, 0, 600, 600, 660, 660, 720]


def test_one_that_is_cancelled_before_it_starts_uses_none_of_the_rate(clocked, starts, rated):
    clocked.register(workflow := rated(rate=Rate(1, per="1m")))
    _, cancelled, _ = line_up(clocked, 3)
    clocked.stop_workers()
    clocked.advance("1m")

    clocked.client.executions.cancel(cancelled.id)
    clocked.register(workflow)

    clocked.settle()
    assert starts.times == [0, 60]


def test_a_key_at_its_rate_holds_no_slot_that_other_keys_share(clocked, starts, rated):
    clocked.register(rated(rate=Rate(1, per="1m", key="to"), concurrency=Concurrency(1)))

    runs = [Run(clocked, "flow", {"to": to}) for to in "aaab"]

    assert states(runs) == ["SUCCEEDED", "LIMIT", "LIMIT", "SUCCEEDED"]


def test_retries_and_reruns_are_starts_of_a_step(clocked, starts):
    def work(ctx):
        starts.step(ctx)
        if ctx.attempt == 1:
            raise ConnectionError
        if ctx.reruns == 0:
            ctx.rerun(0)

    Run(clocked, limited(work, {"rate": Rate(1, per="1m"), "retry": every("1s", 2)}))
    clocked.advance("10m")

    assert starts.times == [0, 60, 120]


def test_undo_steps_have_limits_of_their_own(clocked, starts):
    def refuse(ctx):
        raise TerminalError("no")

    workflow = limited(last)
    workflow.step(refuse)
    workflow.undo("work", name="unwork", rate=Rate(1, per="1m", key="to"))(starts.step)
    clocked.register(workflow)
    for to in "aab":
        Run(clocked, "flow", {"to": to})

    clocked.advance("10m")

    assert starts == [({"to": "a"}, 0), ({"to": "b"}, 0), ({"to": "a"}, 60)]


def test_a_deploy_that_changes_the_period_applies_it_with_the_size(clocked, starts, rated):
    clocked.register(rated(rate=Rate(1, per="1s")))
    line_up(clocked, 7)

    clocked.register(rated(rate=Rate(3, per="1m")))
    clocked.advance("10m")

    assert starts.times == [0, 0, 0, 1, 60, 60, 61]


def test_a_deploy_that_removes_a_rate_lets_its_line_go(clocked, starts, rated):
    clocked.register(rated(rate=Rate(1, per="1d")))
    runs = line_up(clocked, 4)

    clocked.register(rated())

    assert states(runs) == ["SUCCEEDED"] * 4
