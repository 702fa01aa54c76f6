"""`${...}` expressions: finding them in a template, and putting values in their place."""

import json
import re
from collections.abc import Awaitable, Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from headrace.errors import InvalidArgument

if TYPE_CHECKING:
    import jsonpath

Lookup = Callable[[tuple[str, ...]], Awaitable[Any]]
"""Takes the plain keys that a path starts with, and gives what the first names, with as much in it as they need."""

_MARKS = re.compile(r"\$\$\{|\$\{|\}")
_SEGMENT = re.compile(r"""\[(?:'[^']*'|"[^"]*"|\[[^\]]*\]|[^\]\['"])*\]|\.\.|\.|[^.\[]+""")
_QUOTED_KEY = re.compile(r"""\[\s*(?:'([^'\\]*)'|"([^"\\]*)")\s*\]""")
_QUOTED = re.compile(r"""(['"])(?:\\.|(?!\1)[^\\])*\1""")
_LONGEST_PATH, _DEEPEST, _MOST_FANS = 1000, 16, 2
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "length()": len,
    "size()": len,
    "min()": min,
    "max()": max,
    "sum()": sum,
    "avg()": lambda numbers: sum(numbers) / len(numbers),
    "keys()": lambda mapping: list(mapping.keys()),
    "first()": lambda items: items[0],
    "last()": lambda items: items[-1],
}


class Expression(NamedTuple):
    text: str


class Path(NamedTuple):
    keys: tuple[str, ...]
    query: "jsonpath.JSONPath | None"
    """None if the keys are all of it."""
    function: Callable[[Any], Any] | None


async def resolve(template: Any, lookup: Lookup) -> Any:
    """What is put in is never looked at again, so data cannot become an expression."""
    if isinstance(template, dict):
        return {key: await resolve(value, lookup) for key, value in template.items()}
    if isinstance(template, list):
        return [await resolve(value, lookup) for value in template]
    if not isinstance(template, str) or "${" not in template:
        return template
    found = [
        await _value(part.text, lookup) if isinstance(part, Expression) else part for part in _split(template)
    ]
    return found[0] if len(found) == 1 else "".join(map(spell, found))


def paths_in(template: Any) -> Iterator[Path]:
    """Those that are known without running anything. One that cannot be read is refused."""
    if isinstance(template, dict | list):
        for value in template.values() if isinstance(template, dict) else template:
            yield from paths_in(value)
    elif isinstance(template, str):
        for part in _split(template):
            if isinstance(part, Expression) and part.text.strip():
                yield from paths_in(part.text) if "${" in part.text else [_path(part.text)]


def spell(value: Any) -> str:
    """As Java would, since that is what definitions expect inside a longer text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={spell(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(spell, value)) + "]"
    return value if isinstance(value, str) else json.dumps(value)


async def _value(text: str, lookup: Lookup) -> Any:
    text = spell(await resolve(text, lookup))
    if not text.strip():
        return ""
    try:
        keys, query, function = _path(text)
    except InvalidArgument:
        # It was put together from data, which made it name nothing.
        return None
    value = await lookup(keys)
    if query is None:
        for key in keys[1:]:
            value = value.get(key) if isinstance(value, dict) else None
    else:
        value = _found(query, {keys[0]: value}, text)
    try:
        return function(value) if function else value
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
        return None


def _found(query: "jsonpath.JSONPath", root: dict[str, Any], text: str) -> Any:
    import jsonpath

    try:
        matches = query.findall(root)
    except jsonpath.JSONPathError as error:
        raise InvalidArgument(f"${{{text:.200}}} failed: {str(error).splitlines()[0]}") from None
    return next(iter(matches), None) if query.singular_query() else matches


def _split(text: str) -> tuple[str | Expression, ...]:
    parts: list[str | Expression] = []
    depth = start = 0
    for mark in _MARKS.finditer(text):
        if mark[0] == "}":
            depth, was = max(depth - 1, 0), depth
            if was == 1:
                parts.append(Expression(text[start + 2 : mark.start()]))
                start = mark.end()
        elif not depth:
            parts.append(text[start : mark.start()])
            # Of the escape $${, the first $ is dropped.
            start, depth = (mark.start(), 1) if mark[0] == "${" else (mark.start() + 1, 0)
        else:
            depth += 1
            if depth > _DEEPEST:
                raise InvalidArgument(f"{text!r:.100} nests more than {_DEEPEST} expressions; use fewer")
    return tuple(part for part in [*parts, text[start:]] if part != "")


def _path(text: str) -> Path:
    if len(text) > _LONGEST_PATH:
        raise InvalidArgument(f"${{{text:.100}...}} is over {_LONGEST_PATH:,} characters long; shorten it")
    return _short_path(text.strip())


@lru_cache(maxsize=4096)
def _short_path(text: str) -> Path:
    segments = _SEGMENT.findall(text)
    whole = "".join(segments) == text
    function = _FUNCTIONS.get(segments[-1]) if segments else None
    keys, query, plain = list[str](), "$", True
    for segment in segments[: -1 if function else None]:
        if segment == ".":
            continue
        if quoted := _QUOTED_KEY.fullmatch(segment):
            segment = quoted[1] or quoted[2] or ""
        elif segment[0] in "[." or segment == "*":
            query, plain = query + ("[*]" if segment == "*" else segment), False
            continue
        else:
            whole &= not segment.endswith(")")
        # Conductor allows any character in a name, and the standard only between quotes.
        query += f"[{json.dumps(segment, ensure_ascii=False)}]"
        keys += [segment] if plain else []
    if not (whole and keys):
        raise InvalidArgument(
            f"${{{text:.200}}} is not a path that Headrace can read; write $${{ for a plain ${{"
        )
    return Path(tuple(keys), None if plain else _compiled(query, text), function)


def _compiled(query: str, text: str) -> "jsonpath.JSONPath":
    import jsonpath

    # A path runs in the gateway's own process, where nothing could stop it.
    bare = _QUOTED.sub("", query[1:])
    fans = bare.count("..") + len(re.findall(r"\[[^\[\],]*,", bare))
    if fans > _MOST_FANS or re.search(r"[$^]|=~|(?:match|search)\s*\(", bare):
        raise InvalidArgument(
            f"${{{text:.200}}} could take too long, with a regular expression, a $ in a filter, or more than "
            f"{_MOST_FANS} scans and unions; use a JSON_JQ_TRANSFORM task"
        )
    try:
        compiled = jsonpath.compile(query)
    except (jsonpath.JSONPathError, RecursionError, ValueError, OverflowError) as error:
        raise InvalidArgument(f"${{{text:.200}}} is not a JSONPath: {str(error).splitlines()[0]}") from None
    if not isinstance(compiled, jsonpath.JSONPath):
        raise InvalidArgument(f"${{{text:.200}}} is several paths; give one")
    return compiled
