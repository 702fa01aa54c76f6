"""Reading a body by what its headers say: compressed, in a charset, a form or a CloudEvent."""

import codecs
import zlib
from collections.abc import Iterator, Mapping
from email.message import Message
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from headrace import values
from headrace.errors import InvalidArgument

CLOUD_EVENT = "application/cloudevents+json"
_FORM = "application/x-www-form-urlencoded"
_COMPRESSED = ("gzip", "x-gzip", "deflate")
_PIECE = 1 << 20
_WHAT = "the event's body"


@lru_cache(maxsize=256)
def content_type(header: str) -> tuple[str, str | None]:
    """The media type and the charset, in lower case."""
    message = Message()
    message["content-type"] = header
    return message.get_content_type(), message.get_content_charset()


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
        while data:
            # A gzip file may be several, one after another.
            if self._stream.eof:
                self._stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
            yield self._stream.decompress(data, _PIECE)
            data = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail

    def finish(self) -> bytes:
        rest = self._stream.flush()
        if not self._stream.eof:
            raise zlib.error("it ends too soon")
        return rest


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
    if not headers:
        return values.decode(body, _WHAT)
    body = unpacked(body, headers)
    media, charset = content_type(headers.get("content-type", ""))
    try:
        # curl labels whatever it is given as a form.
        if media == _FORM and b"=" in body and body.removeprefix(codecs.BOM_UTF8).lstrip()[:1] not in b'{["':
            fields = dict(
                parse_qsl(body.decode(), keep_blank_values=True, encoding=charset or "utf-8", errors="strict")
            )
            return (
                values.decode(fields["payload"], "the form's payload")
                if fields.keys() == {"payload"}
                else fields
            )
        if charset in (None, "utf-8", "utf8"):
            return values.decode(body, _WHAT)
        return values.decode(body.decode(charset or "").removeprefix("\ufeff"), _WHAT)
    except (UnicodeError, LookupError) as error:
        raise InvalidArgument(f"{_WHAT} is not in its charset, {charset or 'utf-8'!r:.50}: {error}") from None


def field(value: Any, path: str) -> Any:
    """What a dotted path leads to, or None."""
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value
