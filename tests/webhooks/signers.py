"""Deliveries as each provider sends them. Three are signed by the provider's own package."""

import hmac
import json
import time
from base64 import b64encode
from datetime import UTC, datetime

from slack_sdk.signature import SignatureVerifier
from standardwebhooks import Webhook
from stripe import WebhookSignature

# In the form that `standard` needs, which suits the others too.
SECRET, OTHER, THIRD = (f"whsec_{b64encode(letter * 24).decode()}" for letter in (b"a", b"b", b"c"))
TIMED = ["stripe", "slack", "standard"]
SIGNATURE_HEADERS = {
    "github": "X-Hub-Signature-256",
    "stripe": "Stripe-Signature",
    "slack": "X-Slack-Signature",
    "shopify": "X-Shopify-Hmac-SHA256",
    "standard": "webhook-signature",
}


def signed(provider, body, secret=SECRET, *, key="k1", type="ping", age=0):
    """The headers for a body."""
    at = int(time.time()) - age
    digest = hmac.digest(secret.encode(), body, "sha256")
    match provider:
        case "github":
            signature, rest = f"sha256={digest.hex()}", {"X-GitHub-Delivery": key, "X-GitHub-Event": type}
        case "shopify":
            signature, rest = (
                b64encode(digest).decode(),
                {"X-Shopify-Webhook-Id": key, "X-Shopify-Topic": type},
            )
        case "stripe":
            signature, rest = WebhookSignature.generate_signature_header(body.decode(), secret, at), {}
        case "slack":
            signature = SignatureVerifier(secret).generate_signature(timestamp=str(at), body=body)
            rest = {"X-Slack-Request-Timestamp": str(at)}
        case "standard":
            signature = Webhook(secret).sign(key, datetime.fromtimestamp(at, UTC), body.decode())
            rest = {"webhook-id": key, "webhook-timestamp": str(at)}
    return {"Content-Type": "application/json", SIGNATURE_HEADERS[provider]: signature} | rest


def delivery(provider, secret=SECRET, *, key="k1", type="ping", age=0):
    """A body and its headers, with the key and the type only where this provider puts them."""
    fields = {
        "stripe": {"id": key, "type": type},
        "slack": {"type": "event_callback", "event_id": key, "event": {"type": type}},
        "standard": {"type": type},
    }.get(provider, {})
    body = json.dumps(fields | {"name": "Zoë"}, ensure_ascii=False, indent=1).encode()
    return body, signed(provider, body, secret, key=key, type=type, age=age)
