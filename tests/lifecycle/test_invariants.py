"""Random trees, commands and times, against what must hold of the state machine whatever happens."""

import copy
from collections import Counter
from itertools import count

import msgspec
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from headrace import Action, ExecutionStatus, HeadraceError, Reason, TaskStatus
from headrace.statuses import TERMINAL
from headrace_lifecycle import decide, standing, tree
from headrace_lifecycle.actions import ALLOWED_FROM, Act
from headrace_lifecycle.claims import HandBack, Heartbeat, Start, Take, Taker
from headrace_lifecycle.effects import Payload
from headrace_lifecycle.pauses import CallHook, Suspend, hook_keys
from headrace_lifecycle.reconnects import Reconcile
from headrace_lifecycle.reports import CancelByStep, Complete, Exit, Fail, Rerun
from headrace_lifecycle.state import Failure, State
from headrace_lifecycle.ticks import Hold, Tick
from headrace_lifecycle.waits import waiting_on

SECOND = 1_000_000
BOOM = Failure("Boom", "it broke")
lengths = st.sampled_from([SECOND, 20 * SECOND, 500 * SECOND])
waits = st.just(0) | lengths
timeouts = st.sampled_from([None, None, None, 20 * SECOND, 500 * SECOND])
options = st.fixed_dictionaries(
    {
        "retry": st.builds(
            tree.RetryPolicy, st.integers(1, 3), waits, st.just("linear"), lengths, st.just(0.1)
        ),
        "heartbeat_timeout": st.just(30 * SECOND),
        "optional": st.booleans(),
        "timeout": timeouts,
        "queue_timeout": timeouts,
        "total_timeout": timeouts,
        "on_timeout": st.sampled_from(["retry", "fail_execution", "alert"]),
        "max_reruns": st.integers(0, 2),
    }
)
shapes = st.recursive(
    options,
    lambda inner: st.tuples(
        st.sampled_from([tree.Sequence, tree.Parallel]), st.lists(inner, min_size=1, max_size=3)
    ),
    max_leaves=4,
)


def build(shape, numbers):
    if isinstance(shape, dict):
        return tree.Step(f"s{next(numbers)}", **shape)
    return shape[0]([build(inner, numbers) for inner in shape[1]])


def comes_before(node):
    """Each (earlier, later) pair of step names, by plain recursion. Returns them with the node's steps."""
    if isinstance(node, tree.Step):
        return set(), [node.name]
    pairs, steps = set(), []
    for inner in node.nodes:
        inner_pairs, inner_steps = comes_before(inner)
        pairs |= inner_pairs
        if isinstance(node, tree.Sequence):
            pairs |= {(earlier, later) for earlier in steps for later in inner_steps}
        steps += inner_steps
    return pairs, steps


