"""Storing the executions that another creates: its children, and the one that cleans up after it."""

from sqlalchemy import func, select

from headrace_store.bulk import Insert
from headrace_store.database import Query, one_of
from headrace_store.tables import events, executions

_e = executions.c
_headers = select(events.c.headers).where(events.c.id == _e.event_id).scalar_subquery()
ORIGINS = Query(
    select(_e.id, _e.event_id, func.coalesce(_e.root_id, _e.id), _headers).where(one_of(_e.id, "ids"))
)
ADD = Insert(
    executions,
    (
        "id", "deployment", "event_id", "created_at", "first_status", "status", "version", "revision",
        "correlation", "parent_id", "cleans_up", "root_id", "state",
    ),
)  # fmt: skip
