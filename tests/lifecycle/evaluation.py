"""What a random arrangement should give, by plain recursion. It knows nothing of the state machine."""

import json
from contextlib import suppress
from typing import Any, NamedTuple
from zlib import crc32

from tests.lifecycle.shapes import Step, steps_in


class View(NamedTuple):
    """All that a step sees. `errors` has the failed items of a step, each as a path, and () for the step."""

    step: str
    outputs: dict
    errors: dict
    item: Any
    index: int | None
    iteration: int | None

    def text(self):
        return json.dumps(self, sort_keys=True)


class Failed(Exception):
    pass


def behave(step, view):
    """A step's code. Its result depends on all that it sees, so a wrong input shows downstream."""
    mark = crc32(view.text().encode())
    if step.may_fail and mark % 4 == 0:
        raise Failed(step.name)
    match step.gives:
        case "list":
            return [mark % 1000 + index for index in range([0, 1, 2, 2, 3, 3, 4][mark % 7])]
        case "choice":
            return mark % 3
        case "verdict":
            return view.iteration >= mark % 3 or [False, None][mark % 2]
    return f"{mark:x}"


def view_of(step, known, item, index, iteration):
    """`known` has an (output, errors) for each step."""
    outputs = {name: output for name, (output, _) in known.items()}
    errors = {name: sorted(errors) for name, (_, errors) in known.items() if errors}
    return View(step, outputs, errors, item, index, iteration)


class Evaluation:
    def __init__(self, nodes):
        self.views = {}
        """What each step saw, by its name and the turn of each loop around it."""
        self.known = {}
        self.output = self._sequence(nodes, {}, self.known, (), (None, None, None))

    def _sequence(self, nodes, seen, made, turns, where):
        """Adds to `made` what the nodes give, and returns the last one's output."""
        return [self._node(node, seen | made, made, turns, where) for node in nodes][-1]

    def _node(self, node, seen, made, turns, where):
        if isinstance(node, Step):
            view = self.views[node.name, turns] = view_of(node.name, seen, *where)
            try:
                made[node.name] = behave(node, view), []
            except Failed:
                made[node.name] = None, [()]
                if not node.optional:
                    raise
            return made[node.name][0]
        match node.kind:
            case "sequence":
                return self._sequence(node.nodes, seen, made, turns, where)
            case "parallel":
                own = [{} for _ in node.nodes]
                outputs = [
                    self._node(inner, seen, gave, turns, where)
                    for inner, gave in zip(node.nodes, own, strict=True)
                ]
                made.update(pair for gave in own for pair in gave.items())
                return outputs[-1]
            case "switch":
                return self._node(node.nodes[min(seen[node.step][0], 1)], seen, made, turns, where)
            case "repeat":
                for turn in range(100):
                    output = self._sequence(node.nodes, seen, made, (*turns, turn), (*where[:2], turn))
                    if made[node.step][0]:
                        return output
        return self._for_each(node, seen, made, turns, where)

    def _for_each(self, node, seen, made, turns, where):
        items = []
        for index, item in enumerate(seen[node.step][0]):
            items.append({})
            with suppress(Failed):
                self._sequence(node.nodes, seen, items[-1], (*turns, index), (item, index, where[2]))
        for step in steps_in(node):
            parts = [gave.get(step.name, (None, [])) for gave in items]
            errors = [(index, *path) for index, (_, paths) in enumerate(parts) for path in paths]
            made[step.name] = [output for output, _ in parts], errors
        return made[step.name][0]
