"""What the console and the gateway share: they answer HTTP by calling the public API, as whoever asks."""

import ipaddress
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache

import grpc
from aiohttp import web
from google.protobuf.message import Message
from yarl import URL

from headrace import wire
from headrace.client.rpcs import Response, Rpc
from headrace_runtime.service import Peer


class Upstream:
    """Channels to intake and the scheduler. They carry no token of their own: each call brings one."""

    def __init__(self, intake: Peer, scheduler: Peer) -> None:
        self.peers = {"intake": intake, "scheduler": scheduler}
        self._channels: dict[str, grpc.aio.Channel] = {}

    async def call(self, rpc: Rpc[Response], request: Message, token: str, seconds: float) -> Response:
        """One try, since someone is waiting for the answer. A refusal is raised as its `HeadraceError`."""
        peer = self.peers[rpc.host]
        if peer.address not in self._channels:
            self._channels[peer.address] = peer.credentials.channel(peer.address)
        metadata = (("authorization", f"Bearer {token}"),) if token else None
        try:
            response: Response = await rpc.unary(self._channels[peer.address])(
                request, timeout=seconds, metadata=metadata
            )
        except grpc.RpcError as failed:
            raise wire.error_of_call(failed, rpc.host, peer.address) from None
        return response

    async def close(self, _: web.Application) -> None:
        """For `on_cleanup`, which comes after the last request."""
        while self._channels:
            await self._channels.popitem()[1].close()


def foreign_host(request: web.Request, allowed: Collection[str]) -> str | None:
    """The name that a request came by, if it is not one of ours.

    Any site can point a name of its own at this machine, and browsers then take our pages for that site's.
    It cannot do so with an address or with localhost.
    """
    for given in (request.host, *request.headers.getall("X-Forwarded-Host", ())):
        for host in given.split(","):
            if (name := _name_in(host.strip())) is not None and name not in allowed:
                return host
    return None


@lru_cache(64)
def _name_in(host: str) -> str | None:
    """None for an address or localhost, and empty for what cannot be read. Every request asks the same."""
    name = ""
    with suppress(ValueError):
        name = URL.build(scheme="http", authority=host).raw_host or ""
        if name == "localhost" or ipaddress.ip_address(name):
            return None
    return name
