"""What every call of the REST API shares: tokens, reading requests, and Conductor's shape of errors."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from headrace import errors, values
from headrace.errors import InvalidArgument, LimitExceeded, PermissionDenied, Unauthenticated
from headrace_runtime import rpc
from headrace_runtime.access import Role, Token, Tokens
from headrace_runtime.edge import foreign_host
from headrace_runtime.receiving import LateBody, read_body
from headrace_runtime.settings import Settings

Handler = Callable[[web.Request], Awaitable[Any]]
"""Returns JSON, plain text, None for no content, or a response."""
Route = tuple[str, str, Role | None, Handler]
"""A method, a path under /api, and the role that it needs, if any."""

_STATUSES = {
    errors.LimitExceeded: 413,
    errors.InvalidArgument: 400,
    errors.Unauthenticated: 401,
    errors.PermissionDenied: 403,
    errors.NotFound: 404,
    errors.InvalidState: 409,
    errors.Overloaded: 429,
    errors.Unavailable: 503,
    LateBody: 408,
    errors.DeadlineExceeded: 503,
}
_MOST_LISTED = 1000
_BODY_LIMIT, _BODY_SECONDS = web.RequestKey("body_limit", int), web.RequestKey("body_seconds", float)
_CALLER = web.RequestKey("caller", Token)


class Door:
    def __init__(self, settings: Settings) -> None:
        self._tokens, self._allowed_hosts = Tokens(settings.tokens.get_secret_value()), settings.host_names
        self._body_limit, self._body_seconds = settings.body_limit, settings.body_timeout.total_seconds()

    def route(
        self, method: str, path: str, role: Role | None, handler: Handler, base: str = "/api"
    ) -> web.RouteDef:
        async def serve(request: web.Request) -> web.StreamResponse:
            try:
                self._admit(request, role)
                return _response(await handler(request))
            except errors.HeadraceError as error:
                return _refusal(error)
            except RecursionError:
                return _refusal(InvalidArgument("the request is nested too deep; flatten it"))
            except Exception:
                return _refusal(rpc.internal_error())

        # A name may hold braces. A HEAD would take a task as a GET does, and drop it.
        pattern = base + re.sub(r"\{(\w+)\}", r"{\1:[^/]+}", path)
        return (
            web.get(pattern, serve, allow_head=False)
            if method == "GET"
            else web.route(method, pattern, serve)
        )

    async def exchange(self, request: web.Request) -> Any:
        """A key is a token's name, and its secret is the token. A 404 tells clients that none is needed."""
        if not self._tokens:
            raise errors.NotFound("this gateway has no tokens, so none is needed")
        given = await body(request, dict)
        token = self._tokens.find(f"Bearer {given.get('keySecret')}")
        if token is None or token.name != given.get("keyId"):
            raise Unauthenticated("the key or its secret is not known; give a token's name and secret")
        return {"token": given["keySecret"]}

    def _admit(self, request: web.Request, role: Role | None) -> None:
        headers = request.headers
        request[_BODY_LIMIT] = self._body_limit if role else 4096
        request[_BODY_SECONDS] = self._body_seconds
        if not self._tokens:
            # With no token to tell them apart, any page in a browser on this machine could call.
            if (
                "Origin" in headers
                or headers.get("Sec-Fetch-Site", "none") != "none"
                or foreign_host(request, self._allowed_hosts)
            ):
                raise PermissionDenied(
                    "with no tokens, the gateway answers no web page and no foreign host name"
                )
        elif role is not None:
            given = headers.get("X-Authorization") or headers.get("Authorization", "").removeprefix("Bearer ")
            if (token := self._tokens.find(f"Bearer {given}")) is None:
                raise Unauthenticated("this needs a token; set CONDUCTOR_AUTH_KEY and CONDUCTOR_AUTH_SECRET")
            request[_CALLER] = token
            require(request, role)


def require(request: web.Request, role: Role) -> None:
    """`operate` includes the other roles, since one key serves all of a Conductor client's calls."""
    if (token := request.get(_CALLER)) and not token.roles & {role, Role.OPERATE}:
        raise PermissionDenied(f"this needs the role {role}, which the token {token.name} lacks; use another")


def actor(request: web.Request) -> str:
    return f"{request[_CALLER].name}, through Conductor's API" if _CALLER in request else "Conductor's API"


async def data(request: web.Request) -> bytes:
    def check_size(size: int, what: str) -> None:
        if size > (limit := request[_BODY_LIMIT]):
            raise LimitExceeded.of(what, size, limit, "send less, or raise HEADRACE_BODY_LIMIT")

    return await read_body(request, request[_BODY_SECONDS], check_size)


async def body(request: web.Request, kind: type[Any]) -> Any:
    """A JSON object or list. An empty body is an empty one."""
    given = values.decode(await data(request) or b"null", "the request's body")
    if not isinstance(given, kind | None):
        raise InvalidArgument(f"the request's body must be a JSON {'list' if kind is list else 'object'}")
    return given or kind()


def texts(given: object, what: str) -> list[str]:
    """Without repeats."""
    if not (
        isinstance(given, list) and len(given) <= _MOST_LISTED and all(isinstance(one, str) for one in given)
    ):
        raise InvalidArgument(f"give the {what} as a list of at most {_MOST_LISTED:,} strings")
    return list(dict.fromkeys(map(values.encodable, given)))


def number(request: web.Request, name: str, default: int, most: int = (1 << 31) - 1) -> int:
    """From the path or the query."""
    text = request.match_info.get(name) or request.query.get(name, "")
    if text in ("", "None", "null"):
        return default
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= most):
        raise InvalidArgument(f"{name} is {text!r:.100}; give a whole number from 0 to {most:,}")
    return int(text)


def flag(request: web.Request, name: str, default: bool = False) -> bool:
    text = request.query.get(name, "").lower()
    if text not in ("", "true", "false"):
        raise InvalidArgument(f"{name} is {text!r:.100}; give true or false")
    return text == "true" if text else default


async def no_such_call(request: web.Request) -> None:
    raise errors.NotFound(
        f"Headrace's Conductor API has no {request.method} {request.path!r:.200}; "
        "its guide lists the calls that it has"
    )


def _response(result: Any, status: int = 200) -> web.Response:
    if isinstance(result, web.Response):
        return result
    if result is None:
        return web.Response(status=204)
    if isinstance(result, str):
        return web.Response(text=result)
    return web.Response(
        status=status, body=values.encode(result, "the answer"), content_type="application/json"
    )


def _refusal(error: errors.HeadraceError) -> web.Response:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
    shown = {
        "status": status,
        "message": str(error),
        "retryable": status in (408, 429, 503),
        "instance": "headrace",
    }
    response = _response(shown | ({"error": "INVALID_TOKEN"} if status == 401 else {}), status)
    if status == 408:
        response.force_close()
    return response
