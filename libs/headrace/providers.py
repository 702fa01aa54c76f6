"""Who sends webhooks, and how each signs them and names their key and type. All use HMAC-SHA256."""

import hmac
from base64 import b64decode
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from headrace.errors import Unauthenticated

Headers = Mapping[str, str]
TOLERANCE_SECONDS = 300


class Signed(NamedTuple):
    """What a delivery's headers claim."""

    signatures: Sequence[str]
    prefix: str = ""
    """What comes before the body in the signed text."""
    timestamp: str | None = None


@dataclass(frozen=True)
class Provider:
    headers: tuple[str, ...]
    """Those that carry signatures. They are not stored."""
    read: Callable[[Headers], Signed]
    decode: Callable[[str], bytes]
    key: tuple[str, ...]
    """Where the key for duplicates is; the first that is there counts. A dot starts a path into the body."""
    type: tuple[str, ...]
    secret: Callable[[str], bytes] = str.encode
    challenge: str | None = None
    """The type of a delivery that is not an event, and wants its `challenge` field echoed."""


def _after(prefix: str, parts: Iterable[str]) -> list[str]:
    return [part.strip().removeprefix(prefix) for part in parts if part.strip().startswith(prefix)]


def _stripe(headers: Headers) -> Signed:
    parts = headers["stripe-signature"].split(",")
    timestamp = next(iter(_after("t=", parts)), "")
    return Signed(_after("v1=", parts), f"{timestamp}.", timestamp)


def _slack(headers: Headers) -> Signed:
    timestamp = headers["x-slack-request-timestamp"]
    return Signed(_after("v0=", [headers["x-slack-signature"]]), f"v0:{timestamp}:", timestamp)


def _standard(headers: Headers) -> Signed:
    family = "svix" if "svix-id" in headers and "webhook-id" not in headers else "webhook"
    id, timestamp, signatures = (headers[f"{family}-{name}"] for name in ("id", "timestamp", "signature"))
    return Signed(_after("v1,", signatures.split()), f"{id}.{timestamp}.", timestamp)


def _base64(text: str) -> bytes:
    return b64decode(text + "=" * (-len(text) % 4), validate=True)


PROVIDERS = {
    "github": Provider(
        headers=("x-hub-signature-256", "x-hub-signature"),
        read=lambda headers: Signed(_after("sha256=", [headers["x-hub-signature-256"]])),
        decode=bytes.fromhex,
        key=("x-github-delivery",),
        type=("x-github-event",),
    ),
    "stripe": Provider(
        headers=("stripe-signature",), read=_stripe, decode=bytes.fromhex, key=(".id",), type=(".type",)
    ),
    "slack": Provider(
        headers=("x-slack-signature",),
        read=_slack,
        decode=bytes.fromhex,
        key=(".event_id", ".trigger_id"),
        type=(".event.type", ".type", ".command"),
        challenge="url_verification",
    ),
    "shopify": Provider(
        headers=("x-shopify-hmac-sha256",),
        read=lambda headers: Signed([headers["x-shopify-hmac-sha256"]]),
        decode=_base64,
        key=("x-shopify-webhook-id",),
        type=("x-shopify-topic",),
    ),
    "standard": Provider(
        headers=("webhook-signature", "svix-signature"),
        read=_standard,
        decode=_base64,
        key=("webhook-id", "svix-id"),
        type=(".type",),
        secret=lambda secret: _base64(secret.removeprefix("whsec_")),
    ),
}


def verify(provider: Provider, keys: Sequence[bytes], headers: Headers, body: bytes, now: float) -> None:
    """Raise unless one of `keys` signed this, recently enough. `now` is in seconds since 1970."""
    try:
        signed = provider.read(headers)
    except KeyError as missing:
        raise Unauthenticated(
            f"the delivery is not signed: it has no {missing} header", "missing_signature"
        ) from None
    claimed = []
    for signature in signed.signatures:
        with suppress(ValueError):
            claimed.append(provider.decode(signature))
    for key in keys:
        mac = hmac.new(key, signed.prefix.encode(), "sha256")
        mac.update(body)
        digest = mac.digest()
        if any(hmac.compare_digest(digest, signature) for signature in claimed):
            break
    else:
        raise Unauthenticated(
            "the signature is wrong; check that both sides have the same secret", "wrong_signature"
        )
    if signed.timestamp is not None and not _is_recent(signed.timestamp, now):
        raise Unauthenticated(
            f"the signature's time is more than {TOLERANCE_SECONDS // 60} minutes from now; check the clocks",
            "stale_timestamp",
        )


def _is_recent(timestamp: str, now: float) -> bool:
    try:
        return abs(int(timestamp) - now) <= TOLERANCE_SECONDS
    except (ValueError, OverflowError):
        return False
