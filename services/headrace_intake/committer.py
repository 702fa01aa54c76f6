"""Commits deliveries in batches. Whatever arrives during one commit goes into the next."""

import asyncio
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from headrace.errors import HeadraceError, NotFound, Unavailable
from headrace.v1.intake_pb2 import DeliverResponse
from headrace_intake.admission import Admission
from headrace_intake.routes import Routes, announce
from headrace_runtime import bus, rpc
from headrace_store import events
from headrace_store.database import Database

_BATCH_COUNT = 500
_BATCH_BYTES = 4 << 20


class _Delivery(NamedTuple):
    event: events.NewEvent
    size: int
    reply: rpc.Reply
    at: int | None
    test: bool


class Committer:
    def __init__(self, db: Database, notices: bus.Bus, routes: Routes, admission: Admission) -> None:
        self._db, self._bus, self._routes, self._admission = db, notices, routes, admission
        self._waiting: deque[_Delivery] = deque()
        self._wake = asyncio.Event()
        self._closed = False

    def submit(
        self,
        source: str,
        key: str,
        headers: Iterable[tuple[str, str]],
        body: bytes,
        reply: rpc.Reply,
        at: int | None = None,
        test: bool = False,
    ) -> None:
        """Queue a delivery. `reply` gets its receipt after the commit."""
        if self._closed:
            raise rpc.stopping()
        event, size = self._admission.event_of(source, key, headers, body)
        self._admission.reserve(size)
        self._waiting.append(_Delivery(event, size, reply, at, test))
        self._wake.set()

    def close(self) -> None:
        """Take no more. `run` returns once the rest are answered."""
        self._closed = True
        self._wake.set()

    async def run(self) -> None:
        while self._waiting or not self._closed:
            if self._waiting:
                await self._commit(self._take())
            else:
                self._wake.clear()
                await self._wake.wait()

    def _take(self) -> dict[str, _Delivery]:
        batch: dict[str, _Delivery] = {}
        room = _BATCH_BYTES
        while self._waiting and len(batch) < _BATCH_COUNT and room > 0:
            delivery = self._waiting.popleft()
            batch[delivery.event.id] = delivery
            room -= delivery.size
        return batch

    async def _commit(self, batch: dict[str, _Delivery]) -> None:
        error: HeadraceError
        try:
            try:
                await self._store(batch)
            except Unavailable:
                # Mostly a connection that died while idle. Every event has a key, so this is safe.
                await self._store(batch)
            return
        except Unavailable as unavailable:
            error = unavailable
            # Those behind would each wait out the same outage.
            batch.update((delivery.event.id, delivery) for delivery in self._waiting)
            self._waiting.clear()
        except Exception:
            error = rpc.internal_error()
        for delivery in list(batch.values()):
            self._answer(batch, delivery, error)

    async def _store(self, batch: dict[str, _Delivery]) -> None:
        """Answer each delivery, and take it out of the batch."""
        routes = self._routes
        stale = any(delivery.event.source not in routes.deployments for delivery in batch.values())
        while batch:
            if stale:
                await routes.refresh()
            await self._insert(batch)
            if batch:
                await self._answer_known_keys(batch)
            stale = True

    async def _insert(self, batch: dict[str, _Delivery]) -> None:
        routes, now = self._routes, self._db.now()
        for delivery in list(batch.values()):
            event = delivery.event
            if event.source in routes.deployments:
                event.executions = routes.executions(event.source, now, delivery.at, delivery.test)
            else:
                self._answer(batch, delivery, _unknown(event.source))
        if not batch:
            return
        new = [delivery.event for delivery in batch.values()]
        stored = await events.insert_if_new(self._db, new, routes.revision, now)
        announce(
            self._bus, [execution for event in new if event.id in stored for execution in event.executions]
        )
        for event in new:
            if event.id in stored:
                receipt = DeliverResponse(
                    event_id=event.id, execution_ids=[execution.id for execution in event.executions]
                )
                self._answer(batch, batch[event.id], receipt)

    async def _answer_known_keys(self, batch: dict[str, _Delivery]) -> None:
        known = await events.receipts(self._db, list({delivery.event.key for delivery in batch.values()}))
        for delivery in list(batch.values()):
            if first := known.get((delivery.event.source, delivery.event.key)):
                event_id, execution_ids = first
                # Its own id means that a commit which seemed to fail went through.
                duplicate = event_id != delivery.event.id
                receipt = DeliverResponse(event_id=event_id, execution_ids=execution_ids, duplicate=duplicate)
                self._answer(batch, delivery, receipt)

    def _answer(self, batch: dict[str, _Delivery], delivery: _Delivery, result: object) -> None:
        del batch[delivery.event.id]
        self._admission.release(delivery.size)
        delivery.reply(result)


def _unknown(source: str) -> NotFound:
    return NotFound(
        f"there is no source named {source!r:.200}; check the name, or start a worker "
        "whose workflow uses it, which creates it"
    )
