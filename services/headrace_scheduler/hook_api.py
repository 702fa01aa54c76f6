"""HookService."""

import re

from headrace import values
from headrace.bodies import Meter
from headrace.names import request_key
from headrace.v1 import hooks_pb2 as pb
from headrace.v1 import hooks_pb2_grpc
from headrace_lifecycle.pauses import CallHook, no_such_hook
from headrace_runtime import rpc
from headrace_scheduler.acts import resumption
from headrace_scheduler.steering import Request, Steering
from headrace_store.database import Database

# An execution's id, and the key.
_TOKEN = re.compile(r"([0-9a-f]{32})([0-9a-f]{32})")


class HookApi(hooks_pb2_grpc.HookServiceServicer):
    def __init__(self, db: Database, steering: Steering, data_limit: int) -> None:
        self._db, self._steering, self._data_limit = db, steering, data_limit

    @rpc.refusing
    async def CallHook(self, request: pb.CallHookRequest, context: rpc.Context) -> pb.CallHookResponse:
        size = request.ByteSize()
        meter = Meter(request.headers, lambda size, what: values.check_size(size, self._data_limit, what))
        meter.add(request.body, "the body")
        if not (token := _TOKEN.fullmatch(request.token)):
            raise no_such_hook()
        command = CallHook(
            token[2], request.cancel, resumption(request.body, request.headers, self._db.now())
        )
        key = request_key(request.token, "cancel" if request.cancel else "resume")
        await self._steering.ask(Request(token[1], command, key, size, no_such_hook()))
        return pb.CallHookResponse()
