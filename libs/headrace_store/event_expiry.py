"""Collecting events, on their own clock.

An event is looked at once its source's period has passed since `due_from`, at first the time of its
receipt. If it must stay, `due_from` is moved on, so that it costs nothing until the next look.
"""

from collections import defaultdict

from sqlalchemy import bindparam, delete, select, update

from headrace.statuses import ExecutionStatus
from headrace_store import replays
from headrace_store.database import Connection, Database, Query, Row, each, least, one_of
from headrace_store.expiry import Sweep
from headrace_store.tables import events, executions
from headrace_store.tables import replays as replays_table

_HOUR = 3_600_000_000
_KEY_KEPT = _KEPT_AFTER_FAILURE = 7 * 24 * _HOUR
_c, _e = events.c, executions.c

_SOME = (
    select(_c.id, _c.received_at, _c.expired_at, _c.execution_ids)
    .where(_c.source == bindparam("source"))
    .limit(bindparam("limit"))
)
_IS_DUE = _c.due_from <= bindparam("before")
_CLAIM_DUE = Query(_SOME.where(_IS_DUE).order_by(_c.due_from).with_for_update(skip_locked=True))
_source = each("sources").c.value
FIRST_DUE_FROM = Query(select(_source, least(_c.due_from, _c.source == _source)))
_PAGE_OLD = Query(
    _SOME.add_columns(_IS_DUE)
    .where(_c.received_at <= bindparam("before"), _c.expired_at.is_(None), _c.id > bindparam("after"))
    .order_by(_c.id)
)
_ENDINGS = select(_e.id, _e.status, _e.ended_at).where(one_of(_e.id, "ids"))
_READ_ENDINGS, _LOCK_ENDINGS = Query(_ENDINGS), Query(_ENDINGS.with_for_update(skip_locked=True))
_CLEANUPS = Query(
    select(_e.id, _e.status, _e.ended_at, _e.event_id).where(
        one_of(_e.cleans_up, "ids"), _e.cleans_up.is_not(None)
    )
)
_THESE = one_of(_c.id, "ids")
_PUT_OFF = Query(update(events).where(_THESE).values(due_from=bindparam("to")))
_KEEP_KEY_ONLY = Query(
    update(events)
    .where(_THESE)
    .values(body=b"", headers=b"{}", correlation=None, expired_at=bindparam("now"), due_from=bindparam("to"))
)
_DELETE = Query(delete(events).where(_THESE))
_DELETE_REPLAYS = Query(delete(replays_table).where(one_of(replays_table.c.event_id, "ids")))


async def collect(db: Database, source: str, period: int, limit: int) -> Sweep:
    """Look at up to `limit` of a source's events that are due."""
    async with db.transaction() as tx:
        now = db.now()
        rows = await tx.fetch(_CLAIM_DUE, source=source, before=now - period, limit=limit)
        if not rows:
            return Sweep(0, 0)
        needed = await _needed_until(tx, rows, period, now, lock=True)
        put_off, key_only, gone = defaultdict(list), defaultdict(list), []
        for id, received_at, _, _ in rows:
            if id in needed:
                put_off[needed[id]].append(id)
            elif received_at + _KEY_KEPT > now:
                key_only[received_at + _KEY_KEPT].append(id)
            else:
                gone.append(id)
        for until, ids in put_off.items():
            await tx.fetch(_PUT_OFF, ids=ids, to=until - period)
        if key_only:
            # One statement for all, so some keys are kept a little longer than they must be.
            ids = [id for some in key_only.values() for id in some]
            await tx.fetch(_KEEP_KEY_ONLY, ids=ids, now=now, to=max(key_only) - period)
        if gone:
            await tx.fetch(_DELETE_REPLAYS, ids=gone)
            await tx.fetch(_DELETE, ids=gone)
    return Sweep(len(rows), _newly_free(rows, needed))


async def count_due(db: Database, source: str, period: int, ended_before: int, limit: int) -> Sweep:
    """How many of a source's events are past their period, and how many of those `collect` would take.

    Executions that ended before the time given count as gone, since a pass collects them first.
    """
    seen, collected, after, now = 0, 0, "", db.now()
    while True:
        async with db.snapshot() as reader:
            rows = await reader.fetch(_PAGE_OLD, source=source, before=now - period, after=after, limit=limit)
            if not rows:
                return Sweep(seen, collected)
            due = [row[:-1] for row in rows if row[-1]]
            needed = await _needed_until(reader, due, period, now, lock=False, gone_before=ended_before)
        seen, collected, after = seen + len(rows), collected + _newly_free(due, needed), rows[-1][0]


def _newly_free(rows: list[Row], needed: dict[str, int]) -> int:
    return sum(id not in needed and expired_at is None for id, _, expired_at, _ in rows)


async def _needed_until(
    db: Connection, rows: list[Row], period: int, now: int, lock: bool, gone_before: int = 0
) -> dict[str, int]:
    """The events that must stay, each with when to look again."""
    event_of = {
        execution: id for id, _, expired_at, ids in rows if expired_at is None for execution in ids.split()
    }
    for id, requests in (await replays.of_events(db, [row[0] for row in rows if row[2] is None])).items():
        event_of.update((execution, id) for ids in requests.values() for execution in ids)
    found = await db.fetch(_READ_ENDINGS, ids=list(event_of))
    endings = await _endings(db, found, lock)
    # Asked only now, since an ending creates the execution that cleans up after it.
    # One that succeeded may have failed before.
    if endings:
        cleanups = await db.fetch(_CLEANUPS, ids=list(endings))
        event_of.update((row[0], row[3]) for row in cleanups)
        found += [row[:3] for row in cleanups]
        endings |= await _endings(db, cleanups, lock)
    needed: dict[str, int] = {}
    for id, _, _ in found:
        if id not in endings:
            until = now + min(period, _HOUR)
        elif endings[id][0] == ExecutionStatus.FAILED and endings[id][1] >= gone_before:
            until = endings[id][1] + min(period, _KEPT_AFTER_FAILURE)
        else:
            continue
        if until > max(now, needed.get(event_of[id], 0)):
            needed[event_of[id]] = until
    return needed


async def _endings(db: Connection, found: list[Row], lock: bool) -> dict[str, tuple[str, int]]:
    ended = [row for row in found if row[2] is not None]
    if lock and ended:
        # A retry takes the same lock, and then looks for the event. One that cannot be locked counts as live.
        ended = await db.fetch(_LOCK_ENDINGS, ids=[row[0] for row in ended])
    return {row[0]: (row[1], row[2]) for row in ended if row[2] is not None}
