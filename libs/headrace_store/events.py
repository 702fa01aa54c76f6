"""Storing deliveries as events with their executions, and reading events back."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from google.protobuf.timestamp_pb2 import Timestamp
from sqlalchemy import ColumnElement, bindparam, case, func, select

from headrace.statuses import ExecutionStatus
from headrace.v1.events_pb2 import Event
from headrace_store.bulk import Batch, Insert, InsertNew
from headrace_store.database import Connection, Query
from headrace_store.queues import queue_of
from headrace_store.tables import catalog, events, executions, jobs


class NewEvent(msgspec.Struct, gc=False):
    id: str
    source: str
    key: bytes
    headers: Mapping[str, str]
    body: bytes
    executions: Sequence[tuple[str, str]] = ()
    """The id and deployment of each."""


_EVENTS = InsertNew(
    events,
    ("id", "source", "key", "received_at", "execution_ids", "headers", "body"),
    unique=("key", "source"),
    current=select(catalog.c.revision),
)
_EXECUTIONS = Insert(
    executions, ("event_id", "id", "deployment", "created_at", "first_status", "status", "revision")
)
_JOBS = Insert(jobs, ("event_id", "queue", "queued_at", "execution_id", "task"))


async def insert_if_new(db: Connection, new: list[NewEvent], catalog_revision: int, now: int) -> set[str]:
    """Store events with their executions and start jobs. Returns the ids of those stored.

    An event is left out if its key is known. All are, if the catalog has moved past the revision
    by which their executions were chosen.
    """
    event_rows, execution_rows, job_rows = [], [], []
    status = ExecutionStatus.WAITING
    # In key order, two intakes that insert the same keys wait in line instead of deadlocking.
    for event in sorted(new, key=lambda event: (event.key, event.source)):
        ids = " ".join([id for id, _ in event.executions])
        headers = msgspec.json.encode(event.headers)
        event_rows.append((event.id, event.source, event.key, now, ids, headers, event.body))
        for id, deployment in event.executions:
            execution_rows.append((event.id, id, deployment, now, status, status, 0))
            job_rows.append((event.id, queue_of(deployment), now, id, 0))
    return await db.write(
        Batch(_EVENTS, event_rows, [(_EXECUTIONS, execution_rows), (_JOBS, job_rows)], catalog_revision)
    )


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
    return message_of(rows[0]) if rows else None
