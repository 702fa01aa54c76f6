"""How steps are arranged in blocks, and the rules for it.

A workflow is built through this as it is defined. The scheduler puts what workers of every language
offer through it too.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from headrace import values
from headrace.errors import InvalidArgument
from headrace.limits import check_count

BLOCK_DEPTH = 32
# Protobuf reads messages nested at most 100 deep, and a block takes two.
MOST_BLOCK_DEPTH = 45
ITEMS_AT_ONCE = 100
MOST_ITEMS_AT_ONCE = 1000
MAX_ITERATIONS = 100_000
_LONGEST_CASE = 200
_MOST = 1_000_000_000

Kind = Literal["sequence", "parallel", "switch", "case", "for_each", "repeat"]


@dataclass(eq=False, slots=True)
class Block:
    kind: Kind
    step: str = ""
    """Whose output it goes by."""
    values: tuple[str, ...] = ()
    """Of a case, each as `case_text` spells it. A default has none."""
    concurrency: int = ITEMS_AT_ONCE
    max_failures: int = 0
    max_iterations: int = MAX_ITERATIONS
    nodes: list["Block | str"] = field(default_factory=list)
    """Blocks, and the names of steps."""

    def __post_init__(self) -> None:
        check_count(self.concurrency, f"the concurrency of {self}", 1, MOST_ITEMS_AT_ONCE)
        check_count(self.max_failures, f"max_failures of {self}", 0, _MOST)
        check_count(self.max_iterations, f"max_iterations of {self}", 1, _MOST)

    def __str__(self) -> str:
        if self.kind == "case":
            return f"case({', '.join(self.values)})" if self.values else "default()"
        argument = f"{self.step!r:.200}" if self.step else ""
        return f"{self.kind}({'until=' * (self.kind == 'repeat')}{argument})"


def case_text(value: object) -> str | None:
    """The one spelling of a value that a case can match, or None if none can."""
    if isinstance(value, dict | list) or (isinstance(value, str) and len(value) > _LONGEST_CASE):
        return None
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return values.encodable(json.dumps(whole, ensure_ascii=False))


def case_of(encoded: Iterable[bytes]) -> Block:
    """The case for these JSON values."""
    texts = []
    for data in encoded:
        if (text := case_text(values.decode(data, "a case's value"))) is None:
            raise InvalidArgument(
                f"a case's value is {data.decode(errors='replace'):.100}; give a number, True, False, None, "
                f"or text of at most {_LONGEST_CASE} characters"
            )
        texts.append(text)
    return Block("case", values=tuple(texts))


class Arrangement:
    def __init__(self, deepest: int = BLOCK_DEPTH) -> None:
        self.root = Block("sequence")
        self._deepest = deepest
        self._open = [self.root]
        self._around: dict[str, tuple[Block, ...]] = {}
        """The blocks around each step, outermost first."""
        self._names: set[str] = set()
        self._undone: set[str] = set()

    @property
    def innermost(self) -> Block:
        return self._open[-1]

    def add_step(self, name: str, input: str | None = None) -> None:
        """`input` is the step whose output a child step passes on."""
        self._check_place(f"step {name!r}", is_case=False)
        if input is not None:
            self._check_earlier(f"child {name!r}", input)
        self._take(name)
        self._around[name] = tuple(self._open)
        self.innermost.nodes.append(name)

    def add_cleanup(self, name: str, undoes: str | None) -> None:
        """An undo step, or with `undoes` None the on_failure step."""
        if undoes is not None:
            if not isinstance(undoes, str) or undoes not in self._around:
                raise self._unknown(f"undo({undoes!r:.200})")
            if undoes in self._undone:
                raise InvalidArgument(f"step {undoes!r} has two undo steps; merge them")
        self._take(name)
        self._undone.add(undoes or "")

    @contextmanager
    def block(self, block: Block) -> Iterator[None]:
        self._check_place(str(block), block.kind == "case")
        if len(self._open) > self._deepest:
            raise InvalidArgument(
                f"{block} is nested {len(self._open)} deep, and the limit is {self._deepest}; "
                "move part of it to a child workflow, or raise HEADRACE_BLOCK_DEPTH"
            )
        if block.kind in ("switch", "for_each"):
            self._check_earlier(str(block), block.step)
        if block.kind == "switch":
            self._check_single(block)
        if block.kind == "case":
            self._check_new_case(block)
        self._open.append(block)
        try:
            yield
        finally:
            self._open.pop()
        if not block.nodes:
            content = "a case" if block.kind == "switch" else "a step"
            raise InvalidArgument(f"{block}{self._where()} is empty; put {content} in it")
        if block.kind == "repeat":
            if not isinstance(block.step, str) or block not in self._around.get(block.step, ()):
                raise InvalidArgument(f"{block} names no step inside it; name the one that says when to stop")
            self._check_single(block)
        self.innermost.nodes.append(block)

    def _take(self, name: str) -> None:
        if name in self._names:
            raise InvalidArgument(f"it has two steps named {name!r}; rename one, or give it name=...")
        self._names.add(name)

    def _where(self) -> str:
        if len(self._open) > 1:
            return f" in {self.innermost}"
        return f" after step {next(reversed(self._around))!r}" if self._around else ""

    def _unknown(self, what: str) -> InvalidArgument:
        return InvalidArgument(
            f"{what} names no earlier step; the steps so far are {', '.join(self._around) or 'none':.1000}"
        )

    def _check_place(self, what: str, is_case: bool) -> None:
        if is_case and self.innermost.kind != "switch":
            raise InvalidArgument(f"{what} is not directly inside its switch")
        if not is_case and self.innermost.kind == "switch":
            raise InvalidArgument(f"{what} is directly inside {self.innermost}; put it in a case")

    def _check_earlier(self, what: str, step: str) -> None:
        if not isinstance(step, str) or step not in self._around:
            raise self._unknown(f"{what} reads {step!r:.200}, which")
        shared = [block for block in self._around[step] if block in self._open][-1]
        if shared.kind in ("parallel", "switch"):
            raise InvalidArgument(
                f"{what} reads step {step!r}, which is in another branch of {shared}; name one that comes before it"
            )

    def _check_single(self, block: Block) -> None:
        for around in self._around[block.step]:
            if around.kind == "for_each" and around not in self._open:
                raise InvalidArgument(
                    f"{block} needs one value, but step {block.step!r} gives a list, being in {around}; "
                    "add a step that sums it up"
                )

    def _check_new_case(self, case: Block) -> None:
        for other in self.innermost.nodes:
            assert isinstance(other, Block)
            if not {*(other.values or [None])}.isdisjoint(case.values or [None]):
                raise InvalidArgument(
                    f"{self.innermost} has both {other} and {case}; give each value one case"
                )
