"""What a person sees on opening a resume or cancel URL."""

from html import escape

from aiohttp import web

RESULTS = {"resume": "resumed", "cancel": "cancelled"}

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; font: 1.1rem/1.5 system-ui, sans-serif }}
main {{ max-width: 28rem; margin: 20vh auto 0; padding: 0 1.5rem }}
h1 {{ font-size: 1.5rem }}
button {{ font: inherit; padding: .6rem 1.6rem; border: 0; border-radius: .4rem; color: #fff; cursor: pointer }}
.resume {{ background: #17663a }}
.cancel {{ background: #b3261e }}
</style>
<main>
<h1>{title}</h1>
<p>{text}</p>
{form}
</main>
</html>
"""


def confirmation(verb: str) -> web.Response:
    # The form has no fields, so that it resumes with {}.
    form = f'<form method="post"><button class="{verb}">{verb.capitalize()}</button></form>'
    return _page(
        200, f"{verb.capitalize()} this workflow?", "Nothing happens until you press the button.", form
    )


def done(verb: str) -> web.Response:
    return _page(200, RESULTS[verb].capitalize(), "Your answer is stored. You can close this page.")


def refused(status: int, message: str) -> web.Response:
    return _page(status, "That did not work", f"{message[:1].upper()}{message[1:]}.")


def _page(status: int, title: str, text: str, form: str = "") -> web.Response:
    page = _PAGE.format(title=escape(title), text=escape(text), form=form)
    return web.Response(status=status, text=page, content_type="text/html", headers=_HEADERS)
