"""Running services in a process: their ports, health checks and orderly stop."""

import asyncio
import ipaddress
import logging
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property

import grpc
from aiohttp import web
from aiohttp.http import HttpProcessingError
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from headrace import wire
from headrace.credentials import Credentials
from headrace.errors import SetupError, Unauthenticated
from headrace_runtime import metrics, tls
from headrace_runtime.access import Guard, Role, Tokens
from headrace_runtime.service import Peer, Service, wait_for
from headrace_runtime.settings import Settings

_GRACE_SECONDS = 5
# For a request's headers to arrive. Longer than load balancers keep an idle connection, as they require.
_IDLE_SECONDS = 75
# aiohttp logs a request that it cannot parse, and with it any token in its path or headers.
_HTTP_LOG = logging.getLogger("headrace.http")
_HTTP_LOG.addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
)


class Host:
    """The two ports of a process, and the services behind them."""

    def __init__(
        self, settings: Settings, grpc_port: int, http_port: int, *, health_only: bool = False
    ) -> None:
        """Takes the ports at once. Settings win over the default ports given here.

        A `health_only` process may listen anywhere. With no tokens to check, it withholds its metrics.
        """
        self.tokens = Tokens(settings.tokens.get_secret_value())
        self._tls = tls.serving_context(settings)
        self._inside: socket.socket | None = None
        host = _checked(settings.host, guarded=bool(self.tokens) or health_only)
        self.settings, self._health_only = settings, health_only
        self._http = _listen(
            host, http_port if settings.http_port is None else settings.http_port, "--http-port"
        )
        self._grpc = _listen(
            host, grpc_port if settings.grpc_port is None else settings.grpc_port, "--grpc-port"
        )
        self.http_address, self.grpc_address = _address(self._http), _address(self._grpc)
        self.url = f"{'https' if self._tls else 'http'}://{self.http_address}"
        self.listening, self.stopping = asyncio.Event(), asyncio.Event()
        self._services: Sequence[Service] = ()
        self._health = health.aio.HealthServicer()

    @cached_property
    def inside(self) -> Peer:
        """How services in this process call each other. Read it before `run`."""
        # The certificate need not name loopback, and the public address need not be reachable from here.
        if self._tls or not _is_loopback(self._grpc.getsockname()[0]):
            self._inside = _listen("127.0.0.1", 0, "--grpc-port")
        address = _address(self._inside) if self._inside else self.grpc_address
        return Peer(address, Credentials(self.tokens.mint(*Role), tls=False))

    def unready(self) -> str | None:
        if self.stopping.is_set():
            return "stopping"
        return next(filter(None, (service.unready() for service in self._services)), None)

    async def until_ready(self) -> None:
        await self.listening.wait()
        while self.unready():
            await asyncio.sleep(0.005)

    async def run(self, services: Sequence[Service]) -> None:
        """Serve until `stopping` is set, then stop the services one by one, in the order given."""
        self._services = services
        async with self._serving() as names, asyncio.TaskGroup() as group:
            running = [group.create_task(service.run()) for service in services]
            while True:
                unready = self.unready()
                status = health_pb2.HealthCheckResponse.ServingStatus.Value(
                    "NOT_SERVING" if unready else "SERVING"
                )
                for name in ("", *names):
                    await self._health.set(name, status)
                if self.stopping.is_set():
                    break
                await wait_for(self.stopping, 0.05 if unready else 1)
            # A balancer goes on sending for a while after it is told not to.
            await asyncio.sleep(self.settings.stop_delay.total_seconds())
            for service, task in zip(services, running, strict=True):
                service.stopping.set()
                await task

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[list[str]]:
        # Twice the limit, so that most requests over it get Headrace's own message and not gRPC's.
        largest = 2 * max(self.settings.body_limit, self.settings.output_limit) + 4 * wire.MESSAGE_BYTES
        server = grpc.aio.server(
            interceptors=[Guard(self.tokens)] if self.tokens else None,
            options=[
                *wire.CONNECTION_OPTIONS,
                ("grpc.http2.min_ping_interval_without_data_ms", 5000),
                ("grpc.keepalive_permit_without_calls", 1),
                ("grpc.so_reuseport", 0),
                # gRPC varies this by a tenth. Calls in progress stay on the old connection until they end.
                ("grpc.max_connection_age_ms", int(self.settings.connection_age.total_seconds() * 1000)),
                ("grpc.max_receive_message_length", largest),
            ],
        )
        app = web.Application()
        app.add_routes(
            [
                web.get("/healthz", self._healthz),
                web.get("/readyz", self._readyz),
                web.get("/metrics", self._metrics),
            ]
        )
        app.on_response_prepare.append(self._see_off)
        names = [name for service in self._services for name in service.mount(server, app)]
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
        async with AsyncExitStack() as stack:
            self._add_grpc_ports(server)
            await server.start()
            stack.push_async_callback(server.stop, _GRACE_SECONDS)
            # Bodies are stored as they were sent, even compressed ones.
            runner = web.AppRunner(
                app,
                access_log=None,
                logger=_HTTP_LOG,
                auto_decompress=False,
                shutdown_timeout=_GRACE_SECONDS,
                keepalive_timeout=_IDLE_SECONDS,
            )
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.SockSite(runner, self._http, backlog=1024, ssl_context=self._tls).start()
            self.listening.set()
            yield names

    def _add_grpc_ports(self, server: grpc.aio.Server) -> None:
        # gRPC cannot adopt a socket, so these only held the ports.
        self._grpc.close()
        if self.settings.tls_key and self.settings.tls_cert:
            pair = self.settings.tls_key.read_bytes(), self.settings.tls_cert.read_bytes()
            server.add_secure_port(self.grpc_address, grpc.ssl_server_credentials([pair]))
        else:
            server.add_insecure_port(self.grpc_address)
        if self._inside:
            address = _address(self._inside)
            self._inside.close()
            server.add_insecure_port(address)

    async def _see_off(self, _: web.Request, response: web.StreamResponse) -> None:
        """A connection that is closed unannounced can take a request with it."""
        if self.stopping.is_set():
            response.force_close()
            response.headers["Connection"] = "close"

    async def _metrics(self, request: web.Request) -> web.Response:
        if self._health_only and not self.tokens:
            return web.Response(
                status=401, text="metrics need a read token; set HEADRACE_TOKENS on this process\n"
            )
        if error := self.tokens.refusal(request.headers.get("Authorization", ""), Role.READ):
            return web.Response(status=401 if isinstance(error, Unauthenticated) else 403, text=f"{error}\n")
        return await metrics.page(request)

    async def _healthz(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readyz(self, _: web.Request) -> web.Response:
        problem = self.unready()
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ready'}\n")


def _checked(host: str, guarded: bool) -> str:
    host = "127.0.0.1" if host.lower() == "localhost" else host.strip("[]")
    if not (guarded or _is_loopback(host)):
        raise SetupError(
            f"{host!r} is not a loopback address, and with no tokens anyone could call Headrace there; "
            "set HEADRACE_TOKENS, or use --host 127.0.0.1"
        )
    return host


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0].lower()
        raise SetupError(
            f"cannot listen on port {port} of {host}: {cause}; stop what is using it, or choose another with {flag}"
        ) from None


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
