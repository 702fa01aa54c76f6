"""A workflow as the state machine sees it: a tree of blocks whose leaves are steps."""

from dataclasses import dataclass, field

from headrace.errors import InvalidArgument
from headrace.workflow import Backoff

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


@dataclass(slots=True, eq=False)
class Block(Node):
    nodes: list[Node]


class Sequence(Block):
    """Its nodes run one after another."""


class Parallel(Block):
    """Its nodes run side by side, and it is done when all of them are."""


class Workflow:
    def __init__(self, version: str, nodes: list[Node]) -> None:
        self.version = version
        self.root = Sequence(nodes)
        self.steps: dict[str, Step] = {}
        self._count = 0
        self._link(self.root, depth=0)
        self.last_step = next(reversed(self.steps))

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
