"""Users' values to JSON bytes and back."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from headrace.errors import InvalidArgument, LimitExceeded

# The standard library's codec keeps integers of any width and lone surrogates; faster ones refuse them.
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def encode(value: object, what: str) -> bytes:
    try:
        text = _ENCODER.encode(msgspec.to_builtins(value, enc_hook=_simplified))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgument(
            f"{what} cannot be encoded as JSON: {error}; use dicts, lists, text, finite numbers, "
            "dataclasses, datetimes, UUIDs, decimals or Pydantic models"
        ) from None
    # The escape that Python writes for a lone surrogate is also JSON's.
    return text.encode("utf-8", "backslashreplace")


def body_of(data: object) -> bytes:
    """Bytes go as they are; anything else goes as JSON."""
    return bytes(data) if isinstance(data, bytes | bytearray | memoryview) else encode(data, "data")


def decode(data: bytes | str, what: str) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"{what} is not JSON: {error}") from None


def decode_strictly(data: bytes, what: str) -> Any:
    """For what is stored as JSON, which must be readable in any language: UTF-8, with no NaN."""
    try:
        text = data.decode().strip(" \t\n\r")
        value, end = _STRICT.raw_decode(text)
        if end < len(text):
            raise json.JSONDecodeError("Extra data", text, end)
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"{what} is not JSON: {error}") from None
    return value


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number that JSON has")


_STRICT = json.JSONDecoder(parse_constant=_refuse_constant)


def encodable(text: str) -> str:
    """The text with lone surrogates spelled out, since protobuf takes only valid UTF-8."""
    return text.encode("utf-8", "backslashreplace").decode()


def clipped(text: str, most: int) -> str:
    """The text, less its middle if it is long. Both ends of an error tell the most."""
    if len(text) <= most:
        return text
    # The note fits within `most`, so that clipping again changes nothing.
    end = (most - 40) // 2
    return f"{text[:end]} [{len(text) - 2 * end:,} characters cut] {text[-end:]}"


def recordable(text: str, most: int = 1000) -> str:
    """Short, and without the NUL that PostgreSQL's text cannot hold."""
    return clipped(text, most).replace("\0", "\\0")


def clipped_failure(kind: str, message: str, traceback: str) -> tuple[str, str, str]:
    return clipped(kind, 200), clipped(message, 4000), clipped(traceback, 16_000)


def check_size(size: int, limit: int, what: str) -> None:
    """For outputs, a rerun's state and resume data, which share one limit."""
    if size > limit:
        advice = "store the data elsewhere and pass a reference, or raise HEADRACE_OUTPUT_LIMIT"
        raise LimitExceeded.of(what, size, limit, advice)


def _simplified(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    # Subclasses, such as NumPy's floats. The base's own method ignores whatever they override.
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    raise TypeError(f"it holds an object of type {type(value).__name__}")
