"""One execution, and a model of all that the scheduler keeps and does around it."""

import json
from collections import Counter
from functools import partial
from itertools import count

import msgspec

from headrace import Action, ExecutionStatus, HeadraceError
from headrace_lifecycle import decide, effects, scopes, signals, standing
from headrace_lifecycle.actions import Act
from headrace_lifecycle.children import HearChild
from headrace_lifecycle.claims import Start, Take, Taker
from headrace_lifecycle.correlations import Hear
from headrace_lifecycle.effects import Payload
from headrace_lifecycle.pauses import CallHook, hook_keys
from headrace_lifecycle.reports import Complete, Fail
from headrace_lifecycle.state import Failure, State
from headrace_lifecycle.tickets import Admit
from headrace_lifecycle.ticks import Tick, Undo
from tests.lifecycle import invariants
from tests.lifecycle.evaluation import view_of
from tests.lifecycle.shapes import SECOND

BOOM = Failure("Boom", "it broke")
POOLS = ("cpu", "gpu")
encode, _decode = msgspec.msgpack.encode, msgspec.msgpack.Decoder(State).decode


class World:
    def __init__(self, workflow, state=None, parent=None):
        self.workflow, self.parent = workflow, parent
        self.state = state or State(ExecutionStatus.WAITING, 1000 * SECOND)
        self.now, self.switched_on, self.serial = self.state.since, True, count(1)
        self.closed, self.history, self.tokens, self.hooks = [], [], [], []
        self.results = {}
        """The output and the errors of each closed or gathered task."""
        self.sent = {}
        """What each task saw when a worker last took it."""
        self.gathered, self.parts, self.undoables = {}, {}, {}
        self.tickets, self.slots, self.joined = {}, set(), set()
        """Those that are held, with their limits' sizes; the serials that have a slot; all there ever were."""
        self.mail, self.children, self.cleanups = [], set(), []
        self.out = []
        """What was in a pool when an operator last paused it."""
        self.born = {}
        """The deployment of each child that it ever had."""
        self.due_for_undoing = []
        """For each of the cleanups, the finished tasks that it ought to undo."""

    def apply(self, command):
        """Decide, check the decision, and keep it as the store would. Returns None for a refusal."""
        before, stored = self.state, encode(self.state)
        try:
            decision = decide(self.workflow, before, command, self.now, self.switched_on)
        except HeadraceError:
            assert isinstance(command, Act | CallHook)
            decision = None
        assert encode(before) == stored, "the old state was changed"
        if decision is None:
            return None
        self.state = _decode(encode(decision.state))
        assert self.state == decision.state
        self.closed += decision.closed
        self.history += decision.history
        for closed in decision.closed:
            self.results[closed.task.number] = json.loads(closed.output or "null"), [()] * bool(closed.error)
        for effect in decision.effects:
            self._keep(effect)
        if task := decision.claimed:
            self.tokens.append(task.claim.token)
            self.hooks.append(hook_keys(self.state, task))
        invariants.check_decision(self, before, command, decision)
        return decision

    def _keep(self, effect):
        match effect:
            case effects.Joined(ticket, size):
                assert ticket.serial not in self.joined
                self.joined.add(ticket.serial)
                self.tickets[ticket.serial] = ticket.gate, size
            case effects.Left(ticket):
                assert self.tickets.pop(ticket.serial, None), "a ticket left twice, or never joined"
                self.slots.discard(ticket.serial)
            case effects.Part(loop, step, item, task):
                assert self.parts.setdefault((loop, step), {}).setdefault(item, task) == task
            case effects.Gathered(loop, step, total, task):
                numbers = self.parts.pop((loop, step), {})
                parts = [
                    self.results[numbers[item]] if item in numbers else (None, []) for item in range(total)
                ]
                errors = [(item, *path) for item, (_, paths) in enumerate(parts) for path in paths]
                self.results[task], self.gathered[task] = ([output for output, _ in parts], errors), step
            case effects.MayUndo(number, undoable):
                assert self.undoables.setdefault(number, undoable) is undoable
            case effects.Born(id, state, None):
                self.cleanups.append(
                    World(self.workflow.cleanup, msgspec.structs.replace(state, parent="p"), self)
                )
                self.due_for_undoing.append(self.not_yet_undone())
            case effects.Born(id, _, deployment):
                assert (id in self.born) == effect.again and id not in self.children
                assert self.born.setdefault(id, deployment) == deployment, (
                    "a child of another deployment was kept"
                )
                self.children.add(id)
            case effects.Sent(to, signals.ParentEnded()):
                self.children.remove(to)
            case effects.Sent(None, signals.NextUndo(number)):
                self.mail.append(Undo(number, self.parent.undoables[number]))
            case effects.Sent(_, signals.NextUndo(0)):
                self.cleanups[-1].mail.append(Undo(0, None))

    def not_yet_undone(self):
        dealt_with = {task for due in self.due_for_undoing for task in due}
        counting = [one.task for one in self.undoables.values() if self.state.counts(one.step, one.task)]
        return [task for task in counting if task not in dealt_with]

    def view(self, task):
        """What the task would be sent."""
        inputs, results = scopes.inputs_of(self.workflow, self.state, task), (self.parent or self).results
        source, index = inputs.item or (None, None)
        known = {step: results[number] for step, number in inputs.outputs.items()}
        return view_of(task.step, known, source and results[source][0][index], index, inputs.iteration)

    def taker(self):
        return Taker(f"t{next(self.serial)}", "worker", "", self.workflow.steps, POOLS)

    def act(self, action, step=None, output=None, **more):
        return self.apply(Act(action, "operator", "", step, Payload(json.dumps(output).encode()), **more))

    def take(self, job):
        step, _, number = job
        return self.apply(
            Take(number, self.taker()) if step else Start(self.taker(), b"%d" % next(self.serial))
        )

    def finish(self, task, output, delay=0, handoff=False):
        data = json.dumps(output).encode()
        if task.claim:
            return self.apply(Complete(task.claim.token, data, delay, self.taker() if handoff else None))
        self.children.remove(task.child.id)
        return self.apply(HearChild(task.number, data))

    def fail(self, task, terminal=True):
        if task.claim:
            return self.apply(Fail(task.claim.token, BOOM, terminal))
        self.children.remove(task.child.id)
        return self.apply(HearChild(task.number, error=BOOM, terminal=terminal))

    def wake(self, task):
        if task.suspension.source:
            assert self.apply(Hear(task.number, f"{next(self.serial):09}", Payload(b"{}")))
        else:
            assert self.act(Action.RESUME, task.step, item=scopes.item_of(self.workflow, task.at) or None)

    def admit(self, serial):
        self.slots.add(serial)
        self.mail.append(Admit(serial))

    def moves(self, work):
        """All that could happen next without the clock. `work` is given a task that is out."""
        taken = Counter(self.tickets[serial][0] for serial in self.slots)
        tasks = self.state.tasks.values()
        return [
            *(partial(self.take, job) for job in standing.jobs(self.state)),
            *(partial(work, task) for task in tasks if task.claim or task.child),
            *(partial(self.wake, task) for task in tasks if task.suspension),
            *(lambda place=place: self.apply(self.mail.pop(place)) for place in range(len(self.mail))),
            *(
                partial(self.admit, serial)
                for serial, (gate, size) in self.tickets.items()
                if serial not in self.slots and taken[gate] < size
            ),
        ]

    def move(self, rng, work):
        """Make one move at random, or else go to the next timer. Returns whether there was either."""
        if moves := self.moves(work):
            rng.choice(moves)()
        elif timers := standing.timers(self.state):
            self.pass_time(min(timers.values()) - self.now)
        return bool(moves or timers)

    def pass_time(self, length):
        self.now += max(length, 0)
        if not self._timer_is_due():
            before = self.state
            self.apply(Tick())
            assert self.state == before or self.state.held, "a tick acted with no timer due"
        for _ in range(100):
            if not self._timer_is_due():
                return
            self.apply(Tick())
        raise AssertionError("a timer stays due")

    def _timer_is_due(self):
        return min(standing.timers(self.state).values(), default=self.now + 1) <= self.now
