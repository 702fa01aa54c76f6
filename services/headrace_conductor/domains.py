"""Routing tasks to the workers of a domain."""

import time

from headrace.v1.documents_pb2 import PutDocumentRequest
from headrace_conductor import core
from headrace_conductor.core import Core
from headrace_conductor.naming import pool_of

_POLLS = "conductor/polls/"
# In seconds: how long a poll keeps its domain active, and how often a gateway stores one.
_ACTIVE, _NOTED = 10, 2
_MOST_REMEMBERED = 10_000


class Domains:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._noted: dict[str, float] = {}

    async def note_poll(self, task_type: str, domain: str) -> None:
        pool, now = pool_of(task_type, domain), time.monotonic()
        if now >= self._noted.get(pool, 0):
            if len(self._noted) > _MOST_REMEMBERED:
                self._noted.clear()
            self._noted[pool] = now + _NOTED
            await self._core.call(core.PUT_DOCUMENT, PutDocumentRequest(name=_POLLS + pool))

    async def choose(self, task_type: str, task_to_domain: dict[str, str]) -> str | None:
        """Of a list, the first that was polled lately, or else the last."""
        listed = task_to_domain.get(task_type) or task_to_domain.get("*") or ""
        *preferred, chosen = [domain.strip() for domain in listed.split(",")]
        for domain in preferred:
            poll = await self._core.document(_POLLS + pool_of(task_type, domain))
            if poll and time.time() - poll.stored_at.ToMilliseconds() / 1000 < _ACTIVE:
                return domain
        return None if chosen.upper() in ("", "NO_DOMAIN") else chosen
