"""One request: who makes it, the API as they may call it, and the ways to answer."""

import secrets
from collections.abc import Mapping
from typing import Any

from aiohttp import web
from google.protobuf.message import Message

from headrace.client.rpcs import Response, Rpc
from headrace.credentials import TOKEN
from headrace.errors import HeadraceError
from headrace.values import encodable
from headrace_console import rendering
from headrace_runtime.access import Role, Tokens
from headrace_runtime.edge import Upstream

TOKEN_COOKIE, FORM_COOKIE = "headrace_token", "headrace_form"
ACTOR = "console"
"""The API adds the name of the token."""
_SECONDS = 10


class Visit:
    def __init__(self, request: web.Request, upstream: Upstream, tokens: Tokens) -> None:
        self.request, self._upstream, self._tokens = request, upstream, tokens
        self.path = {name: encodable(value) for name, value in request.match_info.items()}
        self.form: Mapping[str, str] = {}
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        self.token = well_formed(request.cookies.get(TOKEN_COOKIE) or bearer * (scheme.lower() == "bearer"))
        self.proof = well_formed(request.cookies.get(FORM_COOKIE, "")) or secrets.token_urlsafe()
        """In a cookie and in each form. Another site can read neither."""

    @property
    def name(self) -> str | None:
        token = self._tokens.find(f"Bearer {self.token}")
        return token.name if token else None

    def refusal(self, role: Role) -> HeadraceError | None:
        """By the console's own tokens, if it has any. The API checks each call as well."""
        return self._tokens.refusal(f"Bearer {self.token}", role)

    def may(self, role: str) -> bool:
        return self.refusal(Role(role)) is None

    def query(self, name: str) -> str:
        return encodable(self.request.query.get(name, ""))

    def field(self, name: str) -> str:
        return self.form.get(name, "").strip()

    async def call(self, rpc: Rpc[Response], request: Message, held: float = 0) -> Response:
        return await self._upstream.call(rpc, request, self.token, _SECONDS + held)

    def page(self, template: str, status: int = 200, /, **values: Any) -> web.Response:
        text = rendering.render(template, visit=self, **values)
        response = web.Response(status=status, text=text, content_type="text/html")
        if self.request.cookies.get(FORM_COOKIE) != self.proof:
            response.set_cookie(FORM_COOKIE, self.proof, httponly=True, samesite="Lax")
        return response

    def turned_to(self, page_token: str) -> str:
        """The address of another page of this list."""
        return str(self.request.rel_url.without_query_params("page", "done").extend_query(page=page_token))


def well_formed(secret: str) -> str:
    return secret if TOKEN.fullmatch(secret) else ""


def redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})


def download(data: bytes, name: str) -> web.Response:
    """Never under its own content type, which could make a browser run it."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return web.Response(body=data, content_type="application/octet-stream", headers=headers)
