"""Tokens, their roles, and the role that each call needs."""

import secrets
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from enum import StrEnum
from hashlib import sha256
from typing import Any, NamedTuple

import grpc

from headrace import wire
from headrace.credentials import TOKEN
from headrace.errors import HeadraceError, PermissionDenied, SetupError, Unauthenticated
from headrace.names import check_name

_SHORTEST = 16


class Role(StrEnum):
    DELIVER = "deliver"
    WORK = "work"
    READ = "read"
    OPERATE = "operate"


_SERVICE_ROLES = {"IntakeService": Role.DELIVER, "HookService": Role.DELIVER, "WorkerService": Role.WORK}
_READING_VERBS = ("Get", "List", "Count", "Wait", "Watch")

caller: ContextVar[str | None] = ContextVar("caller", default=None)
"""The name of the token behind the call being served."""


def role_of(method: str) -> Role:
    """Whatever is not known to need less needs `operate`."""
    service, _, name = method.removeprefix("/headrace.v1.").partition("/")
    return _SERVICE_ROLES.get(service) or (Role.READ if name.startswith(_READING_VERBS) else Role.OPERATE)


class Token(NamedTuple):
    name: str
    roles: frozenset[Role]


class Tokens:
    """From NAME:ROLE+ROLE:SECRET entries, parted by commas or white space. With none, anyone may do anything."""

    def __init__(self, setting: str) -> None:
        # Looked up by hash, so that the time taken tells nothing of a secret.
        self._by_hash: dict[bytes, Token] = {}
        self.for_delivering: str | None = None
        entries = setting.replace(",", " ").split()
        if setting and not entries:
            raise _malformed("it has no entries")
        for place, entry in enumerate(entries, 1):
            try:
                name, roles, secret = entry.split(":")
                token = Token(check_name(name, "token"), frozenset(map(Role, roles.lower().split("+"))))
            except ValueError:
                raise _malformed(
                    f"entry {place} is not NAME:ROLES:SECRET with roles from {'+'.join(Role)}"
                ) from None
            if len(secret) < _SHORTEST or not TOKEN.fullmatch(secret):
                raise _malformed(
                    f"the secret of entry {place} must be {_SHORTEST} or more letters, digits or ._~+/=-"
                )
            if self._by_hash.setdefault(_hash(secret), token) is not token:
                raise _malformed(f"entry {place} has the same secret as an earlier one")
            if Role.DELIVER in token.roles:
                self.for_delivering = self.for_delivering or secret

    def __bool__(self) -> bool:
        return bool(self._by_hash)

    def __contains__(self, secret: str) -> bool:
        return _hash(secret) in self._by_hash

    def mint(self, *roles: Role) -> str:
        """A secret for this process's calls to itself; empty if none is needed."""
        secret = secrets.token_urlsafe() if self else ""
        if secret:
            self._by_hash[_hash(secret)] = Token("headrace", frozenset(roles))
        return secret

    def find(self, authorization: str) -> Token | None:
        scheme, _, secret = authorization.strip().partition(" ")
        return self._by_hash.get(_hash(secret.strip())) if scheme.lower() == "bearer" else None

    def refusal(self, authorization: str, role: Role | None) -> HeadraceError | None:
        """Why this Authorization header does not give that role. With no role, any token will do."""
        if not self:
            return None
        if (token := self.find(authorization)) is None:
            problem = "the token is not known" if authorization else "this needs a token"
            return Unauthenticated(
                f"{problem}; set HEADRACE_TOKEN, or send Authorization: Bearer TOKEN", "no_token"
            )
        if role is None or role in token.roles or (role is Role.READ and Role.OPERATE in token.roles):
            return None
        return PermissionDenied(
            f"this needs the role {role}, which the token {token.name} lacks; use another"
        )


class Guard(grpc.aio.ServerInterceptor):
    """Checks each gRPC call before any of its messages is read. Only health checks need no token."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    async def intercept_service(self, continuation: Callable[[Any], Awaitable[Any]], details: Any) -> Any:
        if details.method.startswith("/grpc.health.v1.Health/"):
            return await continuation(details)
        role = None if details.method.startswith("/grpc.reflection.") else role_of(details.method)
        authorization = next(
            (value for name, value in details.invocation_metadata if name == "authorization"), ""
        )
        if (error := self._tokens.refusal(authorization, role)) is None:
            # Each call has a task, and so a context, of its own.
            caller.set(token.name if (token := self._tokens.find(authorization)) else None)
            return await continuation(details)
        status = wire.status_of(error)

        async def refuse(_: Any, context: Any) -> None:
            await context.abort(status.code, status.details, status.trailing_metadata)

        return grpc.stream_stream_rpc_method_handler(refuse)


def _hash(secret: str) -> bytes:
    return sha256(secret.encode("utf-8", "backslashreplace")).digest()


def _malformed(problem: str) -> SetupError:
    return SetupError(f"HEADRACE_TOKENS is wrong: {problem}")
