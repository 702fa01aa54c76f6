"""What a Kubernetes Service does: it picks a replica for each new connection, and leaves open ones alone."""

import asyncio
from collections import Counter
from contextlib import suppress
from itertools import count

from tests.harness.servers import free_port


class Balancer:
    def __init__(self, host="127.0.0.1", port=None):
        self.host, self.port = host, port or free_port()
        self.address = f"{host}:{self.port}"
        self.replicas = []
        """The host and port of each. Change it at any time."""
        self.sent = Counter()
        """Bytes that callers sent, by replica."""
        self._turns = count()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._connect, self.host, self.port)
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _connect(self, from_caller, to_caller):
        with suppress(OSError, asyncio.CancelledError):
            if self.replicas:
                replica = self.replicas[next(self._turns) % len(self.replicas)]
                answers, to_replica = await asyncio.open_connection(*replica)
                await asyncio.gather(
                    self._pass(from_caller, to_replica, replica), self._pass(answers, to_caller)
                )
        to_caller.close()

    async def _pass(self, reader, writer, replica=None):
        try:
            while chunk := await reader.read(1 << 16):
                self.sent[replica] += len(chunk)
                writer.write(chunk)
                await writer.drain()
        finally:
            writer.close()
