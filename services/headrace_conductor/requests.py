"""HTTP tasks, and the guard on where they may connect."""

import errno
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any

import aiohttp
import msgspec

from headrace import values
from headrace.errors import InvalidArgument
from headrace_conductor import calls, shapes
from headrace_conductor.calls import Outcome
from headrace_conductor.expressions import spell
from headrace_conductor.shapes import Count, Json, Shape

Network = IPv4Network | IPv6Network
_NAT64, _GLOBAL_UNICAST = IPv6Network("64:ff9b::/96"), IPv6Network("2000::/3")
_LONGEST = 600
# These follow from the body. A wrong one would let part of it pass for another request.
_FRAMING = ("content-length", "transfer-encoding")


class Request(Shape):
    uri: str
    method: str = "GET"
    headers: Json = {}
    body: Any = None
    accept: str | list[str] = "application/json"
    content_type: str = "application/json"
    connection_timeout: Count = msgspec.field(default=3000, name="connectionTimeOut")
    read_timeout: Count = msgspec.field(default=3000, name="readTimeOut")


def is_allowed(host: str, allowed: Sequence[Network]) -> bool:
    address = ip_address(host.partition("%")[0])
    if isinstance(address, IPv6Address):
        # These carry an IPv4 address, which is where they lead.
        inner = (
            IPv4Address(address.packed[-4:])
            if address in _NAT64
            else address.ipv4_mapped or address.sixtofour
        )
        address = inner or address
    public = (
        address.is_global
        and not address.is_multicast
        and (address.version == 4 or address in _GLOBAL_UNICAST)
    )
    return public or any(address in network for network in allowed)


class Requests:
    def __init__(self, allowed: Sequence[Network], limit: int) -> None:
        self._allowed, self._limit = allowed, limit
        self._session: aiohttp.ClientSession | None = None

    async def make(self, inputs: Json) -> Outcome:
        try:
            request = shapes.read(Request, inputs.get("http_request", inputs), "the HTTP request")
            response = await self._send(request)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            cause = str(error) or "it timed out"
            return Outcome({"response": cause}, "FAILED", f"the request failed: {cause}")
        if 200 <= response["statusCode"] < 300:
            return Outcome({"response": response})
        return Outcome(
            {"response": response},
            "FAILED",
            f"the answer was {response['statusCode']}: {spell(response['body']):.1000}",
        )

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _socket(self, info: Any) -> socket.socket:
        """Every connection passes here, with the address that it is about to use, after a redirect too."""
        family, kind, protocol, _, (host, *_) = info
        if not is_allowed(host, self._allowed):
            advice = "an operator can allow it in HEADRACE_CONDUCTOR_ALLOWED_NETWORKS"
            raise PermissionError(errno.EACCES, f"{host} is not a public address; {advice}")
        return socket.socket(family, kind, protocol)

    async def _send(self, request: Request) -> Json:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(socket_factory=self._socket, limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        accept, body = request.accept, request.body
        headers = {"accept": accept if isinstance(accept, str) else ", ".join(accept)}
        headers |= {} if body is None else {"content-type": request.content_type}
        headers |= {
            name.lower(): ", ".join(map(spell, value)) if isinstance(value, list) else spell(value)
            for name, value in request.headers.items()
            if value is not None and name.lower() not in _FRAMING
        }
        if isinstance(body, dict) and "x-www-form-urlencoded" in headers["content-type"]:
            body = {name: spell(value) for name, value in body.items()}
        elif body is not None:
            body = body.encode() if isinstance(body, str) else calls.encode(body)
        timeout = aiohttp.ClientTimeout(
            _LONGEST,
            connect=request.connection_timeout / 1000 or None,
            sock_read=request.read_timeout / 1000 or None,
        )
        async with self._session.request(
            request.method, request.uri, headers=headers, data=body, timeout=timeout
        ) as answer:
            data = bytearray()
            async for chunk in answer.content.iter_any():
                data += chunk
                values.check_size(len(data), self._limit, "the answer so far")
            return {
                "body": _body(bytes(data), answer.charset),
                "headers": {str(name): answer.headers.getall(name) for name in answer.headers},
                "statusCode": answer.status,
                "reasonPhrase": answer.reason,
            }


def _body(data: bytes, charset: str | None) -> Any:
    try:
        text = data.decode(charset or "utf-8", "replace").removeprefix("\ufeff")
    except LookupError:
        raise InvalidArgument(f"the answer has the unknown charset {charset!r:.100}") from None
    try:
        values.decode_strictly(text.encode(), "the answer")
    except InvalidArgument:
        return text or None
    return values.decode(text, "the answer")
