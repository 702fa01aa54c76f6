"""POST /hooks/{source}"""

import msgspec
from aiohttp import web

from headrace.errors import HeadraceError
from headrace.names import new_id
from headrace_intake import http
from headrace_intake.admission import Admission, check_key
from headrace_intake.committer import Committer
from headrace_intake.refusals import Refusals
from headrace_intake.screening import Challenge, Delivery
from headrace_runtime import rpc
from headrace_runtime.access import Role, Tokens
from headrace_store.database import Database


class Webhooks:
    def __init__(
        self,
        db: Database,
        committer: Committer,
        admission: Admission,
        receiver: http.Receiver,
        tokens: Tokens,
        refusals: Refusals,
    ) -> None:
        self._db, self._committer, self._admission, self._receiver = db, committer, admission, receiver
        self._tokens, self._refusals = tokens, refusals

    async def deliver(self, request: web.Request) -> web.Response:
        source, arrived_at = request.match_info["source"], self._db.now()
        answer = rpc.Answer()
        try:
            headers, body, size = await self._receiver.receive(request, self._admission.check_body)
            key = check_key(headers.get("idempotency-key", ""))
            lacks_token = self._tokens.refusal(request.headers.get("Authorization", ""), Role.DELIVER)
            self._committer.submit(
                Delivery(
                    new_id(), source, key, headers, body, size, answer.reply, arrived_at, True, lacks_token
                )
            )
        except HeadraceError as error:
            self._refusals.count(source, error)
            return http.refusal(error)
        try:
            receipt = await answer.result()
        except HeadraceError as error:
            return http.refusal(error)
        if isinstance(receipt, Challenge):
            return _json(200, {"challenge": receipt.text})
        fields = {
            "event_id": receipt.event_id,
            "execution_ids": receipt.execution_ids[:],
            "duplicate": receipt.duplicate,
        }
        return _json(202, fields | {"note": receipt.note} if receipt.note else fields)


def _json(status: int, value: object) -> web.Response:
    return web.Response(
        status=status,
        body=msgspec.json.format(msgspec.json.encode(value), indent=0),
        content_type="application/json",
    )
