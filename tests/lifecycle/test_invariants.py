"""Random trees, commands and times, against what must hold of the state machine whatever happens."""

from functools import partial
from random import Random

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from headrace import Action, ExecutionStatus
from headrace_lifecycle import scopes, tickets, tree
from headrace_lifecycle.actions import ALLOWED_FROM
from headrace_lifecycle.claims import HandBack, Heartbeat
from headrace_lifecycle.correlations import HearNothing, Obey
from headrace_lifecycle.delegations import Delegate
from headrace_lifecycle.effects import Payload
from headrace_lifecycle.pauses import CallHook, Suspend
from headrace_lifecycle.reconnects import Reconcile
from headrace_lifecycle.reports import CancelByStep, Complete, Exit, Fail, Rerun
from headrace_lifecycle.signals import EventCame
from headrace_lifecycle.state import State
from headrace_lifecycle.task_parts import Delegation
from headrace_lifecycle.ticks import Hold
from tests.lifecycle import invariants, shapes
from tests.lifecycle.invariants import held
from tests.lifecycle.ordering import check_order, check_undoing
from tests.lifecycle.shapes import SECOND
from tests.lifecycle.world import BOOM, POOLS, World

WAITS = [0, 0, SECOND, 20 * SECOND, 500 * SECOND]
TIMEOUTS = [None] * 6 + [20 * SECOND, 500 * SECOND]
RIGHT = {"text": ["x"], "list": [[], [1], [1, 2], [1, 2, 3]], "choice": [0, 1, 2], "verdict": [True, False]}
EASY = {"text": "x", "list": [1], "choice": 0, "verdict": True}


def random_limits(rng, chance=0.2):
    every = [tree.Limit(rng.randint(1, 2), per, rng.choice(["", "id"])) for per in (0, SECOND)]
    return tickets.in_order([limit for limit in every if rng.random() < chance])


def random_step(rng, name, timeouts=TIMEOUTS, **options):
    return tree.Step(
        name,
        tree.RetryPolicy(rng.randint(1, 3), rng.choice(WAITS), "linear", 500 * SECOND, 0.1),
        30 * SECOND,
        timeout=rng.choice(timeouts),
        queue_timeout=rng.choice(TIMEOUTS),
        total_timeout=rng.choice(timeouts),
        on_timeout=rng.choice(["retry", "fail_execution", "alert"]),
        max_reruns=rng.randint(0, 2),
        limits=random_limits(rng),
        **options,
    )


def random_delegation(rng, optional):
    step, name = random_step(rng, "", TIMEOUTS[-4:]), rng.choice(POOLS)
    pool, child = rng.choice([(name, None), (name, None), (None, name)])
    limits = tuple(limit._replace(key="", shared_as="shared") for limit in random_limits(rng, 0.3))
    return Delegation(
        pool, child, step.retry, step.heartbeat_timeout, optional, step.timeout, step.queue_timeout,
        step.total_timeout, step.on_timeout, step.max_reruns, limits,
    )  # fmt: skip


def random_workflow(rng, nodes):
    step = partial(random_step, rng)
    undoing = rng.choice([0, 0, 0.5])
    undos = {one.name: step(f"undo_{one.name}") for one in shapes.steps_in(*nodes) if rng.random() < undoing}
    on_failure = step("on_failure") if rng.random() < 0.3 else None
    bounds = rng.choice([tree.Bounds()] * 4 + [tree.Bounds(items=2), tree.Bounds(gathered=5)])
    built = [shapes.build(node, step, rng) for node in nodes]
    return tree.Workflow("v", built, rng.choice(TIMEOUTS), random_limits(rng), undos, on_failure, bounds)


def addresses(state):
    return [f"id.{task.number}" for task in state.tasks.values() if task.pool]


