"""Filling templates. Whatever is not marked as markup is escaped."""

import asyncio
import re
import secrets
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from headrace_console import diagram, filters, previews, words

_HERE = Path(__file__).parent
# Controls, lone surrogates, and the marks that turn the text after them round.
_HIDDEN = re.compile("[\0-\b\v\f\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# The overview's, and those that most pages share.
_FIRST_NEEDED = ("overview", "base", "parts", "icons", "figures", "tables")


async def compile_ahead() -> None:
    for template in _FIRST_NEEDED:
        # Under `headrace dev`, the other services share this loop.
        await asyncio.sleep(0.005)
        _environment().get_template(f"{template}.html")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html").render(values)


def url(*parts: object, **query: object) -> str:
    """A path in the console. What is None or empty is left out of the query."""
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return "/" + "/".join(quote(str(part), safe="") for part in parts) + (given and f"?{given}")


def _visible(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _HIDDEN.sub(lambda found: f"\\u{ord(found[0]):04x}", value)
    return value


@cache
def _static(name: str) -> str:
    """Its address changes with its content, so that no browser keeps an old one."""
    return url("static", name, v=sha256((_HERE / "static" / name).read_bytes()).hexdigest()[:8])


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        auto_reload=False,
        finalize=_visible,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "url": url,
        "static": _static,
        "words": words,
        "filters": filters,
        "previews": previews,
        "most_nodes": diagram.MOST_NODES,
        "request_id": secrets.token_hex,
    }
    return environment
