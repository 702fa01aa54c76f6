"""How a caller proves itself to a service, and the service to the caller."""

import os
import re
from pathlib import Path
from typing import Any

import grpc

from headrace import wire
from headrace.errors import InvalidArgument

Tls = bool | str | os.PathLike[str]
TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]+")
_SWITCH = {
    "1": True,
    "true": True,
    "yes": True,
    "on": True,
    "": False,
    "0": False,
    "false": False,
    "no": False,
    "off": False,
}


class Credentials:
    """`tls` is True to trust the usual authorities, or the path of a PEM file of those to trust.

    What is None comes from HEADRACE_TOKEN, and from HEADRACE_TLS_CA or HEADRACE_TLS.
    """

    def __init__(self, token: str | None = None, tls: Tls | None = None) -> None:
        token = (os.environ.get("HEADRACE_TOKEN", "") if token is None else token).strip()
        if token and not TOKEN.fullmatch(token):
            raise InvalidArgument("the token has characters that no token can; check HEADRACE_TOKEN")
        self.metadata = (("authorization", f"Bearer {token}"),) if token else None
        if tls is None:
            tls = os.environ.get("HEADRACE_TLS_CA") or _SWITCH.get(
                os.environ.get("HEADRACE_TLS", "").strip().lower()
            )
            if tls is None:
                raise InvalidArgument("HEADRACE_TLS must be true or false")
        self._tls = (
            None if tls is False else grpc.ssl_channel_credentials(None if tls is True else _authorities(tls))
        )

    def channel(self, address: str, api: Any = grpc.aio) -> Any:
        """`api` is `grpc.aio` or `grpc`."""
        if self._tls is None:
            return api.insecure_channel(address, wire.CHANNEL_OPTIONS)
        return api.secure_channel(address, self._tls, wire.CHANNEL_OPTIONS)


def _authorities(path: str | os.PathLike[str]) -> bytes:
    try:
        pem = Path(path).read_bytes()
    except OSError as error:
        raise InvalidArgument(
            f"cannot read the certificates in {path}: {error.strerror}; check HEADRACE_TLS_CA"
        ) from None
    if b"BEGIN CERTIFICATE" not in pem:
        raise InvalidArgument(f"{path} holds no certificate in PEM form; check HEADRACE_TLS_CA")
    return pem
