"""POST /hooks/{source}"""

from aiohttp import web

from headrace.errors import HeadraceError
from headrace_intake import http
from headrace_intake.admission import Admission
from headrace_intake.committer import Committer
from headrace_runtime import rpc


class Webhooks:
    def __init__(self, committer: Committer, admission: Admission) -> None:
        self._committer, self._admission = committer, admission

    async def deliver(self, request: web.Request) -> web.Response:
        try:
            body = await http.read_body(request, self._admission, self._admission.check_body)
            receipt = await rpc.answer(self._submit, (request, body))
        except HeadraceError as error:
            return http.refusal(error)
        ids = receipt.execution_ids[:]
        return web.json_response(
            {"event_id": receipt.event_id, "execution_ids": ids, "duplicate": receipt.duplicate}, status=202
        )

    def _submit(self, delivery: tuple[web.Request, bytes], reply: rpc.Reply) -> None:
        request, body = delivery
        headers = http.headers_of(request)
        key = next((value for name, value in headers if name.lower() == "idempotency-key"), "")
        self._committer.submit(request.match_info["source"], key, headers, body, reply)
