"""Rules that random runs seldom meet, or cannot judge."""

from random import Random

import pytest

from headrace import Action, Reason
from headrace_lifecycle import scopes
from headrace_lifecycle.tree import Bounds, ForEach, Limit, Parallel, Repeat, Switch, Workflow
from tests.lifecycle.shapes import plain_step as step
from tests.lifecycle.world import World, encode


def started(*nodes, first, **options):
    """An execution whose step `first` has given this output, and whose next tasks are with a worker."""
    world = World(Workflow("v", [step("first"), *nodes], **options))
    take_all(world)
    finish(world, "first", first)
    return world


def take_all(world):
    while takes := [move for move in world.moves(print) if getattr(move, "func", None) == world.take]:
        takes[0]()


def task_at(world, name, *item):
    tasks = world.state.tasks.values()
    return next(
        task for task in tasks if (task.step, scopes.item_of(world.workflow, task.at)) == (name, item)
    )


def finish(world, name, output, *item):
    world.finish(task_at(world, name, *item), output)
    take_all(world)


def largest_state(world, output_of):
    rng, sizes = Random(0), []
    while world.move(rng, lambda task: world.finish(task, output_of(task))):
        sizes.append(len(encode(world.state)))
    assert world.state.reason is Reason.FINISHED
    return max(sizes)


@pytest.mark.parametrize("kind", ["for_each", "repeat"])
def test_the_state_does_not_grow_with_finished_turns(kind):
    def size_with(turns):
        body = [step("work", limits=(Limit(1),)), step("done")]
        loop = ForEach(body, "first", 3, 0) if kind == "for_each" else Repeat(body, "done", 10_000)
        world = started(loop, first=[0] * turns, undos={"work": step("unwork")})
        return largest_state(world, lambda task: task.at[1] == turns - 1)

    # Numbers take a byte or two more as they rise.
    assert size_with(1000) - size_with(10) < 100


def test_nested_loops_share_one_bound_and_none_is_starved():
    loops = ForEach([ForEach([step("work")], "first", 100, 0)], "first", 100, 0)
    world = World(Workflow("v", [step("first"), loops]))
    take_all(world)
    world.finish(task_at(world, "first"), [0] * 100)

    assert 900 <= len(world.state.tasks) <= 1000
    assert {task.at[1] for task in world.state.tasks.values()} == set(range(100))


def test_turns_without_tasks_are_spread_over_several_decisions():
    loop = ForEach([ForEach([step("work")], "none", 1, 0)], "first", 100, 0)
    world = started(step("none"), loop, first=[0] * 5000)

    finish(world, "none", [])
    assert world.state.reason is None
    world.pass_time(0)

    assert world.results[world.state.output_task] == ([[]] * 5000, [])


def test_a_failed_item_takes_its_delays_with_it():
    world = started(ForEach([Parallel([step("a"), step("b")])], "first", 2, 1), first=[1, 2])
    world.finish(task_at(world, "a", 0), "slept", delay=5)
    world.fail(task_at(world, "b", 0))

    world.pass_time(5)

    assert not world.state.halts and {task.at[1] for task in world.state.tasks.values()} == {1}


def test_a_skip_that_finishes_a_for_each_on_retry_does_not_run_it_again():
    loop = ForEach([step("work")], "first", 2, 0)
    world = started(loop, step("after"), first=[1, 2], bounds=Bounds(gathered=5))
    finish(world, "work", "too long", 0)
    assert world.state.error.type == "LimitExceeded"

    world.workflow.bounds = Bounds()
    assert world.act(Action.SKIP, "work", "given") and world.act(Action.RETRY)

    [task] = world.state.tasks.values()
    assert world.view(task).outputs["work"] == ["too long", "given"]


def test_a_retry_that_fails_at_once_is_an_ending_like_any_other():
    world = started(Switch([step("one")], "first", {"1": 0}), first=2, on_failure=step("tell"))

    [change] = world.act(Action.RETRY).history

    assert (change.status, change.actor, len(world.cleanups)) == ("FAILED", "operator", 2)


def test_a_skip_is_refused_once_no_item_can_reach_the_step():
    inner = ForEach([step("a"), step("b")], "first", 2, 0)
    world = started(ForEach([inner], "first", 1, 0), first=[1, 2])
    finish(world, "a", 0, 0, 0)
    finish(world, "b", 0, 0, 0)

    refused = [
        item for item in [(0, 0), (0, 2), (1, 0), (2, 0)] if not world.act(Action.SKIP, "a", item=item)
    ]
    assert refused == [(0, 0), (0, 2), (2, 0)]

    for name, *item in [("a", 0, 1), ("b", 0, 1), ("a", 1, 1)]:
        finish(world, name, 0, *item)
    assert world.act(Action.SKIP, "a") is None


def test_a_retry_is_allowed_if_a_restart_left_nothing_to_undo():
    world = started(step("charge"), first=1, undos={"charge": step("refund")})
    finish(world, "charge", 1)
    world.act(Action.RESTART, "charge")
    take_all(world)
    world.fail(task_at(world, "charge"))

    assert not world.cleanups and world.act(Action.RETRY)


def test_an_execution_that_never_got_past_a_limit_is_not_cleaned_up():
    world = World(Workflow("v", [step("first", limits=(Limit(1),))], on_failure=step("tell")))
    take_all(world)
    assert world.state.tasks

    assert world.act(Action.CANCEL) and not world.cleanups