class Lifecycle(RuleBasedStateMachine):
    """Hypothesis picks the kinds of move. Their details come from one seed, which is far quicker."""

    @initialize(seed=st.integers(0, 2**32))
    def deliver(self, seed):
        self.rng = rng = Random(seed)
        nodes = shapes.random_nodes(rng, rng.randint(1, 3))
        self.gives = {step.name: step.gives for step in shapes.steps_in(*nodes)}
        workflow, now = random_workflow(rng, nodes), 1000 * SECOND
        first = rng.choice(["WAITING"] * 6 + ["SCHEDULED", "HELD", "DRAFT"])
        state = State(
            ExecutionStatus(first),
            now,
            start_at=now + 100 * SECOND if first == "SCHEDULED" else None,
            held=first == "HELD",
            test_ttl=60 * SECOND if first == "DRAFT" else None,
            keys={"id": "7"},
        )
        if first in ("WAITING", "DRAFT") and workflow.start_timeout:
            state.start_timeout_at = now + workflow.start_timeout
        self.main = self.world = World(workflow, state)
        self.delegating = rng.choice([0, 0.2, 0.7])
        self.main.switched_on = first != "HELD"

    def output_for(self, step):
        return self.rng.choice(RIGHT[self.gives.get(step, "text")] if self.rng.random() < 0.95 else [7, None])

    def attend(self, task):
        rng, world = self.rng, self.world
        if task.claim and not task.pool and rng.random() < self.delegating:
            self.delegate(task, task.claim.token)
        elif rng.random() < (0.5 if task.delegation else 0.8):
            world.finish(
                task, self.output_for(task.step), rng.choice([0, 0, 0, 20 * SECOND]), rng.random() < 0.5
            )
        elif task.claim:
            self.report_on(task.claim.token)
        else:
            world.fail(task, rng.random() < 0.5)

    def delegate(self, task, token):
        to = random_delegation(self.rng, self.world.workflow.steps[task.step].optional)
        self.world.apply(Delegate(token, to, b"1", self.rng.choice(WAITS)))

    def report_on(self, token):
        rng, world = self.rng, self.world
        wait, flag = rng.choice(WAITS), rng.random() < 0.5
        stale, before = token not in {*held(world.state), *addresses(world.state)}, world.state
        usual = [
            Fail(token, BOOM, flag, rng.choice([None, b'"in part"'])),
            Suspend(token, wait, flag),
            Suspend(token, wait, flag, "source", "key"),
            Rerun(token, wait, b"2" if flag else None),
            HandBack(token),
            Heartbeat(token),
        ]
        rare = [Complete(token, b"1"), Exit(token, b'"exit"'), CancelByStep(token, "no")]
        decision = world.apply(rng.choice(usual * 2 + rare))
        if stale:
            assert (world.state, decision.closed, decision.effects) == (before, [], [])

    @rule(turns=st.integers(1, 25))
    def work(self, turns):
        """Several turns of ordinary work, so that runs get deep between the rarer commands."""
        for _ in range(turns):
            self.world.move(self.rng, self.attend)

    @rule()
    def act_and_work(self):
        self.act()
        self.work(10)

    @rule()
    def act(self):
        rng, world = self.rng, self.world
        allowed = [action for action in Action if world.state.status in ALLOWED_FROM[action]]
        action, step = rng.choice(allowed * 4 + list(Action)), rng.choice([None, *world.workflow.steps])
        tasks = [*world.state.tasks.values(), *world.state.unfinished]
        item = rng.choice([None, None, (0,), (2,), (1, 0)])
        if tasks and rng.random() < 0.5:
            task = rng.choice(tasks)
            step, item = task.step, rng.choice([None, scopes.item_of(world.workflow, task.at) or None])
        flags = {"paused": rng.random() < 0.2, "keep_children": rng.random() < 0.5}
        world.act(action, step, self.output_for(step), item=item, expires_in=rng.choice(TIMEOUTS), **flags)

    @rule(turns=st.integers(1, 3))
    def report_by_address(self, turns):
        for _ in range(turns):
            if not addresses(state := self.world.state):
                return
            address = self.rng.choice([*addresses(state) * 3, f"id.{self.rng.randint(1, state.task_count)}"])
            if address in addresses(state) and self.rng.random() < 0.1:
                self.delegate(state.named_by(address), address)
            else:
                self.report_on(address)

    @precondition(lambda self: self.world.tokens)
    @rule()
    def report_late_or_not(self):
        self.report_on(self.rng.choice(self.world.tokens[-3:]))

    @precondition(lambda self: self.world.hooks)
    @rule(cancel=st.sampled_from([False, False, True]))
    def call_hook(self, cancel):
        keys, apply = self.rng.choice(self.world.hooks[-3:]), self.world.apply
        if apply(CallHook(keys[cancel], cancel, Payload(b"{}"))):
            for again in (False, True):
                assert apply(CallHook(keys[again], again, Payload(b"{}"))) is None, "a spent URL acted"

    @rule()
    def hear_of_a_source(self):
        world = self.world
        waiting = [task for task in world.state.tasks.values() if task.suspension and task.suspension.source]
        if waiting:
            world.apply(HearNothing(waiting[0].number, "it has no correlation key"))
        elif self.rng.random() < 0.3:
            world.apply(Obey(EventCame("source", "event", self.rng.random() < 0.5, False)))

    @rule(seconds=st.sampled_from([0, 1, 25, 600]))
    def let_time_pass(self, seconds):
        self.world.pass_time(seconds * SECOND)

    @rule()
    def move_switch(self):
        self.main.switched_on = not self.main.switched_on
        self.main.apply(Hold())

    @precondition(lambda self: held(self.world.state))
    @rule(restarted=st.booleans())
    def reconnect_empty_handed(self, restarted):
        self.world.apply(Reconcile("worker", (), restarted, self.world.now))
        assert not held(self.world.state)

    @precondition(lambda self: self.main.cleanups)
    @rule()
    def turn_to_another_execution(self):
        self.world = self.rng.choice([self.main, self.main.cleanups[-1]])

    @invariant()
    def the_record_is_whole(self):
        invariants.check_record(self.world)

    def teardown(self):
        """From wherever it got to, an operator and willing workers can bring it to success."""
        if not hasattr(self, "main"):
            return
        self.main.switched_on, self.main.workflow.bounds = True, tree.Bounds()
        self.bring_to_success(self.main)
        check_order(self.main)
        for cleanup in self.main.cleanups:
            self.bring_to_success(cleanup)
        check_undoing(self.main)

    def bring_to_success(self, world):
        for _ in range(2000):
            state = world.state
            if state.status is ExecutionStatus.SUCCEEDED:
                return invariants.check_record(world)
            # Only a new output can change what a block makes of it.
            if state.undone or (state.error and state.error.type in ("NotAList", "NoMatchingCase")):
                assert world.act(Action.RESTART)
            elif state.reason or state.held or state.pause:
                assert world.act(
                    Action.RETRY if state.reason else Action.RELEASE if state.held else Action.UNPAUSE
                )
            else:
                assert world.move(
                    self.rng, lambda task: world.finish(task, EASY[self.gives.get(task.step, "text")])
                )
        raise AssertionError(f"stuck in {world.state}")


TestLifecycle = Lifecycle.TestCase
TestLifecycle.settings = settings(
    max_examples=500,
    stateful_step_count=30,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@pytest.mark.parametrize("batch", range(4))
def test_runs_that_delegate_while_an_operator_meddles(batch):
    """The same rules, in a mix that keeps executions alive with delegated tasks open."""
    for seed in range(batch * 40, batch * 40 + 40):
        run = Lifecycle()
        run.deliver(seed)
        run.delegating, world = 0.8, run.main
        moves = [
            *[partial(run.work, 1)] * 8,
            *[partial(run.report_by_address, 2)] * 2,
            *[partial(world.act, action) for action in (Action.PAUSE, Action.UNPAUSE, Action.UNPAUSE)],
            partial(world.act, Action.FAIL),
            partial(run.let_time_pass, 1),
        ]
        for _ in range(120):
            if world.state.reason or world.state.held:
                world.switched_on = True
                revive = partial(world.act, paused=run.rng.random() < 0.1, keep_children=True)
                assert revive(Action.RETRY) or revive(Action.RESTART) or world.act(Action.RELEASE)
            run.rng.choice(moves)()
        run.the_record_is_whole()
        run.teardown()
