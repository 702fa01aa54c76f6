"""Stored operations. They are read as whole rows, in the order of the table's columns."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, null, select, update

from headrace.statuses import OperationStatus
from headrace_store.database import Query, insert_into, least
from headrace_store.tables import operations

_o = operations.c


class Stored(NamedTuple):
    id: str
    request: str
    releasing: str | None
    status: str
    total: int
    applied: int
    refused: int
    message: bytes
    created_at: int
    ended_at: int | None
    due_at: int | None
    last_id: str
    definition: bytes


def _stop(which: ColumnElement[bool]) -> Query:
    return Query(
        update(operations)
        .where(which, _o.due_at.is_not(None))
        .values(
            status=OperationStatus.STOPPED.value,
            message=bindparam("why"),
            ended_at=bindparam("now"),
            due_at=null(),
        )
    )


ADD = insert_into(operations)
BY_ID = Query(select(operations).where(_o.id == bindparam("id")))
BY_REQUEST = Query(select(operations).where(_o.request == bindparam("request")))
PAGE = Query(
    select(operations).where(_o.id < bindparam("before")).order_by(_o.id.desc()).limit(bindparam("limit"))
)
NEXT_DUE = Query(select(least(_o.due_at, _o.due_at.is_not(None))))
CLAIM_DUE = Query(
    select(operations)
    .where(_o.due_at <= bindparam("now"))
    .order_by(_o.due_at)
    .limit(1)
    .with_for_update(skip_locked=True)
)
PROGRESS = ("status", "applied", "refused", "message", "ended_at", "due_at", "last_id")
RECORD_PROGRESS = Query(
    update(operations)
    .where(_o.id == bindparam("operation"))
    .values({name: bindparam(name) for name in PROGRESS})
)
STOP = _stop(_o.id == bindparam("operation"))
STOP_RELEASES = _stop(_o.releasing == bindparam("deployment"))
