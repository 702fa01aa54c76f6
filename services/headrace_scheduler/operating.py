"""The loop that works through stored operations, a batch to a commit. Progress is in that same commit."""

import asyncio
from dataclasses import replace

from headrace.errors import HeadraceError
from headrace.statuses import OperationStatus
from headrace.v1.operations_pb2 import StartOperationRequest
from headrace_lifecycle.actions import ALLOWED_FROM, Act
from headrace_runtime.service import wait_until
from headrace_scheduler import filters
from headrace_scheduler.acts import act_of
from headrace_scheduler.aftermath import Aftermath
from headrace_scheduler.alarm import NEVER
from headrace_scheduler.commit import Commit
from headrace_scheduler.records import Reader
from headrace_store import lookups, operations
from headrace_store.database import Connection, Database

# Small enough that live work never waits long for the scheduler's attention.
_PER_COMMIT = 200
_BYTES_PER_COMMIT = 4 << 20
# How far an operation with a rate may fall behind and still catch up, in microseconds.
_CATCH_UP = 500_000
# The least time between the batches of an operation with a rate, and between looks at a busy one.
_PAUSE = 0.01


def targets(request: StartOperationRequest, act: Act, created_at: int) -> lookups.Filter:
    """What an operation applies to: those that match, allow its action, and are no younger than it."""
    filter = filters.filter_of(request.filter, among=ALLOWED_FROM[act.action])
    return replace(
        filter, until=created_at + 1 if filter.until is None else min(filter.until, created_at + 1)
    )


class Operating:
    def __init__(self, db: Database, reader: Reader, aftermath: Aftermath) -> None:
        self._db, self._reader, self._aftermath = db, reader, aftermath
        self.due_at = NEVER
        self._wake = asyncio.Event()
        self._paced = self._closed = False

    def look_by(self, time: int | None) -> None:
        self.due_at = min(self.due_at, time or NEVER)
        self._wake.set()

    async def poll(self) -> None:
        [(due_at,)] = await self._db.fetch(operations.NEXT_DUE)
        self.look_by(due_at)

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    async def run(self) -> None:
        while not self._closed:
            now = self._db.now()
            if now < self.due_at:
                await wait_until(self._wake, self.due_at - now)
                continue
            self.due_at, self._paced = NEVER, True
            commit = Commit(self._reader, now)
            # After a failure, the next poll tries again.
            if await self._aftermath.of(commit, self._store(commit)) or self._paced:
                await asyncio.sleep(_PAUSE)

    async def _store(self, commit: Commit) -> None:
        async with self._db.transaction("read") as db:
            for row in await db.fetch(operations.CLAIM_DUE, now=commit.now):
                progress = await self._advance(db, commit, operations.Stored(*row))
                await commit.write(db)
                await db.fetch(operations.RECORD_PROGRESS, operation=progress.id, **progress._asdict())
            [(due_at,)] = await db.fetch(operations.NEXT_DUE)
        self.look_by(due_at)

    async def _advance(
        self, db: Connection, commit: Commit, operation: operations.Stored
    ) -> operations.Stored:
        request = StartOperationRequest.FromString(operation.definition)
        act = act_of(request.action, f"{request.actor} (operation {operation.id})", operation.created_at)
        size = max(1, min(_PER_COMMIT, _BYTES_PER_COMMIT // (len(act.payload.data) + 1)))
        due_at = commit.now
        self._paced = request.HasField("rate")
        if self._paced:
            due_at = max(operation.due_at or 0, commit.now - _CATCH_UP)
            size = min(size, 1 + int((commit.now - due_at) * request.rate / 1e6))
            due_at += round(size * 1e6 / request.rate)
        # One more than the batch, to see whether it is the last.
        rows = await lookups.lock_next(
            db, targets(request, act, operation.created_at), operation.last_id, size + 1
        )
        batch, applied, message = rows[:size], 0, operation.message
        # That one too: it is locked, so its jobs must be announced again.
        await commit.admit(db, rows)
        commit.now = self._db.now()
        for id, *_ in batch:
            if (entry := commit.entries.get(id)) is None:
                continue
            try:
                entry.apply(act, commit.now)
                applied += 1
            except HeadraceError as error:
                message = f"{id}: {error}".encode()
            except Exception:
                commit.fault(id)
        operation = operation._replace(
            applied=operation.applied + applied,
            refused=operation.refused + len(batch) - applied,
            message=message,
        )
        if len(rows) > size:
            return operation._replace(due_at=due_at, last_id=batch[-1][0])
        return operation._replace(status=OperationStatus.DONE.value, due_at=None, ended_at=commit.now)
