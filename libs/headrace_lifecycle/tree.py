"""A workflow as the state machine sees it: a tree of blocks whose leaves are steps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from headrace.errors import InvalidArgument
from headrace.workflow import MAX_RERUNS, Backoff, OnTimeout

DEEPEST = 32


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    attempts: int
    delay: int
    backoff: Backoff
    max_delay: int
    jitter: float

    def wait(self, retry: int, chance: float) -> int:
        """The wait before a retry, counted from 0. `chance` lies between 0 and 1."""
        factor = {"fixed": 1, "linear": retry + 1, "exponential": 1 << min(retry, 64)}[self.backoff]
        capped = min(self.delay * factor, self.max_delay)
        return capped + int(capped * self.jitter * chance)


@dataclass(slots=True, eq=False, kw_only=True)
class Node:
    # Workflow fills these in.
    number: int = 0
    parent: "Block | None" = field(default=None, repr=False)
    place: int = 0


@dataclass(slots=True, eq=False)
class Step(Node):
    name: str
    retry: RetryPolicy
    heartbeat_timeout: int
    optional: bool = False
    timeout: int | None = None
    queue_timeout: int | None = None
    total_timeout: int | None = None
    on_timeout: OnTimeout = "retry"
    max_reruns: int = MAX_RERUNS


@dataclass(slots=True, eq=False)
class Block(Node):
    nodes: list[Node]


class Sequence(Block):
    """Its nodes run one after another."""


class Parallel(Block):
    """Its nodes run side by side, and it is done when all of them are."""


def lineage(node: Node) -> Iterator[Node]:
    """The node, then each block around it."""
    yield node
    while node.parent is not None:
        yield (node := node.parent)


def _first_steps(node: Node) -> list[Step]:
    if isinstance(node, Step):
        return [node]
    assert isinstance(node, Block)
    return [
        step
        for inner in (node.nodes if isinstance(node, Parallel) else node.nodes[:1])
        for step in _first_steps(inner)
    ]


class Workflow:
    def __init__(self, version: str, nodes: list[Node], timeout: int | None = None) -> None:
        self.version = version
        self.timeout = timeout
        self.root = Sequence(nodes)
        self.steps: dict[str, Step] = {}
        self._count = 0
        self._link(self.root, depth=0)
        self.last_step = next(reversed(self.steps))
        limits = [
            limit for step in _first_steps(self.root) for limit in (step.queue_timeout, step.total_timeout)
        ]
        self.start_timeout = min(filter(None, limits), default=None)
        """How long an execution can wait for its first worker before a step's timeout passes."""

    def step(self, name: str) -> Step:
        """The step that an operator named."""
        if name not in self.steps:
            raise InvalidArgument(
                f"its workflow has no step {name!r:.200}; the steps are {', '.join(self.steps)}"
            )
        return self.steps[name]

    def after(self, names: Iterable[str]) -> list[Step]:
        """The steps that cannot start until one of these has finished, in the order written."""
        later: set[Node] = set()
        for name in names:
            for node in lineage(self.steps[name]):
                if isinstance(node.parent, Sequence):
                    later.update(node.parent.nodes[node.place + 1 :])
        return [step for step in self.steps.values() if not later.isdisjoint(lineage(step))]

    def _link(self, block: Block, depth: int) -> None:
        if not block.nodes:
            raise InvalidArgument("it has an empty block" if depth else "it has no steps")
        if depth > DEEPEST:
            raise InvalidArgument(f"its blocks nest more than {DEEPEST} deep")
        for place, node in enumerate(block.nodes):
            self._count += 1
            node.number, node.parent, node.place = self._count, block, place
            if isinstance(node, Block):
                self._link(node, depth + 1)
            elif isinstance(node, Step) and self.steps.setdefault(node.name, node) is not node:
                raise InvalidArgument(f"it has two steps named {node.name!r}")
