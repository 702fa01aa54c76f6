"""Writing to a terminal. Users' text is shown, and never obeyed."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, TypeVar

import msgspec

_T = TypeVar("_T")
_COLOURS = {
    "SUCCEEDED": 32,
    "COMPLETED": 32,
    "FAILED": 31,
    "TIMED_OUT": 31,
    "RUNNING": 36,
    "CANCELLED": 33,
    "MISSING": 31,
}


def plain(text: str) -> str:
    """The text on one line, with control characters and lone surrogates spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def print_json(value: object, indent: int | None = 2) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=indent))


def aside(text: str) -> None:
    """For the person, and not for whatever reads standard output."""
    print(plain(text), file=sys.stderr)


def newest(found: Iterable[_T], limit: int) -> list[_T]:
    return first(found, limit, "newest")


def first(found: Iterable[_T], limit: int, which: str = "first") -> list[_T]:
    taken = list(islice(found, limit + 1 if limit else None))
    if limit and len(taken) > limit:
        aside(f"Only the {which} {limit:,} are shown; --limit 0 shows all.")
    return taken[: limit or None]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def brief(value: Any, most: int = 60) -> str:
    """A value as JSON on one line."""
    return shortened(json.dumps(value, ensure_ascii=False), most)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}... ({len(text):,} characters)"


def when(time: datetime | None) -> str:
    return time.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z") if time else ""


def span(length: timedelta) -> str:
    seconds = max(length.total_seconds(), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        if seconds >= size:
            return f"{seconds / size:.1f}{unit}"
    return f"{seconds * 1000:.0f}ms"


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Columns are never cut to fit the screen, so that ids can be copied and piped."""
    from rich.cells import cell_len

    cells = [["" if cell is None else plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [
            _coloured(cell) + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ]
        print("  ".join(padded).rstrip())


def print_facts(facts: Iterable[tuple[str, object]]) -> None:
    """Labels and values, less those that have no value."""
    print_table(fact for fact in facts if fact[1])


def _coloured(cell: str) -> str:
    colour = _COLOURS.get(cell)
    return f"\x1b[{colour}m{cell}\x1b[0m" if colour and sys.stdout.isatty() else cell
