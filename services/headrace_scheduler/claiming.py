"""The loop that fires timers, gives jobs to workers, and holds the queues of deployments that are off."""

import asyncio
import os
from itertools import chain, islice, repeat, zip_longest

from headrace.keys import keys_in
from headrace_lifecycle.claims import LearnKeys, Start, Take
from headrace_lifecycle.standing import START
from headrace_lifecycle.ticks import Hold, Tick
from headrace_runtime.service import wait_until
from headrace_scheduler.aftermath import Aftermath
from headrace_scheduler.agenda import CONTENDED, Agenda
from headrace_scheduler.alarm import NEVER
from headrace_scheduler.commit import Commit
from headrace_scheduler.entries import Entry
from headrace_scheduler.records import Reader
from headrace_scheduler.standing_rows import tasks_in
from headrace_scheduler.streams import WorkerStream
from headrace_store import catalog, events, inputs, transitions
from headrace_store.database import Connection, Database, Query, Row
from headrace_store.queues import ADMITTED, APART, TEST, parts_of
from headrace_store.transitions import STATE_WIDTH

_TIMERS_PER_COMMIT = 250
_CLAIMS_PER_COMMIT = 128
_HOLDS_PER_COMMIT = 250


class Claiming:
    def __init__(self, db: Database, reader: Reader, agenda: Agenda, aftermath: Aftermath) -> None:
        self._db, self._reader, self._agenda, self._aftermath = db, reader, agenda, aftermath
        self._dispatch, self._packing = agenda.dispatch, agenda.dispatch.packing
        self._closed = False

    def close(self) -> None:
        self._closed = True
        self._agenda.to_claim.set()

    async def run(self) -> None:
        agenda = self._agenda
        while not self._closed:
            now = self._db.now()
            floor, tick = agenda.alarm.floor, agenda.alarm.ring(now)
            look_again_at = self._packing.take_back(now) or NEVER
            if tick or self._dispatch.could_claim():
                commit = Commit(self._reader, now)
                failed = await self._aftermath.of(commit, self._store(commit, tick, floor))
                self._dispatch.end_turns()
                if failed:
                    await asyncio.sleep(0.1)
            else:
                await wait_until(agenda.to_claim, min(agenda.alarm.at, look_again_at) - now)

    async def _store(self, commit: Commit, tick: Tick | None, floor: int) -> None:
        async with self._db.transaction("read") as db:
            fired = await self._fire_timers(db, commit, tick, floor) if tick else 0
            if to_hold := self._dispatch.next_to_hold():
                await self._hold(db, commit, *to_hold)
            await self._claim_jobs(db, commit)
            await commit.write(db, last=True)
            if tick:
                [(due_at,)] = await db.fetch(
                    transitions.NEXT_TIMER, floor=floor, except_ids=self._agenda.aside.faulty
                )
                # One that is due and did not fire is locked by another, or set aside for a moment.
                skipped = due_at is not None and due_at <= commit.now and fired < _TIMERS_PER_COMMIT
                self._agenda.alarm.no_later_than(commit.now + CONTENDED if skipped else due_at, due_at)

    async def _fire_timers(self, db: Connection, commit: Commit, tick: Tick, floor: int) -> int:
        aside = self._agenda.aside.ids
        rows = await db.fetch(
            transitions.CLAIM_DUE_TIMERS,
            floor=floor,
            now=commit.now,
            limit=_TIMERS_PER_COMMIT,
            except_ids=aside,
        )
        await commit.admit(db, rows)
        for row in rows:
            if entry := commit.entries.get(row[0]):
                entry.fired += (row[STATE_WIDTH],)
                if entry.record.workflow.start_timeout:
                    await _learn_keys(db, commit, entry)
                commit.apply(
                    entry, tick if entry.state.version else Tick(tick.listening_since, os.urandom(16))
                )
        return len(rows)

    async def _hold(self, db: Connection, commit: Commit, queue: str, floor: int) -> None:
        for row in await self._oldest(
            db, commit, transitions.CLAIM_JOBS_IF_OFF, queue, floor, _HOLDS_PER_COMMIT
        ):
            if entry := commit.entries.get(row[0]):
                entry.taken += ((row[0], queue, *row[STATE_WIDTH:]),)
                commit.apply(entry, Hold())

    async def _claim_jobs(self, db: Connection, commit: Commit) -> None:
        room = _CLAIMS_PER_COMMIT
        for queue, floor, streams, share in self._dispatch.turns():
            deployment, step = parts_of(queue)
            offered = await self._reader.current(db, deployment) if step == START else None
            limits = offered and (offered.limits or offered.steps[offered.names[0]].limits)
            if offered and limits and not queue.endswith((ADMITTED, TEST)):
                # These only line up, so they need no slots. One replica at a time keeps them in order.
                if not await db.fetch(
                    catalog.LOCK_VERSION_IF_FREE, deployment=deployment, version=offered.version
                ):
                    asyncio.get_running_loop().call_later(
                        CONTENDED / 1e6, self._agenda.look_for_work, [(queue, floor)]
                    )
                    continue
                share = room
            share = min(share, room)
            rows = await self._oldest(db, commit, transitions.CLAIM_OLDEST_JOBS, queue, floor, share)
            claimed = [(entry, row) for row in rows if (entry := commit.entries.get(row[0]))]
            for entry, row in claimed:
                entry.event = row[STATE_WIDTH + 2 :]
                if step == START and entry.record.workflow.key_paths:
                    await _learn_keys(db, commit, entry)
                if self._give(commit, entry, streams, queue, row[STATE_WIDTH + 1]):
                    entry.taken += ((row[0], queue, *row[STATE_WIDTH : STATE_WIDTH + 2]),)
            room -= len(rows) + self._give_more(
                commit, [entry for entry, _ in claimed], streams, queue, share - len(rows)
            )
            keeping_up = self._packing.workers_keep_up(streams, queue, deployment, commit.now)
            # One full claim shows nothing. If they are all full, the other replicas' trust runs out.
            if len(rows) < share or not keeping_up:
                commit.in_hand[queue] = keeping_up
            if room <= 0:
                return

    def _give_more(
        self, commit: Commit, entries: list[Entry], streams: list[WorkerStream], queue: str, most: int
    ) -> int:
        """A job stands for all the tasks that an execution has in the queue. Share out the slots that are left."""
        wide = [entry for entry in entries if len(entry.state.tasks) > 1] if most else []
        each = [zip(repeat(entry), tasks_in(queue, entry.record.deployment, entry.state)) for entry in wide]
        in_turn = filter(None, chain.from_iterable(zip_longest(*each)))
        return sum(self._give(commit, entry, streams, queue, task) for entry, task in islice(in_turn, most))

    def _give(self, commit: Commit, entry: Entry, streams: list[WorkerStream], queue: str, task: int) -> bool:
        record = entry.record
        stream = (
            streams[0]
            if len(streams) == 1
            else self._packing.choose(streams, queue, record.deployment, commit.now)
        )
        if stream.room(queue) <= 0:
            # The worker left or began to drain during the claim. The aftermath marks the queue ready again.
            return False
        if not stream.held:
            stream.busy_since = commit.now
        taker = stream.taker(record.id, record.deployment)
        record.slot_since = commit.now
        if queue.endswith(APART):
            stream.apart = taker.token
        commit.apply(entry, Take(task, taker) if task else Start(taker, os.urandom(16)), stream)
        return True

    async def _oldest(
        self, db: Connection, commit: Commit, claim: Query, queue: str, floor: int, limit: int
    ) -> list[Row]:
        commit.queues.append((queue, floor))
        aside = self._agenda.aside.ids
        rows = await db.fetch(
            claim, queue=queue, floor=floor, deployment=parts_of(queue)[0], limit=limit, except_ids=aside
        )
        if len(rows) == limit:
            self._dispatch.mark_ready([(queue, rows[-1][STATE_WIDTH])])
        await commit.admit(db, rows)
        return rows


async def _learn_keys(db: Connection, commit: Commit, entry: Entry) -> None:
    paths = entry.record.workflow.key_paths
    if paths <= entry.state.keys.keys():
        return
    if entry.event is not None and entry.event[-1] is not None:
        body, headers = entry.event[-1], events.headers_of(entry.event[-3])
    else:
        body, headers = await inputs.content(db, entry.record.id) or (b"", {})
    commit.apply(entry, LearnKeys(keys_in(body, headers, paths)))
