"""A workflow as the state machine sees it: a tree of blocks whose leaves are steps."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.errors import InvalidArgument
from headrace.workflow import MAX_RERUNS, Backoff, OnTimeout


class Bounds(NamedTuple):
    """The settings that an execution fails past."""

    items: int = 100_000
    gathered: int = 64 << 20
    child_depth: int = 32


class Limit(NamedTuple):
    """This and the next are stored by position, in a `Delegation`."""

    size: int
    per: int = 0
    """Zero for a concurrency limit."""
    key: str = ""
    shared_as: str = ""
    """For a delegated task: the name under which all deployments count it."""


class RetryPolicy(NamedTuple):
    attempts: int
    delay: int
    backoff: Backoff
    max_delay: int
    jitter: float
    jitter_time: int = 0

    def wait(self, retry: int, chance: float) -> int:
        """The wait before a retry, counted from 0. `chance` lies between 0 and 1."""
        factor = {"fixed": 1, "linear": retry + 1, "exponential": 1 << min(retry, 64)}[self.backoff]
        capped = min(self.delay * factor, self.max_delay)
        return capped + int((capped * self.jitter + self.jitter_time) * chance)


@dataclass(slots=True, eq=False, kw_only=True)
class Node:
    # Workflow fills these in.
    number: int = 0
    parent: "Block | None" = field(default=None, repr=False)
    place: int = 0
    span: range = range(0)
    """The ordinals of its steps. Steps count from 0, in the order written."""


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
    limits: tuple[Limit, ...] = ()
    child: str | None = None
    """The deployment that it runs in place of code."""
    input: str | None = None
    external: bool = False
    # Workflow fills these in.
    undo: str | None = None
    is_read: bool = False
    """A block goes by its output."""


@dataclass(slots=True, eq=False)
class Block(Node):
    nodes: list[Node]


class Sequence(Block):
    """Its nodes run one after another."""


class Parallel(Block):
    """Its nodes run side by side, and it is done when all of them are."""


@dataclass(eq=False)
class Switch(Block):
    """One of its nodes runs."""

    step: str
    cases: Mapping[str | None, int]
    """The place of the node for each value, and under None the default's."""


class Loop(Sequence):
    """Its nodes run many times. Each turn has a scope of its own."""


@dataclass(eq=False)
class ForEach(Loop):
    step: str
    concurrency: int
    max_failures: int


@dataclass(eq=False)
class Repeat(Loop):
    step: str
    max_iterations: int


class Undoing(Loop):
    """Each turn runs one of its nodes: the undo step of the latest finished step that is left."""


def lineage(node: Node) -> Iterator[Node]:
    """The node, then each block around it."""
    yield node
    while node.parent is not None:
        yield (node := node.parent)


def loops_around(node: Node) -> list[Loop]:
    """Outermost first."""
    return [block for block in lineage(node) if isinstance(block, Loop) and block is not node][::-1]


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
    """It is taken to follow the rules of `headrace.arrangement`."""

    def __init__(
        self,
        version: str,
        nodes: list[Node],
        timeout: int | None = None,
        limits: tuple[Limit, ...] = (),
        undos: Mapping[str, Step] = {},
        on_failure: Step | None = None,
        bounds: Bounds = Bounds(),  # noqa: B008
        pool: str = "",
    ) -> None:
        self.pool = pool
        """Whose workers run all its steps, if no worker offers it by name."""
        self.version, self.timeout, self.limits, self.bounds = version, timeout, limits, bounds
        self.root = Sequence(nodes)
        self.nodes: list[Node] = []
        """By number."""
        self.steps: dict[str, Step] = {}
        self._link(self.root)
        self.names = list(self.steps)
        """Of the steps, by ordinal."""
        for node in self.nodes:
            if isinstance(node, Switch | ForEach | Repeat):
                self.steps[node.step].is_read = True
        for name, undo in undos.items():
            self.steps[name].undo = undo.name

        cleaning: list[Node] = [Undoing(list(undos.values()))] if undos else []
        cleaning += [on_failure] if on_failure else []
        self.cleanup = Workflow(version, cleaning, bounds=bounds, pool=pool) if cleaning else None
        """What the linked execution runs after a failure."""
        self.on_failure = on_failure

        steps = [*self.steps.values(), *(self.cleanup.steps.values() if self.cleanup else ())]
        self.offered = frozenset(step.name for step in steps if step.child is None and not step.external)
        """The steps that a worker of this version has code for."""
        every_limit = [*limits, *(limit for step in steps for limit in step.limits)]
        self.key_paths = frozenset(limit.key for limit in every_limit if limit.key)
        self.is_gated = bool(every_limit) or any(step.child for step in steps)
        """Some of its work does not go straight to a queue."""
        self.has_loops = any(isinstance(node, Loop) for node in self.nodes)
        timeouts = [
            limit for step in _first_steps(self.root) for limit in (step.queue_timeout, step.total_timeout)
        ]
        self.start_timeout = min(filter(None, timeouts), default=None)
        """How long an execution can wait for its first worker before a step's timeout passes."""

    def step(self, name: str) -> Step:
        """The step that an operator named."""
        if name not in self.steps:
            raise InvalidArgument(
                f"its workflow has no step {name!r:.200}; the steps are {', '.join(self.steps)}"
            )
        return self.steps[name]

    def limits_of(self, name: str) -> tuple[Limit, ...]:
        """Those of any step, or with no name the workflow's."""
        step = self.steps.get(name) or (self.cleanup.steps.get(name) if self.cleanup else None)
        return self.limits if not name else step.limits if step else ()

    def within(self, nodes: Iterable[Node]) -> list[Step]:
        """Their steps, in the order written."""
        ordinals = {ordinal for node in nodes for ordinal in node.span}
        return [self.steps[self.names[ordinal]] for ordinal in sorted(ordinals)]

    def after(self, nodes: Iterable[Node]) -> list[Node]:
        """The nodes that cannot start until one of these has finished."""
        return [
            later
            for node in {outer for given in set(nodes) for outer in lineage(given)}
            if isinstance(node.parent, Sequence)
            for later in node.parent.nodes[node.place + 1 :]
        ]

    def _link(self, node: Node) -> None:
        node.number, first = len(self.nodes), len(self.steps)
        self.nodes.append(node)
        if isinstance(node, Step):
            self.steps[node.name] = node
        for place, inner in enumerate(node.nodes if isinstance(node, Block) else ()):
            assert isinstance(node, Block)
            inner.parent, inner.place = node, place
            self._link(inner)
        node.span = range(first, len(self.steps))
