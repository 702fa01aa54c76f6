"""Reading a body by what its headers say: compressed, in a charset, a form or a CloudEvent."""

import codecs
import re
import zlib
from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qs

from headrace import values
from headrace.errors import InvalidArgument

CheckSize = Callable[[int, str], None]
"""Raises if a size is over its limit. The text names what was measured."""

CLOUD_EVENT = "application/cloudevents+json"
_FORM = "application/x-www-form-urlencoded"
_COMPRESSED = ("gzip", "x-gzip", "deflate")
_PIECE = 1 << 16
_SLICE = 1 << 12
_CHARSET = re.compile(r';\s*charset="?([\w.:-]+)', re.ASCII)
# JSON has a quote or a brace before any "=", and a form's names have those escaped.
_FIRST_FIELD = re.compile(rb'[^"{=]*=')
_WHAT = "the event's body"


def content_type(header: str) -> tuple[str, str | None]:
    """The media type and the charset, in lower case."""
    header = header.lower()
    charset = _CHARSET.search(header)
    return header.partition(";")[0].strip(), charset[1] if charset else None


def encoding_of(headers: Mapping[str, str]) -> str:
    return headers.get("content-encoding", "").strip().lower().removeprefix("identity")


def is_compressed(headers: Mapping[str, str]) -> bool:
    return "content-encoding" in headers and encoding_of(headers) in _COMPRESSED


class Inflater:
    """Unpacks gzip or zlib a piece at a time, so that a small body cannot fill memory."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(zlib.MAX_WBITS | 32)

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Raises zlib.error if the data is damaged."""
        # In slices, because zlib copies all that it has not used at each call.
        for start in range(0, len(data), _SLICE):
            rest = data[start : start + _SLICE]
            while rest:
                # A gzip file may be several, one after another.
                if self._stream.eof:
                    self._stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
                if piece := self._stream.decompress(rest, _PIECE):
                    yield piece
                rest = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail

    def finish(self) -> bytes:
        rest = self._stream.flush()
        if not self._stream.eof:
            raise zlib.error("it ends too soon")
        return rest


class Meter:
    """Holds a body to a limit as it arrives, both as it was sent and unpacked."""

    def __init__(self, headers: Mapping[str, str], check_size: CheckSize) -> None:
        self._check_size = check_size
        self._inflater = Inflater() if is_compressed(headers) else None
        self._size = self._unpacked = 0

    def add(self, chunk: bytes, what: str) -> None:
        self._size += len(chunk)
        self._check_size(self._size, what)
        if self._inflater is None:
            return
        try:
            for piece in self._inflater.feed(chunk):
                self._unpacked += len(piece)
                self._check_size(self._unpacked, "the unpacked body so far")
        except zlib.error:
            # It is stored as it came. Whoever reads it gets no further than this.
            self._inflater = None


def unpacked(body: bytes, headers: Mapping[str, str]) -> bytes:
    """Intake has already held the unpacked size to the body limit."""
    if not (encoding := encoding_of(headers)):
        return body
    if encoding not in _COMPRESSED:
        raise InvalidArgument(
            f"{_WHAT} has the Content-Encoding {encoding!r:.50}, and only gzip and deflate are read"
        )
    inflater = Inflater()
    try:
        return b"".join([*inflater.feed(body), inflater.finish()])
    except zlib.error as error:
        raise InvalidArgument(f"{_WHAT} is not valid {encoding}: {error}") from None


def parse(body: bytes, headers: Mapping[str, str]) -> Any:
    """JSON's value. A form gives its fields, or the JSON in `payload` if that is its only one."""
    if not body:
        raise InvalidArgument(f"{_WHAT} is empty, so it is not JSON")
    if not headers:
        return values.decode(body, _WHAT)
    body = unpacked(body, headers)
    media, charset = content_type(headers.get("content-type", ""))
    # curl labels whatever it is given as a form.
    if media == _FORM and _FIRST_FIELD.match(body):
        return _form(_text(body, charset), charset or "utf-8")
    return values.decode(body if charset in (None, "utf-8") else _text(body, charset), _WHAT)


def data(body: bytes, headers: Mapping[str, str]) -> Any:
    """A CloudEvent's data, the same in either mode: JSON's value, text, bytes or None. Otherwise as `parse`."""
    header = headers.get("content-type", "")
    if content_type(header)[0] == CLOUD_EVENT:
        event = parse(body, headers)
        if (packed := field(event, "data_base64")) is None:
            return field(event, "data")
        try:
            body = b64decode(packed, validate=True)
        except (TypeError, ValueError) as error:
            raise InvalidArgument(f"the CloudEvent's data_base64 is not base64: {error}") from None
        return _typed(body, str(field(event, "datacontenttype") or "application/octet-stream"))
    if "ce-specversion" in headers:
        return _typed(unpacked(body, headers), header) if body else None
    return parse(body, headers)


def _typed(body: bytes, header: str) -> Any:
    media, charset = content_type(header)
    if media in ("", _FORM) or media.endswith(("/json", "+json")):
        return parse(body, {"content-type": header})
    return _text(body, charset) if media.startswith("text/") or media.endswith(("/xml", "+xml")) else body


def _text(body: bytes, charset: str | None) -> str:
    charset = charset or "utf-8"
    try:
        # Python's codecs for host names are no charsets, and take hours over a large body.
        if codecs.lookup(charset).name in ("punycode", "idna"):
            raise LookupError(f"unknown encoding: {charset}")
        return body.decode(charset).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise _not_in(charset, error) from None


def _form(text: str, charset: str) -> Any:
    try:
        found = parse_qs(text, keep_blank_values=True, encoding=charset, errors="strict")
    except UnicodeError as error:
        raise _not_in(charset, error) from None
    if found.keys() == {"payload"} and len(found["payload"]) == 1:
        return values.decode(found["payload"][0], "the form's payload")
    return {name: given[0] if len(given) == 1 else given for name, given in found.items()}


def _not_in(charset: str, error: Exception) -> InvalidArgument:
    return InvalidArgument(f"{_WHAT} is not in its charset, {charset!r:.50}: {error}")


def field(value: Any, path: str) -> Any:
    """What a dotted path leads to, or None."""
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value
