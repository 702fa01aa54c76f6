"""The start of a body or an output, fit to be read."""

import codecs
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from headrace import bodies, values
from headrace.errors import InvalidArgument

BODY_BYTES = 16 * 1024
_HEX_BYTES, _DEEPEST_INDENT = 256, 16
_BINARY = re.compile("[\0-\b\x0e-\x1a\x1c-\x1f]")
# A string, even one that was cut short; an empty container; a mark; or a bare word.
_TOKEN = re.compile(r'"(?:[^"\\]|\\.?)*+"?|\{\s*\}|\[\s*\]|[{}\[\],:]|[^\s"{}\[\],:]+', re.DOTALL)


class Preview(NamedTuple):
    text: str
    whole: bool
    binary: bool = False
    unpacked: bool = False


def of(data: bytes, size: int, headers: Mapping[str, str] | None = None, most: int = BODY_BYTES) -> Preview:
    """`data` is the start of something that has `size` bytes."""
    whole, unpacked = len(data) == size, False
    if headers and bodies.is_compressed(headers):
        with suppress(zlib.error):
            data, unpacked = _unpacked(data, most), True
    whole, data = whole and len(data) <= most, data[:most]
    if (text := text_of(data, whole)) is None:
        return Preview(_hex(data[:_HEX_BYTES]), whole and len(data) <= _HEX_BYTES, True, unpacked)
    return Preview(indented(text) if _is_json(text, whole) else text, whole, False, unpacked)


def text_of(data: bytes, whole: bool = True) -> str | None:
    """None if it is binary. A cut may fall within a character."""
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(data, final=whole)
    except UnicodeDecodeError:
        return None
    return None if _BINARY.search(text) else text


def indented(json: str) -> str:
    """Only white space changes. Nothing is parsed, so numbers keep their digits and keys their order."""
    depth, pieces = 0, []
    for token in _TOKEN.findall(json):
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        line = "\n" + "  " * min(depth, _DEEPEST_INDENT)
        if token in ("{", "[", ","):
            token += line
        elif token in ("}", "]"):
            token = line + token
        pieces.append(": " if token == ":" else token)
    return "".join(pieces)


def _is_json(text: str, whole: bool) -> bool:
    if not whole:
        return re.match(r'\s*(\{\s*"|\[\s*([{\["]|[-\d.]+\s*,))', text) is not None
    with suppress(InvalidArgument):
        values.decode(text, "it")
        return True
    return False


def _unpacked(data: bytes, most: int) -> bytes:
    found = b""
    for piece in bodies.Inflater().feed(data):
        if len(found := found + piece) > most:
            break
    return found


def _hex(data: bytes) -> str:
    lines = []
    for at in range(0, len(data), 16):
        row = data[at : at + 16]
        letters = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)
        lines.append(f"{at:04x}  {row.hex(' '):47}  {letters}")
    return "\n".join(lines)
