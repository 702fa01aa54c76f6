"""Deciding whether a source takes a delivery, and reading its key and type."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from typing import Any
from urllib.parse import unquote

import msgspec

from headrace import bodies, providers, values
from headrace.errors import HeadraceError, InvalidArgument, Unauthenticated
from headrace.providers import PROVIDERS
from headrace_intake.admission import KEY_LIMIT
from headrace_runtime import rpc
from headrace_store.events import NewEvent
from headrace_store.sources import Source


class Delivery(msgspec.Struct, gc=False):
    id: str
    """The id that its event would get."""
    source: str
    key: str
    headers: dict[str, str]
    body: bytes
    size: int
    reply: rpc.Reply
    arrived_at: int = 0
    webhook: bool = False
    """It came over HTTP, where a provider's signature stands in for a token."""
    lacks_token: HeadraceError | None = None
    type: str = ""
    at: int | None = None
    test: bool = False
    priority: int = 0


class Challenge(msgspec.Struct):
    """A provider's test of the URL. It is answered and not stored."""

    text: str


def secrets_of(source: Source, environment: Mapping[str, str] = os.environ) -> list[bytes]:
    """The keys that a source's deliveries may be signed with."""
    if source.provider is None:
        return []
    texts = msgspec.json.decode(source.secrets) if source.secrets else []
    if source.secret_env:
        # A secret that came from a file often brings its last line end along.
        texts += [environment.get(source.secret_env + suffix, "").strip() for suffix in ("", "_PREVIOUS")]
    keys = []
    for text in texts:
        with suppress(ValueError):
            keys.append(PROVIDERS[source.provider].secret(text))
    return [key for key in keys if key]


class Screening:
    """`secrets_optional` is for tests of workflows: a source with no secret then takes what is unsigned."""

    def __init__(self, secrets_optional: bool) -> None:
        self._secrets_optional = secrets_optional

    def screen(self, delivery: Delivery, source: Source) -> NewEvent | Challenge:
        """Raises if the delivery is refused."""
        provider = PROVIDERS[source.provider] if source.provider else None
        headers, key, type = delivery.headers, delivery.key, delivery.type
        if provider is not None:
            self._verify(delivery, source, provider)
            headers = {name: value for name, value in headers.items() if name not in provider.headers}
        elif delivery.lacks_token is not None and not source.public:
            raise delivery.lacks_token
        if provider is not None or headers:
            fields = _Fields(headers, delivery.body)
            its_key, its_type = fields.cloud_event()
            if provider is not None:
                its_key, its_type = (
                    fields.first(provider.key) or its_key,
                    fields.first(provider.type) or its_type,
                )
                if delivery.webhook and its_type is not None and its_type == provider.challenge:
                    return Challenge(fields.first([".challenge"]) or "")
            # A webhook's own key wins over a header that is not signed. A caller's wins over what it forwards.
            key = (its_key or key if delivery.webhook else key or its_key) or ""
            type = type or its_type or ""
        key_bytes = (key or delivery.id).encode()
        if len(key_bytes) > KEY_LIMIT:
            key_bytes = sha256(key_bytes).hexdigest().encode()
        return NewEvent(
            delivery.id,
            source.name,
            key_bytes,
            (type and values.recordable(type, 200)) or None,
            headers,
            delivery.body,
            is_test=delivery.test,
        )

    def _verify(self, delivery: Delivery, source: Source, provider: providers.Provider) -> None:
        if keys := secrets_of(source):
            if delivery.webhook:
                providers.verify(provider, keys, delivery.headers, delivery.body, delivery.arrived_at / 1e6)
        elif not self._secrets_optional:
            raise Unauthenticated(
                f"source {source.name} has no secret, so it accepts nothing; set its secret_env on intake, "
                "or give it one with `headrace sources put`",
                "missing_secret",
            )


class _Fields:
    def __init__(self, headers: Mapping[str, str], body: bytes) -> None:
        self._headers, self._body = headers, body

    @cached_property
    def _parsed(self) -> Any:
        try:
            return bodies.parse(self._body, self._headers)
        except InvalidArgument:
            # It is stored all the same, and a step that reads it hears why it cannot.
            return None

    def first(self, places: tuple[str, ...] | list[str]) -> str | None:
        for place in places:
            value = (
                bodies.field(self._parsed, place[1:]) if place.startswith(".") else self._headers.get(place)
            )
            if value != "" and type(value) in (str, int):
                return values.encodable(str(value))
        return None

    def cloud_event(self) -> tuple[str | None, str | None]:
        """The key and the type, if it is a CloudEvent in either mode."""
        names = ("source", "id", "type")
        if bodies.content_type(self._headers.get("content-type", ""))[0] == bodies.CLOUD_EVENT:
            source, id, type = (self.first([f".{name}"]) for name in names)
        elif "ce-specversion" in self._headers:
            source, id, type = (unquote(self._headers.get(f"ce-{name}", "")) for name in names)
        else:
            return None, None
        return f"{source} {id}" if source and id else None, type or None
