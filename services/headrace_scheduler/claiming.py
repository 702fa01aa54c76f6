"""The loop that fires timers, gives jobs to workers, and holds the queues of deployments that are off."""

import asyncio
import os
from operator import methodcaller

from headrace_lifecycle.claims import Start, Take
from headrace_lifecycle.standing import START
from headrace_lifecycle.ticks import Hold, Tick
from headrace_runtime.service import wait_until
from headrace_scheduler.aftermath import Aftermath
from headrace_scheduler.agenda import CONTENDED, Agenda
from headrace_scheduler.commit import Commit
from headrace_scheduler.entries import Entry
from headrace_scheduler.records import Reader
from headrace_scheduler.streams import WorkerStream
from headrace_store import transitions
from headrace_store.database import Connection, Database, Query, Row
from headrace_store.queues import APART, parts_of
from headrace_store.transitions import STATE_WIDTH

_TIMERS_PER_COMMIT = 250
_CLAIMS_PER_COMMIT = 128
_HOLDS_PER_COMMIT = 250


class Claiming:
    def __init__(self, db: Database, reader: Reader, agenda: Agenda, aftermath: Aftermath) -> None:
        self._db, self._reader, self._agenda, self._aftermath = db, reader, agenda, aftermath
        self._dispatch = agenda.dispatch
        self._closed = False

    def close(self) -> None:
        self._closed = True
        self._agenda.to_claim.set()

    async def run(self) -> None:
        agenda = self._agenda
        while not self._closed:
            now = self._db.now()
            tick = agenda.alarm.ring(now)
            if tick or self._dispatch.could_claim():
                commit = Commit(self._reader, now)
                if await self._aftermath.of(commit, self._store(commit, tick)):
                    await asyncio.sleep(0.1)
            else:
                await wait_until(agenda.to_claim, agenda.alarm.at - now)

    async def _store(self, commit: Commit, tick: Tick | None) -> None:
        async with self._db.transaction("read") as db:
            fired = await self._fire_timers(db, commit, tick) if tick else 0
            if queue := self._dispatch.next_to_hold():
                await self._hold(db, commit, queue)
            await self._claim_jobs(db, commit)
            await commit.write(db)
            if tick:
                [(due_at,)] = await db.fetch(transitions.NEXT_TIMER, except_ids=self._agenda.aside.faulty)
                # One that is due and did not fire is locked by another, or set aside for a moment.
                skipped = due_at is not None and due_at <= commit.now and fired < _TIMERS_PER_COMMIT
                self._agenda.alarm.no_later_than(commit.now + CONTENDED if skipped else due_at)

    async def _fire_timers(self, db: Connection, commit: Commit, tick: Tick) -> int:
        aside = self._agenda.aside.ids
        rows = await db.fetch(
            transitions.CLAIM_DUE_TIMERS, now=commit.now, limit=_TIMERS_PER_COMMIT, except_ids=aside
        )
        await commit.admit(db, rows)
        for row in rows:
            if entry := commit.entries.get(row[0]):
                entry.fired.append(row[STATE_WIDTH])
                commit.apply(
                    entry, tick if entry.state.version else Tick(tick.listening_since, os.urandom(16))
                )
        return len(rows)

    async def _hold(self, db: Connection, commit: Commit, queue: str) -> None:
        for row in await self._oldest(db, commit, transitions.CLAIM_JOBS_IF_OFF, queue, _HOLDS_PER_COMMIT):
            if entry := commit.entries.get(row[0]):
                entry.taken.append((row[0], queue, *row[STATE_WIDTH:]))
                commit.apply(entry, Hold())

    async def _claim_jobs(self, db: Connection, commit: Commit) -> None:
        room = _CLAIMS_PER_COMMIT
        for queue, streams, share in self._dispatch.turns():
            rows = await self._oldest(db, commit, transitions.CLAIM_OLDEST_JOBS, queue, min(share, room))
            starting = parts_of(queue)[1] == START
            for row in rows:
                stream = streams[0] if len(streams) == 1 else max(streams, key=methodcaller("room", queue))
                if stream.room(queue) <= 0:
                    # The worker left or began to drain during the claim.
                    self._dispatch.mark_ready([queue])
                elif entry := commit.entries.get(row[0]):
                    _give(commit, entry, stream, queue, starting, row)
            room -= len(rows)
            if not room:
                return

    async def _oldest(
        self, db: Connection, commit: Commit, claim: Query, queue: str, limit: int
    ) -> list[Row]:
        commit.queues.append(queue)
        aside = self._agenda.aside.ids
        rows = await db.fetch(
            claim, queue=queue, deployment=parts_of(queue)[0], limit=limit, except_ids=aside
        )
        if len(rows) == limit:
            self._dispatch.mark_ready([queue])
        await commit.admit(db, rows)
        return rows


def _give(commit: Commit, entry: Entry, stream: WorkerStream, queue: str, starting: bool, row: Row) -> None:
    record = entry.record
    queued_at, task = row[STATE_WIDTH : STATE_WIDTH + 2]
    taker = stream.taker(record.id, record.deployment)
    record.slot_since = commit.now
    if queue.endswith(APART):
        stream.apart = taker.token
    entry.taken.append((record.id, queue, queued_at, task))
    command = Start(taker, os.urandom(16)) if starting else Take(task, taker)
    commit.apply(entry, command, stream, event=row[STATE_WIDTH + 2 :])
