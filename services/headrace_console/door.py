"""What every request passes on its way to a page, and the page that each error becomes."""

import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from headrace import errors
from headrace.values import encodable
from headrace_console.visits import FORM_COOKIE, Visit
from headrace_runtime.access import Role, Tokens
from headrace_runtime.edge import Upstream, foreign_host
from headrace_runtime.receiving import LateBody, arriving
from headrace_runtime.rpc import internal_error
from headrace_runtime.settings import Settings

Page = Callable[[Visit], Awaitable[web.Response]]

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    # Under no-referrer, browsers hide the Origin of our own forms.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_PROBLEMS: list[tuple[type[errors.HeadraceError], int, str]] = [
    (errors.NotFound, 404, "Not found"),
    (errors.PermissionDenied, 403, "Not allowed"),
    (errors.InvalidState, 409, "That cannot be done now"),
    (errors.InvalidArgument, 400, "That did not work"),
    (LateBody, 408, "That did not work"),
    (errors.Unavailable, 503, "Headrace is not answering"),
    (errors.DeadlineExceeded, 504, "Headrace is not answering"),
    (errors.HeadraceError, 500, "Something went wrong"),
]


class Door:
    def __init__(self, settings: Settings, upstream: Upstream) -> None:
        self._upstream, self._tokens = upstream, Tokens(settings.tokens.get_secret_value())
        self._hosts, self._body_seconds = settings.host_names, settings.body_timeout.total_seconds()

    def to(self, page: Page, role: Role | None) -> Handler:
        """With no role, the page needs no sign-in."""

        async def handle(request: web.Request) -> web.Response:
            if (host := foreign_host(request, self._hosts)) is not None:
                advice = "if that is the console's name, add it to HEADRACE_ALLOWED_HOSTS, without a port"
                response = web.Response(status=403, text=f"refused the host {host!a:.200}; {advice}\n")
            else:
                visit = Visit(request, self._upstream, self._tokens)
                response = await _answer(visit, page, role, self._body_seconds)
            response.headers.update(_HEADERS)
            return response

        return handle


async def _answer(visit: Visit, page: Page, role: Role | None, body_seconds: float) -> web.Response:
    try:
        if visit.request.method == "POST":
            await _read_form(visit, body_seconds)
        if role and (refusal := visit.refusal(Role.READ) or visit.refusal(role)):
            raise refusal
        return await page(visit)
    except errors.Unauthenticated:
        problem = "That token is not known any more. Sign in again." if visit.token else None
        then = visit.request.raw_path if visit.request.method == "GET" else "/"
        return visit.page("sign_in", 401, problem=problem, then=then)
    except errors.HeadraceError as error:
        return _problem(visit, error)
    except Exception:
        return _problem(visit, internal_error())


def _problem(visit: Visit, error: errors.HeadraceError) -> web.Response:
    status, title = next((status, title) for kind, status, title in _PROBLEMS if isinstance(error, kind))
    return visit.page("problem", status, title=title, problem=str(error), code=status)


async def _read_form(visit: Visit, seconds: float) -> None:
    """Cookies are shared by all ports of a host, so the browser's word on the origin is checked too."""
    request = visit.request
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    try:
        ours = site == "same-origin" if site else origin is None or urlsplit(origin).netloc == request.host
        async with arriving(request, seconds):
            given = await request.post() if ours else {}
    except web.HTTPRequestEntityTooLarge:
        raise errors.LimitExceeded("the form is over 1 MiB; send this with the command line") from None
    except (ValueError, LookupError):
        raise errors.InvalidArgument("the form could not be read; reload its page, and try again") from None
    visit.form = {
        # Browsers send each line end as CRLF.
        name: encodable(value).replace("\r\n", "\n")
        for name, value in given.items()
        if isinstance(value, str)
    }
    proof = visit.form.get("proof", "").encode()
    if FORM_COOKIE not in request.cookies or not secrets.compare_digest(proof, visit.proof.encode()):
        raise errors.PermissionDenied(
            "the form did not come from a page of this console, so nothing was changed; "
            "allow cookies, reload the page, and try again"
        )
