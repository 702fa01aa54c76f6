"""A workflow's arrangement while it is being written, with its blocks as `with` statements."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Generic, TypeVar

from headrace import values
from headrace.arrangement import BLOCK_DEPTH, MOST_BLOCK_DEPTH, Arrangement, Block, case_of
from headrace.errors import InvalidArgument
from headrace.limits import check_count

_T = TypeVar("_T")


@contextmanager
def naming(workflow: str) -> Iterator[None]:
    """Makes a refusal say which workflow it is about."""
    try:
        yield
    except InvalidArgument as error:
        text = str(error)
        subject = f"workflow {workflow!r}"
        error.args = (subject + text[2:] if text.startswith("it ") else f"in {subject}, {text}",)
        raise


class Outline:
    def __init__(self, workflow: str) -> None:
        self.workflow = workflow
        self.arrangement = Arrangement(_deepest())
        self.undos: dict[str, str] = {}
        """The name of each undo step, by the step that it reverses."""
        self.on_failure: str | None = None
        self._unentered: Block | None = None
        self._unfinished: list[Block] = []
        """Those that are open, or that an error left out of the arrangement."""

    def add_step(self, name: str, input: str | None = None) -> None:
        self._check_entered()
        self.arrangement.add_step(name, input)

    def add_undo(self, name: str, undoes: str) -> None:
        self._check_entered()
        self.arrangement.add_cleanup(name, undoes)
        self.undos[undoes] = name

    def add_on_failure(self, name: str) -> None:
        self._check_entered()
        if self.on_failure is not None:
            raise InvalidArgument(
                f"it has two on_failure steps, {self.on_failure!r} and {name!r}; merge them"
            )
        self.arrangement.add_cleanup(name, None)
        self.on_failure = name

    def opening(self, block: Block, gives: _T) -> "Opening[_T]":
        with naming(self.workflow):
            self._check_entered()
        self._unentered = block
        return Opening(self, block, gives)

    def finished(self) -> Block:
        """The whole arrangement, if it is fit to be offered."""
        with naming(self.workflow):
            self._check_entered()
            if self._unfinished:
                raise InvalidArgument(
                    f"{self._unfinished[-1]} is still open, or ended in an error; finish it before registering"
                )
            if not self.arrangement.root.nodes:
                raise InvalidArgument("it has no steps; add one with its step decorator")
        return self.arrangement.root

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        if block is not self._unentered:
            raise InvalidArgument(f"{block} is used twice; call it again for each `with`")
        self._unentered = None
        with self.arrangement.block(block):
            self._unfinished.append(block)
            yield
            self._check_entered()
        self._unfinished.remove(block)

    def _check_entered(self) -> None:
        if self._unentered is not None:
            raise InvalidArgument(
                f"{self._unentered} was called without `with`, so it holds nothing; "
                "put `with` before it, and indent its steps"
            )


class Opening(Generic[_T]):
    """A block that has yet to be entered."""

    # Not a generator, since `naming` must leave alone what the body of the `with` raises.
    def __init__(self, outline: Outline, block: Block, gives: _T) -> None:
        self._outline, self._block, self._gives = outline, block, gives

    def __enter__(self) -> _T:
        with naming(self._outline.workflow):
            inside = self._outline.inside(self._block)
            inside.__enter__()
        self._inside = inside
        return self._gives

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with naming(self._outline.workflow):
            self._inside.__exit__(kind, error, traceback)


class Cases:
    """What `with workflow.switch(step) as on` gives."""

    def __init__(self, outline: Outline, switch: Block) -> None:
        self._outline, self._switch = outline, switch

    def case(self, *matches: object) -> Opening[None]:
        """`with` this, steps run if the output is one of these: text, a number, True, False or None."""
        with naming(self._outline.workflow):
            if not matches:
                raise InvalidArgument(f"a case of {self._switch} has no values; give some, or use default()")
            case = case_of(values.encode(value, "a case's value") for value in matches)
        return self._opening(case)

    def default(self) -> Opening[None]:
        """`with` this, steps run if no case matches."""
        return self._opening(case_of([]))

    def _opening(self, case: Block) -> Opening[None]:
        with naming(self._outline.workflow):
            if self._outline.arrangement.innermost is not self._switch:
                raise InvalidArgument(f"{case} is not directly inside its {self._switch}; move it there")
        return self._outline.opening(case, None)


def _deepest() -> int:
    text = os.environ.get("HEADRACE_BLOCK_DEPTH", "").strip() or str(BLOCK_DEPTH)
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise InvalidArgument(f"HEADRACE_BLOCK_DEPTH is {text!r:.200}; give a whole number")
    return check_count(int(text), "HEADRACE_BLOCK_DEPTH", 1, MOST_BLOCK_DEPTH)
