"""Certificates, for serving and for reaching NATS."""

import ssl
from pathlib import Path

from headrace.errors import SetupError
from headrace_runtime.settings import Settings


def serving_context(settings: Settings) -> ssl.SSLContext | None:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    return context if _load_pair(context, settings.tls_cert, settings.tls_key, "HEADRACE_TLS") else None


def nats_context(settings: Settings) -> ssl.SSLContext | None:
    if not (settings.nats_ca or settings.nats_cert or settings.nats_key):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.nats_ca)
    except OSError as error:
        raise SetupError(
            f"HEADRACE_NATS_CA is not a readable PEM file of certificates ({error.strerror})"
        ) from None
    _load_pair(context, settings.nats_cert, settings.nats_key, "HEADRACE_NATS")
    return context


def _load_pair(context: ssl.SSLContext, cert: Path | None, key: Path | None, prefix: str) -> bool:
    if cert is None and key is None:
        return False
    if cert is None or key is None:
        raise SetupError(f"set both {prefix}_CERT and {prefix}_KEY, or neither")
    try:
        # An empty password, so that an encrypted key is refused and not asked about.
        context.load_cert_chain(cert, key, password="")
    except OSError as error:
        raise SetupError(
            f"cannot use {prefix}_CERT and {prefix}_KEY ({error.strerror}); give a certificate and its "
            "unencrypted key, as PEM files"
        ) from None
    return True
