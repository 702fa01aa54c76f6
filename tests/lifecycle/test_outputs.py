"""However a run is ordered and disturbed, steps see and give what a plain evaluation of the tree says."""

from random import Random

import pytest

from headrace import Action, Reason
from headrace_lifecycle import progress, scopes, tree
from headrace_lifecycle.claims import HandBack
from headrace_lifecycle.pauses import Suspend
from headrace_lifecycle.reports import CancelByStep, Rerun
from tests.lifecycle import invariants, shapes
from tests.lifecycle.evaluation import Evaluation, Failed, behave
from tests.lifecycle.shapes import SECOND
from tests.lifecycle.world import World


class Trial:
    def __init__(self, rng, nodes, expected):
        def step(name, **options):
            limits = (tree.Limit(rng.randint(1, 2)),) if rng.random() < 0.1 else ()
            return shapes.plain_step(name, 3, limits=limits, **options)

        self.rng, self.expected, self.seen = rng, expected, set()
        self.steps = {step.name: step for step in shapes.steps_in(*nodes)}
        self.world = World(tree.Workflow("v", [shapes.build(node, step) for node in nodes]))

    def attend(self, task):
        rng, world, place = self.rng, self.world, (task.step, task.at[1::2])
        view = world.view(task)
        assert view == self.expected.views[place]
        if rng.random() < 0.2 and self.stumble(task):
            return
        self.seen.add(place)
        try:
            output = behave(self.steps[task.step], view)
        except Failed:
            world.fail(task)
        else:
            world.finish(task, output, rng.choice([0, 0, 0, SECOND]), handoff=rng.random() < 0.7)

    def stumble(self, task):
        world, step = self.world, self.world.workflow.steps[task.step]
        if self.rng.random() < 0.5 and task.attempt < 3:
            spared = step.optional or any(
                getattr(loop, "max_failures", 0) for loop in tree.loops_around(step)
            )
            return world.fail(task, terminal=not spared and self.rng.random() < 0.3)
        if token := task.claim and task.claim.token:
            pauses = [Suspend(token, 900 * SECOND), Suspend(token, 900 * SECOND, False, "source", "key")]
            others = [Rerun(token, SECOND), HandBack(token), CancelByStep(token, "")]
            return world.apply(self.rng.choice(pauses + others))
        return None

    def skip_to_the_same_output(self):
        world = self.world
        if tasks := [*world.state.tasks.values(), *world.state.unfinished]:
            task = self.rng.choice(tasks)
            step, place = self.steps[task.step], (task.step, task.at[1::2])
            item = scopes.item_of(world.workflow, task.at) or None
            if not step.may_fail and world.act(
                Action.SKIP, task.step, behave(step, self.expected.views[place]), item=item
            ):
                self.seen.add(place)

    def run(self):
        rng, world, restarts = self.rng, self.world, 2
        while world.state.reason is not Reason.FINISHED or (restarts and rng.random() < 0.3):
            if rng.random() < (0.3 if world.state.reason else 0.02):
                self.skip_to_the_same_output()
            if world.state.reason:
                if restarts and rng.random() < 0.3:
                    restarts -= bool(world.act(Action.RESTART, rng.choice([None, *self.steps])))
                else:
                    world.act(Action.RETRY)
            elif rng.random() < 0.02:
                assert world.act(rng.choice([Action.PAUSE, Action.CANCEL, Action.FAIL]))
            elif not world.move(rng, self.attend):
                assert world.act(Action.UNPAUSE)


@pytest.mark.parametrize("seed", range(4))
def test_random_trees_give_what_a_plain_evaluation_does(seed, monkeypatch):
    if seed % 2:
        # These trees are too small to have their outputs folded otherwise.
        monkeypatch.setattr(progress, "_MOST_LATEST", 1)
    for number in range(200):
        rng = Random(f"{seed}/{number}")
        nodes = shapes.random_nodes(rng, rng.randint(2, 4))
        if len((expected := Evaluation(nodes)).views) > 80:
            continue
        trial = Trial(rng, nodes, expected)
        trial.run()

        world = trial.world
        invariants.check_record(world)
        assert trial.seen == set(expected.views)
        assert world.results[world.state.output_task][0] == expected.output
        assert expected.known == {
            world.workflow.names[ordinal]: world.results[scopes.task_of(output)]
            for ordinal, output in scopes.outputs_in(world.workflow, world.state, ())
        }
