"""Delivering and waiting in one call. The waits of all callers share a stream to the scheduler."""

import copy

from headrace.client import rpcs
from headrace.client.async_transport import AsyncTransport
from headrace.client.receipts import only_execution
from headrace.errors import HeadraceError
from headrace.v1.executions_pb2 import WaitExecutionRequest
from headrace.v1.intake_pb2 import DeliverRequest, RunResponse
from headrace.wire import WAIT_SECONDS
from headrace_intake.admission import Admission
from headrace_runtime import rpc
from headrace_runtime.access import Role, Token, Tokens
from headrace_runtime.service import Peer

# Roughly the memory of an open call, besides its request.
_CALL_BYTES = 8 * 1024


class Runs:
    def __init__(self, scheduler: Peer, tokens: Tokens, body_limit: int) -> None:
        self._scheduler, self._tokens = scheduler, tokens
        # Room of their own, so that callers who wait long cannot keep webhooks out.
        self._admission = Admission(body_limit)
        self._transports: dict[Token | None, AsyncTransport] = {}

    async def close(self) -> None:
        for transport in list(self._transports.values()):
            await transport.close()

    async def run(self, deliver: rpc.Handler, delivery: DeliverRequest, context: rpc.Context) -> RunResponse:
        transport = self._transport_for(context)
        self._admission.reserve(size := delivery.ByteSize() + _CALL_BYTES)
        try:
            receipt = await rpc.answer(deliver, delivery)
            wait = WaitExecutionRequest(id=only_execution(receipt, delivery.source))
            try:
                reached = await transport.call(rpcs.WAIT_EXECUTION, wait, held=WAIT_SECONDS)
            except HeadraceError as error:
                cause = rpc.stopping() if transport.closed else error
                raise type(cause)(
                    f"the delivery is stored as event {receipt.event_id}, but the wait for execution "
                    f"{wait.id} failed: {cause}"
                ) from None
        finally:
            self._admission.release(size)
        return RunResponse(receipt=receipt, status=reached.status, output=reached.output)

    def _transport_for(self, context: rpc.Context) -> AsyncTransport:
        """It waits with the caller's token, since intake's own need not be able to read outputs."""
        metadata = (context.invocation_metadata() or ()) if self._tokens else ()
        authorization = next((str(value) for name, value in metadata if name == "authorization"), "")
        if refusal := self._tokens.refusal(authorization, Role.READ):
            raise refusal
        token = self._tokens.find(authorization) if authorization else None
        if token not in self._transports:
            credentials = copy.copy(self._scheduler.credentials)
            if token is not None:
                credentials.metadata = (("authorization", authorization),)
            addresses = {"scheduler": self._scheduler.address}
            self._transports[token] = AsyncTransport(addresses, credentials, "10s", retry_for="5s")
        return self._transports[token]
