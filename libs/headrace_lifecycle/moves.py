"""The steps of a walk through the tree."""

from msgspec import Struct

from headrace_lifecycle.progress import At
from headrace_lifecycle.state import Failure
from headrace_lifecycle.tree import Node


class Move(Struct, gc=False):
    node: Node
    at: At
    entering: bool
    """Otherwise the node is finished."""
    direct: bool
    """Nothing has come into view since the walk began."""


class Stuck(Exception):
    """A block cannot go on, and the execution fails. A retry enters `node` again."""

    def __init__(self, node: Node, at: At, step: str, kind: str, message: str) -> None:
        self.node, self.at, self.step, self.error = node, at, step, Failure(kind, message)


def in_words(gist: int | str) -> str:
    return "a list" if isinstance(gist, int) else gist
