"""Finding stored events. One that has expired, and is kept only for its key, is never found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Integer, cast, func, select

from headrace import wire
from headrace.errors import InvalidArgument
from headrace.keys import digest, key_of
from headrace.names import check_name, is_id
from headrace.v1 import events_pb2
from headrace.v1.events_pb2 import Event
from headrace.values import recordable
from headrace_store import events, replays
from headrace_store.database import Connection, Query, Row, one_of
from headrace_store.tables import events as table

_INLINE_BODY = 64 * 1024
_c = table.c


@dataclass(slots=True)
class EventFilter:
    """None matches everything."""

    ids: Sequence[str] | None = None
    source: str | None = None
    type: str | None = None
    key: bytes | None = None
    since: int | None = None
    until: int | None = None
    unmatched: bool | None = None
    topic: str | None = None
    """A digest of source and correlation key."""

    @classmethod
    def of(cls, given: events_pb2.EventFilter) -> "EventFilter":
        if given.correlation_key and not given.source:
            raise InvalidArgument("a correlation key belongs to a source; name the source too")
        return cls(
            [id for id in given.ids if is_id(id)] if given.ids else None,
            check_name(given.source, "source") if given.source else None,
            recordable(given.type, 200) or None,
            given.key.encode() or None,
            wire.microseconds_of(given.since, "since") if given.HasField("since") else None,
            wire.microseconds_of(given.until, "until") if given.HasField("until") else None,
            given.unmatched if given.HasField("unmatched") else None,
            digest(given.source, key_of(given.correlation_key)) if given.correlation_key else None,
        )

    def conditions(self) -> list[ColumnElement[bool]]:
        equal: list[tuple[ColumnElement[Any], object]] = [
            (_c.source, self.source),
            (_c.type, self.type),
            (_c.key, self.key),
        ]
        conditions = [
            _c.expired_at.is_(None),
            *(column == value for column, value in equal if value is not None),
        ]
        if self.ids is not None:
            conditions.append(one_of(_c.id, "ids", self.ids))
        if self.since is not None:
            conditions.append(_c.received_at >= self.since)
        if self.until is not None:
            conditions.append(_c.received_at < self.until)
        if self.unmatched is not None:
            conditions.append(_c.note.is_not(None) if self.unmatched else _c.note.is_(None))
        if self.topic is not None:
            # A position in hexadecimal follows the topic.
            conditions += [_c.correlation >= self.topic, _c.correlation < self.topic + "g"]
        return conditions


async def get(db: Connection, id: str, body_limit: int | None = None) -> Event | None:
    *columns, body = events.columns()
    if body_limit is not None:
        body = func.substr(body, 1, cast(min(body_limit, 1 << 30), Integer))
    rows = await db.fetch(Query(select(*columns, body).where(*EventFilter([id]).conditions())))
    return (await _messages(db, rows))[0] if rows else None


async def page(
    db: Connection, filter: EventFilter, before_id: str | None, size: int, bodies: bool
) -> list[Event]:
    """Newest first. With `bodies`, small ones are filled in until the page is large."""
    older = [] if before_id is None else [_c.id < before_id]
    matches = select(*events.columns(_INLINE_BODY if bodies else -1)).where(*filter.conditions(), *older)
    found = await _messages(db, await db.fetch(Query(matches.order_by(_c.id.desc()).limit(size))))
    room = 2 * wire.MESSAGE_BYTES
    for event in found:
        room -= event.body_size if event.HasField("body") else 0
        if room < 0:
            event.ClearField("body")
    return found


async def count(db: Connection, filter: EventFilter) -> int:
    [(total,)] = await db.fetch(Query(select(func.count()).select_from(table).where(*filter.conditions())))
    return int(total)


async def lock_next(tx: Connection, filter: EventFilter, after_id: str, size: int) -> list[Row]:
    """The oldest matches past an id, as (id, source, type, key, is_test). It waits for their locks, in id order."""
    # Given ids, a range of them would only draw the planner to a worse index.
    later = _c.id > after_id if filter.ids is None else (_c.id > after_id).is_(True)
    matches = select(_c.id, _c.source, _c.type, _c.key, _c.is_test).where(*filter.conditions(), later)
    return await tx.fetch(Query(matches.order_by(_c.id).limit(size).with_for_update()))


async def _messages(db: Connection, rows: list[Row]) -> list[Event]:
    found = [events.message_of(row) for row in rows]
    replayed = await replays.of_events(db, [event.id for event in found])
    for event in found:
        for ids in replayed.get(event.id, {}).values():
            event.execution_ids.extend(ids)
    return found
