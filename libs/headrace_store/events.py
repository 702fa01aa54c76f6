"""Storing deliveries as events with their executions, and reading events back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from google.protobuf.timestamp_pb2 import Timestamp
from sqlalchemy import ColumnElement, bindparam, case, func, select

from headrace.names import new_id
from headrace.statuses import ExecutionStatus
from headrace.v1.events_pb2 import Event
from headrace_store.bulk import Batch, Insert, InsertNew
from headrace_store.database import Connection, Query, Row
from headrace_store.tables import events, executions, jobs, replays, timers


class NewExecution(msgspec.Struct, gc=False):
    id: str
    deployment: str
    status: ExecutionStatus
    start_at: int | None
    queue: str | None
    """Where its start job goes, if it has one."""
    timer_at: int | None


class NewEvent(msgspec.Struct, gc=False):
    id: str
    source: str
    key: bytes
    headers: Mapping[str, str]
    body: bytes
    executions: Sequence[NewExecution] = ()


_EVENTS = InsertNew(
    events,
    ("id", "source", "key", "received_at", "execution_ids", "headers", "body"),
    unique=("key", "source"),
)
_REPLAYS = InsertNew(replays, ("id", "event_id", "request", "execution_ids"), unique=("event_id", "request"))
_EXECUTIONS = Insert(
    executions,
    (
        "owner",
        "id",
        "event_id",
        "deployment",
        "created_at",
        "first_status",
        "status",
        "start_at",
        "first_timer_at",
        "revision",
    ),
)
_JOBS = Insert(jobs, ("owner", "queue", "queued_at", "execution_id", "task"))
_TIMERS = Insert(timers, ("owner", "worker", "execution_id", "due_at"))


def _starts(
    groups: Iterable[tuple[str, str, Sequence[NewExecution]]], now: int
) -> list[tuple[Insert, list[Row]]]:
    """The rows of new executions, from the owner, the event's id and the executions of each group."""
    rows: list[Row] = []
    job_rows: list[Row] = []
    timer_rows: list[Row] = []
    for owner, event_id, group in groups:
        for new in group:
            rows.append(
                (
                    owner,
                    new.id,
                    event_id,
                    new.deployment,
                    now,
                    new.status,
                    new.status,
                    new.start_at,
                    new.timer_at,
                    0,
                )
            )
            if new.queue is not None:
                job_rows.append((owner, new.queue, now, new.id, 0))
            if new.timer_at is not None:
                timer_rows.append((owner, "", new.id, new.timer_at))
    return [(_EXECUTIONS, rows), (_JOBS, job_rows), (_TIMERS, timer_rows)]


def _ids(group: Sequence[NewExecution]) -> str:
    return " ".join([new.id for new in group])


async def insert_if_new(db: Connection, new: list[NewEvent], catalog_revision: int, now: int) -> set[str]:
    """Store events with their executions. Returns the ids of those stored.

    An event is left out if its key is known. All are, if the catalog has moved past the revision
    by which their executions were chosen.
    """
    # In key order, two intakes that insert the same keys wait in line instead of deadlocking.
    rows = [
        (
            event.id,
            event.source,
            event.key,
            now,
            _ids(event.executions),
            msgspec.json.encode(event.headers),
            event.body,
        )
        for event in sorted(new, key=lambda event: (event.key, event.source))
    ]
    starts = _starts(((event.id, event.id, event.executions) for event in new), now)
    return await db.write(Batch(_EVENTS, rows, starts, catalog_revision))


async def replay_if_new(
    db: Connection,
    event_id: str,
    request: str,
    group: Sequence[NewExecution],
    catalog_revision: int,
    now: int,
) -> bool:
    """Store more executions for an event, on the same terms."""
    id = new_id()
    rows = [(id, event_id, request, _ids(group))]
    return bool(
        await db.write(Batch(_REPLAYS, rows, _starts([(id, event_id, group)], now), catalog_revision))
    )


SOURCE = Query(select(events.c.source).where(events.c.id == bindparam("id")))
_REPLAYS_OF = Query(
    select(replays.c.request, replays.c.execution_ids)
    .where(replays.c.event_id == bindparam("id"))
    .order_by(replays.c.id)
)


async def replays_of(db: Connection, event_id: str) -> dict[str, list[str]]:
    """The executions of each replay, by its request."""
    return {request: ids.split() for request, ids in await db.fetch(_REPLAYS_OF, id=event_id)}


_RECEIPT_LOOKUPS = 32
# Keys are bytes, which `one_of` cannot carry, so they are looked up a fixed number at a time.
_RECEIPTS = Query(
    select(events.c.source, events.c.key, events.c.id, events.c.execution_ids).where(
        events.c.key.in_(
            [bindparam(f"key{place}", type_=events.c.key.type) for place in range(_RECEIPT_LOOKUPS)]
        )
    )
)


async def receipts(db: Connection, keys: list[bytes]) -> dict[tuple[str, bytes], tuple[str, list[str]]]:
    """The event id and execution ids of each stored (source, key) that has one of these keys."""
    found = {}
    for start in range(0, len(keys), _RECEIPT_LOOKUPS):
        some = {f"key{place}": key for place, key in enumerate(keys[start : start + _RECEIPT_LOOKUPS])}
        for source, key, id, execution_ids in await db.fetch(_RECEIPTS, **some):
            found[source, key] = id, execution_ids.split()
    return found


def columns(inline: int | None = None) -> list[ColumnElement[Any]]:
    """What `message_of` reads. A body of more than `inline` bytes is left out."""
    c, size = events.c, func.length(events.c.body)
    body = c.body if inline is None else case((size <= inline, c.body))
    return [c.id, c.source, c.key, c.received_at, c.execution_ids, c.headers, size, body]


def message_of(row: Sequence[Any]) -> Event:
    id, source, key, received_at, execution_ids, headers, size, body = row
    return Event(
        id=id,
        source=source,
        key=key.decode(),
        headers=msgspec.json.decode(headers) or None,
        body=body,
        body_size=size,
        received_at=timestamp(received_at),
        execution_ids=execution_ids.split(),
    )


def timestamp(time: int | None) -> Timestamp | None:
    return None if time is None else Timestamp(seconds=time // 1_000_000, nanos=time % 1_000_000 * 1000)


_EVENT = Query(select(*columns()).where(events.c.id == bindparam("id")))


async def get(db: Connection, id: str) -> Event | None:
    rows = await db.fetch(_EVENT, id=id)
    if not rows:
        return None
    event = message_of(rows[0])
    for ids in (await replays_of(db, id)).values():
        event.execution_ids.extend(ids)
    return event
