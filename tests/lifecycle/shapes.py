"""Random arrangements of steps and blocks, as plain data, and the state machine's tree for one."""

from dataclasses import dataclass, field
from itertools import count

from headrace_lifecycle import tree

SECOND = 1_000_000
ANY_NUMBER = 1000


@dataclass
class Step:
    name: str
    gives: str = "text"
    """Or "list", "choice" or "verdict", for a block to go by."""
    optional: bool = False
    may_fail: bool = False
    is_child: bool = False


@dataclass
class Block:
    kind: str
    nodes: list
    step: str = ""
    concurrency: int = 100
    max_failures: int = 0
    """A switch's nodes are its cases: for 0, for 1 and so on, and the last is the default."""


def steps_in(*nodes):
    return [step for node in nodes for step in ([node] if isinstance(node, Step) else steps_in(*node.nodes))]


@dataclass
class _Readable:
    lists: list = field(default_factory=list)
    choices: list = field(default_factory=list)

    def copy(self):
        return _Readable(self.lists.copy(), self.choices.copy())


def random_nodes(rng, depth=3):
    """Steps fail only where the result does not depend on timing."""
    names = (f"s{number}" for number in count())

    def sequence(depth, readable, spared):
        return [node for _ in range(rng.choice([1, 1, 2])) for node in piece(depth, readable, spared)]

    def source(gives, known):
        if known and rng.random() < 0.5:
            return rng.choice(known), []
        known.append(name := next(names))
        return name, [Step(name, gives)]

    def piece(depth, readable, spared):
        kinds = ["step", "sequence", "parallel", "switch", "for_each", "for_each", "repeat"]
        kind = rng.choice(kinds) if rng.random() < depth * 0.4 else "step"
        if kind == "step":
            optional = rng.random() < 0.2
            return [Step(next(names), "text", optional, optional or spared, rng.random() < 0.15)]
        if kind == "sequence":
            return [Block(kind, sequence(depth - 1, readable, spared))]
        if kind == "parallel":
            branches = [piece(depth - 1, readable.copy(), False) for _ in range(rng.randint(1, 3))]
            return [
                Block(kind, [nodes[0] if len(nodes) == 1 else Block("sequence", nodes) for nodes in branches])
            ]
        if kind == "switch":
            step, before = source("choice", readable.choices)
            cases = [Block("sequence", piece(depth - 1, readable.copy(), spared)) for _ in range(2)]
            return [*before, Block(kind, cases, step)]
        if kind == "for_each":
            step, before = source("list", readable.lists)
            spares = rng.random() < 0.5
            nodes = sequence(depth - 1, readable.copy(), spares)
            readable.lists += [inner.name for inner in steps_in(*nodes)]
            return [*before, Block(kind, nodes, step, rng.randint(1, 3), ANY_NUMBER * spares)]
        nodes, until = sequence(depth - 1, readable, spared), Step(next(names), "verdict")
        nodes.insert(rng.randint(0, len(nodes)), until)
        return [Block(kind, nodes, until.name)]

    return sequence(depth, _Readable(), False)


def plain_step(name, attempts=1, **options):
    return tree.Step(name, tree.RetryPolicy(attempts, SECOND, "fixed", SECOND, 0), 30 * SECOND, **options)


def build(node, make_step, rng=None):
    """With `rng`, blocks get bounds that a run may well pass."""
    if isinstance(node, Step):
        return make_step(node.name, optional=node.optional, child="other" if node.is_child else None)
    nodes = [build(inner, make_step, rng) for inner in node.nodes]
    match node.kind:
        case "switch":
            last = rng.choice([None, None, "1"]) if rng else None
            return tree.Switch(nodes, node.step, {"0": 0, last: 1})
        case "for_each":
            spared = rng.choice([0, 1, ANY_NUMBER]) if rng else node.max_failures
            return tree.ForEach(nodes, node.step, node.concurrency, spared)
        case "repeat":
            return tree.Repeat(nodes, node.step, rng.choice([1, 2, 100]) if rng else 100)
    return (tree.Parallel if node.kind == "parallel" else tree.Sequence)(nodes)
