"""Signing in and out. The token itself is the session, so revoking it ends every sign-in with it."""

import re

from aiohttp import web

from headrace.client import rpcs
from headrace.errors import PermissionDenied, Unauthenticated
from headrace.v1.deployments_pb2 import ListDeploymentsRequest
from headrace_console.visits import TOKEN_COOKIE, Visit, redirect, well_formed
from headrace_runtime.access import Role

# Browsers take //host and /\host for other sites.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


async def ask(visit: Visit) -> web.Response:
    return visit.page("sign_in", problem=None, then="/")


async def sign_in(visit: Visit) -> web.Response:
    then = visit.field("then") if _OWN_PATH.fullmatch(visit.field("then")) else "/"
    visit.token = well_formed(visit.field("token"))
    try:
        if refusal := visit.refusal(Role.READ):
            raise refusal
        await visit.call(rpcs.LIST_DEPLOYMENTS, ListDeploymentsRequest(page_size=1))
    except Unauthenticated:
        problem = "That token is not known. Give only the secret, without its name and roles."
        return visit.page("sign_in", 401, problem=problem, then=then)
    except PermissionDenied as error:
        return visit.page("sign_in", 403, problem=str(error), then=then)
    response = redirect(then)
    # The origin also tells of TLS that a proxy has ended. Lax lets the link in an alert open its page.
    secure = visit.request.secure or visit.request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(TOKEN_COOKIE, visit.token, httponly=True, samesite="Lax", secure=secure)
    return response


async def sign_out(visit: Visit) -> web.Response:
    response = redirect("/sign-in")
    response.del_cookie(TOKEN_COOKIE)
    return response
