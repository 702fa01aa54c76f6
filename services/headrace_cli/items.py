"""An item of a for_each, as it is typed and shown: 3, or in nested blocks 3.1."""

import re
from typing import Annotated

import typer

from headrace.errors import InvalidArgument

Item = Annotated[
    str | None,
    typer.Option(metavar="INDEX", help="In a for_each: the item, from 0. In nested ones, such as 3.1."),
]


def indexes(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})*", text.strip()):
        raise InvalidArgument(
            f"--item is {text!r:.200}; give an index from 0, such as 3, or for nested loops 3.1"
        )
    return tuple(map(int, text.strip().split(".")))


def spelled(item: tuple[int, ...]) -> str:
    return ".".join(map(str, item))
