"""The loop that works through stored operations, a batch to a commit. Progress is in that same commit."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from headrace.errors import HeadraceError, NotFound
from headrace.statuses import OperationStatus
from headrace.v1.notices_pb2 import Notice
from headrace.v1.operations_pb2 import StartOperationRequest
from headrace_lifecycle.actions import ALLOWED_FROM, Act
from headrace_scheduler import filters
from headrace_scheduler.acts import act_of
from headrace_scheduler.aftermath import Aftermath
from headrace_scheduler.commit import Commit
from headrace_scheduler.records import Reader
from headrace_scheduler.rounds import Rounds
from headrace_store import event_lookups, listing, operations, replays
from headrace_store.database import Connection, Database, Row
from headrace_store.event_lookups import EventFilter
from headrace_store.events import NewExecution
from headrace_store.routes import Routes, notice_of

# Small enough that live work never waits long for the scheduler's attention.
_PER_COMMIT = 200
_BYTES_PER_COMMIT = 4 << 20
# How far an operation with a rate may fall behind and still catch up, in microseconds.
_CATCH_UP = 500_000


def targets(request: StartOperationRequest, act: Act, created_at: int) -> listing.Filter:
    """What an operation applies to: those that match, allow its action, and are no younger than it."""
    filter = filters.filter_of(request.filter, among=ALLOWED_FROM[act.action])
    return replace(filter, until=_no_younger(filter.until, created_at))


def replay_targets(request: StartOperationRequest, created_at: int) -> EventFilter:
    filter = EventFilter.of(request.replay.filter)
    return replace(filter, until=_no_younger(filter.until, created_at))


def _no_younger(until: int | None, created_at: int) -> int:
    return created_at + 1 if until is None else min(until, created_at + 1)


class _Batch(NamedTuple):
    rows: list[Row]
    """One more than was worked on, unless it is the last batch."""
    applied: int
    message: str | None


class Operating(Rounds):
    def __init__(
        self,
        db: Database,
        reader: Reader,
        aftermath: Aftermath,
        routes: Routes,
        announce: Callable[[Notice], None],
    ) -> None:
        super().__init__(db, operations.NEXT_DUE)
        self._reader, self._aftermath, self._routes, self._announce = reader, aftermath, routes, announce
        self._hurry = False
        self._replayed: list[NewExecution] = []

    async def _round(self, now: int) -> bool:
        commit = Commit(self._reader, now)
        self._hurry, self._replayed = False, []
        if await self._aftermath.of(commit, self._store(commit)):
            return False
        if notice := notice_of(self._replayed):
            self._announce(notice)
        return self._hurry

    async def _store(self, commit: Commit) -> None:
        async with self._db.transaction("read") as db:
            for row in await db.fetch(operations.CLAIM_DUE, now=commit.now):
                progress = await self._advance(db, commit, operations.Stored(*row))
                await db.fetch(operations.RECORD_PROGRESS, operation=progress.id, **progress._asdict())
            [(due_at,)] = await db.fetch(operations.NEXT_DUE)
        self.look_by(due_at)

    async def _advance(
        self, db: Connection, commit: Commit, operation: operations.Stored
    ) -> operations.Stored:
        request = StartOperationRequest.FromString(operation.definition)
        size = max(1, min(_PER_COMMIT, _BYTES_PER_COMMIT // (len(request.action.data) + 1)))
        due_at = commit.now
        self._hurry = not request.HasField("rate")
        if not self._hurry:
            due_at = max(operation.due_at or 0, commit.now - _CATCH_UP)
            size = min(size, 1 + int((commit.now - due_at) * request.rate / 1e6))
            due_at += round(size * 1e6 / request.rate)
        work = self._replay if request.HasField("replay") else self._act
        rows, applied, message = await work(db, commit, operation, request, size)
        operation = operation._replace(
            applied=operation.applied + applied,
            refused=operation.refused + len(rows[:size]) - applied,
            message=message.encode() if message else operation.message,
        )
        if len(rows) > size:
            return operation._replace(due_at=due_at, last_id=rows[size - 1][0])
        return operation._replace(status=OperationStatus.DONE.value, due_at=None, ended_at=commit.now)

    async def _act(
        self,
        db: Connection,
        commit: Commit,
        operation: operations.Stored,
        request: StartOperationRequest,
        size: int,
    ) -> _Batch:
        act = act_of(request.action, f"{request.actor} (operation {operation.id})", operation.created_at)
        rows = await listing.lock_next(
            db, targets(request, act, operation.created_at), operation.last_id, size + 1
        )
        # The extra one too: it is locked, so its jobs must be announced again.
        await commit.admit_locked(db, rows)
        commit.now = self._db.now()
        applied, message = 0, None
        for id, *_ in rows[:size]:
            if (entry := commit.entries.get(id)) is None:
                continue
            try:
                entry.apply(act, commit.now)
                applied += 1
            except HeadraceError as error:
                message = f"{id}: {error}"
            except Exception:
                commit.fault(id)
        await commit.write(db)
        return _Batch(rows, applied, message)

    async def _replay(
        self,
        db: Connection,
        commit: Commit,
        operation: operations.Stored,
        request: StartOperationRequest,
        size: int,
    ) -> _Batch:
        filter, replay = replay_targets(request, operation.created_at), request.replay
        rows = await event_lookups.lock_next(db, filter, operation.last_id, size + 1)
        try:
            new = await replays.replay(
                db, self._routes, rows[:size], operation.id, commit.now, replay.test, replay.deployment
            )
        except NotFound as error:
            return _Batch(rows, 0, str(error))
        self._replayed = [execution for group in new.values() for execution in group]
        untaken = [
            f"{id}: {self._routes.why_none(source, type)}"
            for id, source, type, *_ in rows[:size]
            if not new[id]
        ]
        return _Batch(rows, len(new) - len(untaken), untaken[-1] if untaken else None)
