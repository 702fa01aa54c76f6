"""Signals, and finding the executions that a correlated event concerns."""

from sqlalchemy import BigInteger, bindparam, delete, func, literal, select, union_all

from headrace_store import events
from headrace_store.bulk import Delete, Insert
from headrace_store.database import Query, least, one_of, probe
from headrace_store.tables import arrivals, executions, listeners, signals, stirs
from headrace_store.tables import events as events_table

_s, _e, _c = signals.c, executions.c, events_table.c

SEND = Insert(signals, ("owner", "execution_id", "id", "data"))
DROP = Delete(signals, ("execution_id", "id"))

_not_aside = ~one_of(_s.execution_id, "except_ids")
ADDRESSEES = Query(
    select(_s.execution_id)
    .where(_not_aside, _s.execution_id > bindparam("after"))
    .order_by(_s.execution_id)
    .limit(bindparam("limit"))
)
OF_EXECUTIONS = Query(
    select(signals)
    .where(one_of(_s.execution_id, "ids"))
    .order_by(_s.execution_id, _s.id)
    .limit(bindparam("limit"))
)
DROP_IF_COLLECTED = Query(
    delete(signals).where(one_of(_s.execution_id, "ids"), least(_e.id, _e.id == _s.execution_id).is_(None))
)

_at_once = literal(1, BigInteger)
_dues = union_all(
    select(least(stirs.c.due_at).label("at")),
    select(_at_once).where(least(_s.execution_id, _not_aside).is_not(None)),
    select(_at_once).where(least(arrivals.c.position).is_not(None)),
).subquery()
NEXT_DUE = Query(select(func.min(_dues.c.at)))

CLAIM_ARRIVALS = Query(
    select(arrivals).order_by(arrivals.c.position).limit(bindparam("limit")).with_for_update(skip_locked=True)
)
DROP_ARRIVALS = Delete(arrivals, ("position",))
LISTENERS = Query(select(listeners).where(one_of(listeners.c.topic, "topics")))
LIVE_WITH_KEYS = Query(
    select(_e.correlation, _e.id, _e.created_at, _e.event_id).where(
        one_of(_e.correlation, "keys"), _e.correlation.is_not(None), _e.ended_at.is_(None)
    )
)

OWN_EVENTS = Query(
    select(_e.id, _c.received_at, _c.id)
    .select_from(executions.join(events_table, probe(_c.id, _e.event_id)))
    .where(one_of(_e.id, "ids"))
)
FIRST_EVENT = Query(
    select(_c.correlation, *events.columns())
    .where(
        _c.correlation > bindparam("after"),
        _c.correlation < bindparam("before"),
        ~one_of(_c.correlation, "heard"),
        ~_c.is_test | bindparam("tests_too", type_=_c.is_test.type),
    )
    .order_by(_c.correlation)
    .limit(1)
)
