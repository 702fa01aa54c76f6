"""Commits deliveries in batches. Whatever arrives during one commit goes into the next."""

import asyncio
import time
from collections import deque

from headrace.errors import HeadraceError, NotFound, Unavailable
from headrace.v1.intake_pb2 import DeliverResponse
from headrace_intake.admission import Admission
from headrace_intake.refusals import Refusals
from headrace_intake.screening import Challenge, Delivery, Screening
from headrace_runtime import bus, metrics, rpc
from headrace_store import events
from headrace_store.database import Database
from headrace_store.routes import Routes, notice_of

_BATCH_COUNT = 500
_BATCH_BYTES = 4 << 20

_DELIVERIES = metrics.Counter("headrace_deliveries", "Deliveries that were accepted.", "source", "outcome").by

_Batch = dict[str, Delivery]


def no_such_source(source: str) -> NotFound:
    return NotFound(
        f"there is no source named {source!r:.200}; check the name, or start a worker "
        "whose workflow uses it, which creates it"
    )


class Committer:
    def __init__(
        self,
        db: Database,
        notices: bus.Bus,
        routes: Routes,
        admission: Admission,
        screening: Screening,
        refusals: Refusals,
    ) -> None:
        self._db, self._bus, self._routes = db, notices, routes
        self._admission, self._screening, self._refusals = admission, screening, refusals
        self._waiting: deque[Delivery] = deque()
        self._wake = asyncio.Event()
        self._closed = False

    def submit(self, delivery: Delivery) -> None:
        """Queue a delivery. Its `reply` gets its receipt after the commit."""
        if self._closed:
            raise rpc.stopping()
        self._admission.reserve(delivery.size)
        self._waiting.append(delivery)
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

    def _take(self) -> _Batch:
        batch: _Batch = {}
        room = _BATCH_BYTES
        while self._waiting and len(batch) < _BATCH_COUNT and room > 0:
            delivery = self._waiting.popleft()
            batch[delivery.id] = delivery
            room -= delivery.size
        return batch

    async def _commit(self, batch: _Batch) -> None:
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
            batch.update((delivery.id, delivery) for delivery in self._waiting)
            self._waiting.clear()
        except Exception:
            error = rpc.internal_error()
        for id in list(batch):
            self._answer(batch, id, error)

    async def _store(self, batch: _Batch) -> None:
        """Answer each delivery, and take it out of the batch."""
        fresh = False
        while batch:
            now = self._db.now()
            if new := self._screen(batch, now, fresh):
                revision, began = self._routes.revision, time.perf_counter()
                stored = await events.insert_if_new(self._db, new, revision, now)
                metrics.COMMITS.observe(time.perf_counter() - began, ("intake",))
                self._answer_stored(batch, [event for event in new if event.id in stored])
                if len(stored) < len(new):
                    left_out = [event for event in new if event.id not in stored]
                    await self._answer_known_keys(batch, left_out, revision)
            if batch:
                await self._routes.refresh(self._db)
                fresh = True

    def _screen(self, batch: _Batch, now: int, fresh: bool) -> list[events.NewEvent]:
        """The events to store. Nothing is answered by routes that may be stale: a secret may just have changed."""
        routes, new = self._routes, []
        for id, delivery in list(batch.items()):
            try:
                if (source := routes.sources.get(delivery.source)) is None:
                    raise no_such_source(delivery.source)
                event = self._screening.screen(delivery, source)
            except HeadraceError as refusal:
                if fresh:
                    self._answer(batch, id, refusal)
                continue
            except Exception:
                self._answer(batch, id, rpc.internal_error())
                continue
            if isinstance(event, Challenge):
                if fresh:
                    self._answer(batch, id, event)
                continue
            event.executions = routes.executions(
                event.source, event.type, now, delivery.at, delivery.test, priority=delivery.priority
            )
            event.correlation_key = routes.correlate(
                event.source, event.body, event.headers, event.executions
            )
            if not event.executions:
                event.note = routes.why_none(event.source, event.type, event.correlation_key)
            new.append(event)
        return new

    def _answer_stored(self, batch: _Batch, stored: list[events.NewEvent]) -> None:
        new = [execution for event in stored for execution in event.executions]
        if notice := notice_of(new, arrivals=any(event.correlation_key for event in stored)):
            self._bus.publish(bus.WORK, notice)
        for event in stored:
            ids = [execution.id for execution in event.executions]
            self._answer(
                batch, event.id, DeliverResponse(event_id=event.id, execution_ids=ids, note=event.note)
            )

    async def _answer_known_keys(self, batch: _Batch, left_out: list[events.NewEvent], revision: int) -> None:
        known = await events.receipts(self._db, list({event.key for event in left_out}))
        # A receipt is only for those whom the source takes now.
        await self._routes.refresh(self._db)
        for event in left_out if self._routes.revision == revision else ():
            if first := known.get((event.source, event.key)):
                id, execution_ids, note = first
                # Its own id means that a commit which seemed to fail went through.
                receipt = DeliverResponse(
                    event_id=id, execution_ids=execution_ids, duplicate=id != event.id, note=note
                )
                self._answer(batch, event.id, receipt)

    def _answer(self, batch: _Batch, id: str, result: object) -> None:
        delivery = batch.pop(id)
        self._admission.release(delivery.size)
        if isinstance(result, HeadraceError):
            self._refusals.count(delivery.source, result)
        elif isinstance(result, DeliverResponse):
            _DELIVERIES[delivery.source, "duplicate" if result.duplicate else "stored"] += 1
        delivery.reply(result)
