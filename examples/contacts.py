"""Imports a CSV of contacts, a row at a time, into an API that refuses calls past its rate.

headrace dev examples/contacts.py
(echo email; seq -f 'user%g@example.com' 10000) | curl --data-binary @- http://127.0.0.1:7480/hooks/contacts
"""

import csv
import io
import time
from collections import deque

from headrace import Context, Rate, TerminalError, Workflow


class TooManyRequests(Exception):
    pass


class AddressBook:
    """Stands for the API. It takes 1,000 calls in any second."""

    def __init__(self, clock=time.monotonic):
        self.contacts: dict[str, str] = {}
        self._clock, self._calls = clock, deque(maxlen=1000)

    async def add(self, email: str, idempotency_key: str) -> None:
        now = self._clock()
        if len(self._calls) == self._calls.maxlen and now - self._calls[0] < 1:
            raise TooManyRequests
        self._calls.append(now)
        if "@" not in email:
            raise ValueError(f"{email!r} is not an address")
        self.contacts[idempotency_key] = email


api = AddressBook()
contacts = Workflow("contacts")


@contacts.step
def emails(ctx: Context) -> list[str]:
    text = io.StringIO(ctx.event.body.decode("utf-8-sig"), newline="")
    rows = csv.DictReader(text, restval="")
    if "email" not in (rows.fieldnames or ()):
        raise TerminalError(
            "the first line must name the columns, with commas between, and one must be email"
        )
    return [row["email"] for row in rows]


with contacts.for_each("emails", max_failures=100):
    # A little under the API's rate, since a call reaches it a moment after its step starts.
    # One that is refused all the same raises, and is retried.
    @contacts.step(rate=Rate(900, per="1s"))
    async def add(ctx: Context) -> None:
        try:
            await api.add(ctx.item, ctx.idempotency_key)
        except ValueError as error:
            raise TerminalError(str(error)) from None


@contacts.step
def report(ctx: Context) -> dict:
    rejected = {index + 1: error.message for index, error in ctx.errors.get("add", {}).items()}
    return {"imported": len(ctx.outputs["add"]) - len(rejected), "rejected_rows": rejected}
