"""Rules of delegated tasks and kept children that random runs cannot judge."""

from itertools import permutations

import pytest

from headrace import Action, ExecutionStatus, Reason
from headrace_lifecycle import standing
from headrace_lifecycle.children import CancelByParent, RejoinParent
from headrace_lifecycle.delegations import Delegate
from headrace_lifecycle.pauses import Suspend
from headrace_lifecycle.reports import Rerun
from headrace_lifecycle.state import State
from headrace_lifecycle.task_parts import Delegation
from headrace_lifecycle.tree import Workflow
from tests.lifecycle.shapes import SECOND
from tests.lifecycle.shapes import plain_step as step
from tests.lifecycle.world import World


def only_task(world):
    [task] = world.state.tasks.values()
    return task


def take(world):
    [job] = standing.jobs(world.state)
    return world.take(job).claimed.claim.token


def delegate(world, token, timeout=None):
    to = Delegation("gpu", None, step("").retry, 600 * SECOND, False, timeout, None, None, "retry", 9, ())
    world.apply(Delegate(token, to, b"1"))


@pytest.fixture
def world():
    return World(Workflow("v", [step("only")]))


@pytest.mark.parametrize("by", ["step", "pool"])
def test_what_is_delegated_during_a_pause_waits_for_its_end(world, by):
    if by == "pool":
        delegate(world, take(world))
    token = take(world)
    world.act(Action.PAUSE)

    delegate(world, token)

    assert not standing.jobs(world.state)
    world.act(Action.UNPAUSE)
    assert take(world)


def test_a_pause_stops_a_pool_attempts_timeout_only_while_no_worker_has_it(world):
    delegate(world, take(world), timeout=10 * SECOND)
    token = take(world)
    world.pass_time(4 * SECOND)
    world.apply(Rerun(token, 0))
    for action in (Action.PAUSE, Action.UNPAUSE, Action.PAUSE):
        world.act(action)
        world.pass_time(0 if action is Action.UNPAUSE else 100 * SECOND)

    take(world)
    world.pass_time(5 * SECOND)
    assert world.state.reason is None
    world.pass_time(SECOND)
    assert world.state.reason is Reason.STEP_TIMED_OUT


def test_a_retry_gives_a_step_what_it_knew_and_not_what_its_pool_did(world):
    world.apply(Rerun(take(world), 0, b'"own"'))
    world.apply(Suspend(take(world), SECOND))
    world.wake(knew := only_task(world))
    resumed = only_task(world).resumed
    delegate(world, take(world))
    world.apply(Rerun(take(world), 0, b'"pool"'))

    world.act(Action.FAIL)
    world.act(Action.RETRY)

    task = only_task(world)
    assert resumed and (task.rerun_state, task.resumed) == (knew.rerun_state, resumed)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_child_follows_its_parents_last_word_in_whatever_order_it_hears(count):
    said = [CancelByParent("ended", 1), RejoinParent(2), CancelByParent("ended", 2), RejoinParent(3)][:count]
    for order in permutations(said):
        first = State(ExecutionStatus.WAITING, SECOND, parent="p", parent_task=1)
        child = World(Workflow("v", [step("only")]), first)

        for command in order:
            child.apply(command)

        waits = isinstance(said[-1], RejoinParent)
        assert (child.state.reason is None, child.state.parent_task) == (waits, said[-1].task), order
