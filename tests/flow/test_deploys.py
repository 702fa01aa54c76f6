from headrace import Concurrency, Rate, Workflow
from tests.flow.lines import limited, line_up, states
from tests.harness.stack import eventually
from tests.harness.stored import pending
from tests.steps.driving import Run, last


def deploy(clocked, size, key=None):
    clocked.register(limited(concurrency=size and Concurrency(size, key)))


def test_raising_a_limit_admits_more_at_once(clocked):
    deploy(clocked, 1)
    runs = line_up(clocked, 4)

    deploy(clocked, 3)

    assert states(runs) == ["HOOK", "HOOK", "HOOK", "LIMIT"]


def test_a_rollback_to_a_higher_limit_does_too(clocked):
    deploy(clocked, 3)
    clocked.advance("1m")
    deploy(clocked, 1)
    runs = line_up(clocked, 4)

    deploy(clocked, 3)

    assert states(runs) == ["HOOK", "HOOK", "HOOK", "LIMIT"]


def test_lowering_a_limit_stops_nothing_and_admits_none_until_there_is_room(clocked):
    deploy(clocked, 2)
    runs = line_up(clocked, 4)

    deploy(clocked, 1)

    clocked.client.executions.resume(runs[0].id)
    assert states(runs) == ["SUCCEEDED", "HOOK", "LIMIT", "LIMIT"]
    clocked.client.executions.resume(runs[1].id)
    assert states(runs) == ["SUCCEEDED", "SUCCEEDED", "HOOK", "LIMIT"]


def test_a_new_limit_does_not_count_what_started_without_it(clocked):
    deploy(clocked, None)
    [old] = line_up(clocked, 1)

    deploy(clocked, 1)
    runs = line_up(clocked, 2)
    clocked.client.executions.resume(old.id)

    assert states(runs) == ["HOOK", "LIMIT"]


def test_removing_a_limit_lets_its_whole_line_go(clocked):
    deploy(clocked, 1)
    runs = line_up(clocked, 4)

    deploy(clocked, None)

    assert states(runs) == ["HOOK"] * 4
    for run in runs:
        clocked.client.executions.cancel(run.id)
    assert not pending(clocked)


def test_after_a_change_of_key_the_line_is_grouped_by_the_new_one(clocked):
    deploy(clocked, 1, "team")
    holder, *runs = (Run(clocked, "flow", {"team": 1, "repo": repo}) for repo in "aabb")

    deploy(clocked, 1, "repo")
    clocked.client.executions.cancel(holder.id)

    assert states(runs) == ["HOOK", "HOOK", "LIMIT"]


def test_a_version_that_was_rolled_back_lifts_no_limit_when_the_workers_are_away(clocked):
    careful = limited(last, {"rate": Rate(1, per="1h")})
    for workflow in (careful, limited(last), careful):
        clocked.register(workflow)
        clocked.advance("1s")
    runs = line_up(clocked, 4)

    clocked.stop_workers()
    clocked.advance("1h")
    clocked.register(careful)

    assert states(runs) == ["SUCCEEDED", "SUCCEEDED", "LIMIT", "LIMIT"]


async def test_a_step_that_the_new_version_lacks_keeps_its_limit(stack):
    old, new = limited(last, {"rate": Rate(1, per="1d")}), Workflow("flow")
    new.step(last, name="renamed")
    await stack.add_worker(old)
    await stack.client.run("flow", None)
    [id] = (await stack.client.deliver("flow", None)).execution_ids

    async def waits():
        return [wait.kind for wait in (await stack.client.executions.get(id)).waiting_on] == ["LIMIT"]

    await eventually(waits, "the limit")

    await stack.add_worker(new)
    [scheduler] = stack.schedulers
    await scheduler.poll()
    await eventually(lambda: scheduler.idle, "the scheduler to be done")

    assert await waits()
