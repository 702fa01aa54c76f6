"""Who has polled lately, and so which domain's workers a task goes to."""

import time

from headrace.client import rpcs
from headrace.v1.documents_pb2 import PutDocumentRequest
from headrace_conductor import calls
from headrace_conductor.core import Core
from headrace_conductor.naming import name_for, pool_of
from headrace_conductor.shapes import Json

_POLLS = "conductor/polls/"
# In seconds: how long a poll keeps its domain active, and how often a gateway stores one.
_ACTIVE, _NOTED = 10, 2
_MOST_REMEMBERED = 10_000


class Domains:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._noted: dict[tuple[str, str | None], float] = {}

    async def note_poll(self, task_type: str, domain: str | None, worker: str) -> None:
        if (now := time.monotonic()) < self._noted.get((task_type, domain), 0):
            return
        if len(self._noted) > _MOST_REMEMBERED:
            self._noted.clear()
        self._noted[task_type, domain] = now + (_NOTED if domain else _ACTIVE)
        poll = {"queueName": task_type, "domain": domain, "workerId": worker, "lastPollTime": _milliseconds()}
        request = PutDocumentRequest(name=_document(task_type, domain), data=calls.encode(poll))
        await self._core.call(rpcs.PUT_DOCUMENT, request)

    async def polls(self, task_type: str | None) -> list[Json]:
        """The latest that was stored for each domain."""
        prefix = f"{_POLLS}{name_for(task_type)}/" if task_type else _POLLS
        return [calls.decode(document.data) async for document in self._core.documents(prefix)]

    async def choose(self, task_type: str, task_to_domain: dict[str, str]) -> str | None:
        """Of a list, the first that was polled lately, or else the last."""
        listed = task_to_domain.get(task_type) or task_to_domain.get("*") or ""
        *preferred, chosen = [domain.strip() for domain in listed.split(",")]
        for domain in filter(None, preferred):
            poll = await self._core.document(_document(task_type, domain))
            if poll and _milliseconds() - calls.decode(poll.data)["lastPollTime"] < _ACTIVE * 1000:
                return domain
        return None if chosen.upper() in ("", "NO_DOMAIN") else chosen


def _document(task_type: str, domain: str | None) -> str:
    return f"{_POLLS}{name_for(task_type)}/{pool_of(task_type, domain)}"


def _milliseconds() -> int:
    return int(time.time() * 1000)