class Lifecycle(RuleBasedStateMachine):
    @initialize(
        shapes=st.lists(shapes, min_size=1, max_size=3),
        timeout=timeouts,
        first=st.sampled_from(["WAITING", "WAITING", "WAITING", "SCHEDULED", "HELD", "DRAFT"]),
    )
    def deliver(self, shapes, timeout, first):
        numbers = count()
        self.workflow = tree.Workflow("v", [build(shape, numbers) for shape in shapes], timeout)
        self.order, _ = comes_before(self.workflow.root)
        self.now, self.switched_on = 1000 * SECOND, first != "HELD"
        self.state = State(
            ExecutionStatus(first),
            self.now,
            start_at=self.now + 100 * SECOND if first == "SCHEDULED" else None,
            held=first == "HELD",
            test_ttl=60 * SECOND if first == "DRAFT" else None,
        )
        if first in ("WAITING", "DRAFT") and self.workflow.start_timeout:
            self.state.start_timeout_at = self.now + self.workflow.start_timeout
        self.closed, self.history, self.tokens, self.hooks = [], [], [], []
        self.serial = count()

    def apply(self, command):
        """Decide, check what must hold of any one decision, and keep the result as the store would."""
        before = copy.deepcopy(self.state)
        try:
            decision = decide(self.workflow, self.state, command, self.now, self.switched_on)
        except HeadraceError:
            assert isinstance(command, Act | CallHook)
            decision = None
        assert self.state == before, "the old state was changed"
        if decision is None:
            return None
        after = self.state = msgspec.msgpack.decode(msgspec.msgpack.encode(decision.state), type=State)
        assert after == decision.state
        self.closed += decision.closed
        self.history += decision.history
        action = getattr(command, "action", None)
        if before.status in TERMINAL and action not in (Action.RETRY, Action.RESTART):
            assert (after.status, after.reason) == (before.status, before.reason)
        if before.status is ExecutionStatus.HELD and action is None:
            assert after == before
        if action is not None:
            assert before.status in ALLOWED_FROM[action]
        # A claim ends by its own worker's word, or that worker is told to stop.
        gone = self.held(before) - self.held(after)
        if not isinstance(command, Reconcile):
            assert gone <= {*decision.revoked, getattr(command, "token", None)}
        if decision.claimed:
            self.check_claim(decision.claimed, before)
        return decision

    def check_claim(self, task, before):
        assert self.state.pause is None
        assert before.version is not None or self.switched_on or before.test_ttl is not None
        assert {earlier for earlier, later in self.order if later == task.step} <= self.passed()
        assert task.step not in self.results()
        self.tokens.append(task.claim.token)
        self.hooks.append(hook_keys(self.state, task))

    def held(self, state):
        return {task.claim.token for task in state.tasks.values() if task.claim}

    def counting(self):
        return [closed for closed in self.closed if self.state.counts(closed.task.step, closed.task.number)]

    def results(self):
        return Counter(closed.task.step for closed in self.counting() if closed.output is not None)

    def passed(self):
        """Steps with a result, or that an exit skipped or cut short."""
        if any(closed.output == b'"exit"' for closed in self.closed):
            return set(self.workflow.steps)
        return set(self.results())

    def taker(self):
        return Taker(f"t{next(self.serial)}", "worker", "", self.workflow.steps)

    def take_job(self, job):
        step, _, number = job
        self.apply(
            Start(self.taker(), b"secret%d" % next(self.serial)) if not step else Take(number, self.taker())
        )

    @precondition(lambda self: standing.jobs(self.state))
    @rule(data=st.data())
    def take(self, data):
        self.take_job(data.draw(st.sampled_from(standing.jobs(self.state))))

    @precondition(lambda self: self.held(self.state))
    @rule(data=st.data(), handoff=st.booleans(), delay=st.sampled_from([0, 0, 0, 20 * SECOND]))
    def complete(self, data, handoff, delay):
        token = data.draw(st.sampled_from(sorted(self.held(self.state))))
        self.apply(Complete(token, b"1", delay, self.taker() if handoff else None))

    @rule(data=st.data(), turns=st.integers(1, 8))
    def work(self, data, turns):
        """Several turns of ordinary work, so that runs get deep between the rarer commands."""
        for _ in range(turns):
            if jobs := standing.jobs(self.state):
                self.take_job(jobs[0])
            if tokens := self.held(self.state):
                self.report_on(min(tokens), data)
            elif timers := standing.timers(self.state):
                self.now = max(self.now, min(timers.values()))
                self.fire_timers()

    @precondition(lambda self: self.tokens)
    @rule(data=st.data())
    def report_late_or_not(self, data):
        self.report_on(data.draw(st.sampled_from(self.tokens[::-1][:3])), data)

    def report_on(self, token, data):
        wait, flag = data.draw(waits), data.draw(st.booleans())
        stale, before = token not in self.held(self.state), self.state
        commands = [
            Fail(token, BOOM, flag),
            Suspend(token, wait, flag),
            Rerun(token, wait, b"2" if flag else None),
            Complete(token, b"1"),
            HandBack(token),
            Heartbeat(token),
            Exit(token, b'"exit"'),
            CancelByStep(token, "no"),
        ]
        decision = self.apply(data.draw(st.sampled_from(commands)))
        if stale:
            assert (self.state, decision.closed, decision.effects) == (before, [], [])

    @precondition(lambda self: self.hooks)
    @rule(data=st.data(), cancel=st.sampled_from([False, False, True]))
    def call_hook(self, data, cancel):
        keys = data.draw(st.sampled_from(self.hooks[::-1][:3]))
        if self.apply(CallHook(keys[cancel], cancel, Payload(b"{}"))):
            for again in (False, True):
                assert self.apply(CallHook(keys[again], again, Payload(b"{}"))) is None, "a spent URL acted"

    @rule(data=st.data(), expires_in=timeouts)
    def act(self, data, expires_in):
        allowed = [action for action in Action if self.state.status in ALLOWED_FROM[action]]
        action = data.draw(st.sampled_from(allowed[::-1]) | st.sampled_from(Action))
        step = data.draw(st.none() | st.sampled_from(list(self.workflow.steps)))
        self.apply(Act(action, "operator", step=step, expires_in=expires_in))

    @rule(seconds=st.sampled_from([0, 1, 25, 600]))
    def let_time_pass(self, seconds):
        self.now += seconds * SECOND
        self.fire_timers()

    def fire_timers(self):
        if min(standing.timers(self.state).values(), default=self.now + 1) > self.now:
            before = self.state
            self.apply(Tick())
            assert self.state == before or self.state.held, "a tick acted with no timer due"
        for _ in range(10):
            if min(standing.timers(self.state).values(), default=self.now + 1) > self.now:
                return
            self.apply(Tick())
        raise AssertionError("a timer stays due")

    @rule()
    def move_switch(self):
        self.switched_on = not self.switched_on
        self.apply(Hold())

    @precondition(lambda self: self.held(self.state))
    @rule(restarted=st.booleans())
    def reconnect_empty_handed(self, restarted):
        self.apply(Reconcile("worker", (), restarted))
        assert not self.held(self.state)

    @invariant()
    def terminal_has_nothing_open(self):
        state = self.state
        assert (state.status in TERMINAL) == (state.reason is not None)
        assert state.status is not ExecutionStatus.STALLED
        if state.status in (*TERMINAL, ExecutionStatus.HELD):
            assert not (state.tasks or standing.jobs(state) or standing.timers(state))

    @invariant()
    def live_can_move_and_says_how(self):
        state = self.state
        if state.status not in TERMINAL:
            assert waiting_on(state)
            parked = state.status is ExecutionStatus.HELD or state.pause is not None
            assert parked or standing.jobs(state) or standing.timers(state)
        for task in state.tasks.values():
            assert (
                sum(part is not None for part in (task.queued_at, task.claim, task.due_at, task.suspension))
                == 1
            )
            assert task.claim is None or "worker" in standing.timers(state)

    @invariant()
    def results_and_tasks_are_recorded_once(self):
        assert set(self.results().values()) <= {1}
        numbers = [closed.task.number for closed in self.closed] + list(self.state.tasks)
        assert sorted(numbers) == list(range(1, self.state.task_count + 1))
        assert len({task.step for task in self.state.tasks.values()}) == len(self.state.tasks)
        assert all(
            closed.status not in (TaskStatus.SCHEDULED, TaskStatus.IN_PROGRESS) for closed in self.closed
        )

    @invariant()
    def history_tells_each_change(self):
        assert [change.number for change in self.history] == list(range(1, self.state.history_count + 1))
        assert not self.history or self.history[-1].status is self.state.status
        assert all(change.cause and change.actor for change in self.history)

    @invariant()
    def finished_means_every_step_passed(self):
        if self.state.reason is Reason.FINISHED:
            assert self.passed() == set(self.workflow.steps)
            assert not (self.state.joins or self.state.delays)
            assert self.state.output_task in {closed.task.number for closed in self.counting()}

    def teardown(self):
        """From wherever it got to, an operator and willing workers can bring it to success."""
        if not hasattr(self, "state"):
            return
        self.switched_on = True
        for _ in range(200):
            state = self.state
            if state.status is ExecutionStatus.SUCCEEDED:
                self.finished_means_every_step_passed()
                return
            if tokens := self.held(state):
                self.apply(Complete(min(tokens), b"1"))
            elif jobs := standing.jobs(state):
                self.take_job(jobs[0])
            elif state.reason or state.held or state.pause:
                action = Action.RETRY if state.reason else Action.RELEASE if state.held else Action.UNPAUSE
                assert self.apply(Act(action, "operator"))
            elif suspended := [task.step for task in state.tasks.values() if task.suspension]:
                assert self.apply(Act(Action.RESUME, "operator", step=suspended[0]))
            else:
                self.now = max(self.now, min(standing.timers(state).values()))
                self.fire_timers()
        raise AssertionError(f"stuck in {self.state}")


TestLifecycle = Lifecycle.TestCase
TestLifecycle.settings = settings(
    max_examples=300,
    stateful_step_count=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
