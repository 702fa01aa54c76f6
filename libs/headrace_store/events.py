"""Storing deliveries as events with their executions, and reading events back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from google.protobuf.timestamp_pb2 import Timestamp
from sqlalchemy import ColumnElement, bindparam, case, func, select

from headrace.keys import digest
from headrace.priorities import rank_of
from headrace.statuses import ExecutionStatus
from headrace.v1.events_pb2 import Event
from headrace_store.bulk import Batch, Insert, InsertNew
from headrace_store.database import Connection, Query, Row
from headrace_store.tables import arrivals, events, executions, jobs, timers


class NewExecution(msgspec.Struct, gc=False):
    id: str
    deployment: str
    status: ExecutionStatus
    start_at: int | None
    queue: str | None
    """Where its start job goes, if it has one."""
    timer_at: int | None
    priority: int = 0
    correlation: str | None = None
    rank: int = 0
    """That of its start job, once its rows are made."""


class NewEvent(msgspec.Struct, gc=False):
    id: str
    source: str
    key: bytes
    type: str | None
    headers: Mapping[str, str]
    body: bytes
    executions: Sequence[NewExecution] = ()
    note: str | None = None
    is_test: bool = False
    correlation_key: str = ""


_COLUMNS = (
    "id", "source", "key", "received_at", "due_from", "type", "is_test", "note", "correlation", "execution_ids",
    "headers", "body",
)  # fmt: skip
_EVENTS, ADD = InsertNew(events, _COLUMNS, unique=("key", "source")), Insert(events, _COLUMNS)
_ARRIVALS = Insert(arrivals, ("owner", *arrivals.c.keys()))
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
        "priority",
        "correlation",
        "revision",
    ),
)
_JOBS = Insert(jobs, ("owner", "queue", "rank", "execution_id", "task"))
_TIMERS = Insert(timers, ("owner", "worker", "execution_id", "due_at"))


def starts(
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
                    new.priority or None,
                    new.correlation,
                    0,
                )
            )
            if new.queue is not None:
                new.rank = rank_of(new.priority, now)
                job_rows.append((owner, new.queue, new.rank, new.id, 0))
            if new.timer_at is not None:
                timer_rows.append((owner, "", new.id, new.timer_at))
    return [(_EXECUTIONS, rows), (_JOBS, job_rows), (_TIMERS, timer_rows)]


def ids_of(group: Sequence[NewExecution]) -> str:
    return " ".join([new.id for new in group])


async def insert_if_new(db: Connection, new: list[NewEvent], catalog_revision: int, now: int) -> set[str]:
    """Store events with their executions. Returns the ids of those stored.

    An event is left out if its key is known. All are, if the catalog has moved past the revision
    by which their executions were chosen.
    """
    # In key order, two intakes that insert the same keys wait in line instead of deadlocking.
    rows = [row_of(event, now) for event in sorted(new, key=lambda event: (event.key, event.source))]
    arrived = [
        (event.id, position_of(now, event.id), event.source, event.correlation_key, event.is_test)
        for event in new
        if event.correlation_key
    ]
    owned = starts(((event.id, event.id, event.executions) for event in new), now)
    return await db.write(Batch(_EVENTS, rows, [*owned, (_ARRIVALS, arrived)], catalog_revision))


def row_of(event: NewEvent, now: int) -> Row:
    key = event.correlation_key
    return (
        event.id, event.source, event.key, now, now, event.type, event.is_test, event.note,
        digest(event.source, key) + position_of(now, event.id) if key else None,
        ids_of(event.executions), msgspec.json.encode(event.headers), event.body,
    )  # fmt: skip


def position_of(received_at: int, event_id: str) -> str:
    """Sorts events by the database's time, and those of one commit by their arrival."""
    return f"{received_at:014x}{event_id}"


def id_at(position: str) -> str:
    return position[14:]


headers_of = msgspec.json.Decoder(dict[str, str]).decode


_RECEIPT_LOOKUPS = 32
# Keys are bytes, which `one_of` cannot carry, so they are looked up a fixed number at a time.
_RECEIPTS = Query(
    select(events.c.source, events.c.key, events.c.id, events.c.execution_ids, events.c.note).where(
        events.c.key.in_(
            [bindparam(f"key{place}", type_=events.c.key.type) for place in range(_RECEIPT_LOOKUPS)]
        )
    )
)


async def receipts(
    db: Connection, keys: list[bytes]
) -> dict[tuple[str, bytes], tuple[str, list[str], str | None]]:
    """The event id, execution ids and note of each stored (source, key) that has one of these keys."""
    found = {}
    for start in range(0, len(keys), _RECEIPT_LOOKUPS):
        some = {f"key{place}": key for place, key in enumerate(keys[start : start + _RECEIPT_LOOKUPS])}
        for source, key, id, execution_ids, note in await db.fetch(_RECEIPTS, **some):
            found[source, key] = id, execution_ids.split(), note
    return found


def columns(inline: int | None = None) -> list[ColumnElement[Any]]:
    """What `message_of` reads. A body of more than `inline` bytes is left out."""
    c, size = events.c, func.length(events.c.body)
    body = c.body if inline is None else case((size <= inline, c.body))
    return [c.id, c.source, c.key, c.received_at, c.execution_ids, c.type, c.note, c.headers, size, body]


def message_of(row: Sequence[Any]) -> Event:
    fill(message := Event(), row)
    return message


def fill(message: Event, row: Sequence[Any]) -> None:
    """Copying an event into the message that holds it would cost as much as making it."""
    message.id, message.source, key, at, execution_ids, type, note, headers, message.body_size, body = row
    message.key = key.decode()
    time = message.received_at
    time.seconds, time.nanos = at // 1_000_000, at % 1_000_000 * 1000
    message.execution_ids.extend(execution_ids.split())
    if headers := headers_of(headers):
        message.headers.update(headers)
    if type is not None:
        message.type = type
    if note is not None:
        message.note = note
    if body is not None:
        message.body = body


def timestamp(time: int | None) -> Timestamp | None:
    return None if time is None else Timestamp(seconds=time // 1_000_000, nanos=time % 1_000_000 * 1000)
