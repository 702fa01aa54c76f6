"""Reading and making rows, without the services."""

from sqlalchemy import select

from headrace.names import new_id
from headrace.statuses import ExecutionStatus
from headrace_store import catalog, events, tables
from headrace_store.database import Query


async def rows_of(db, *columns):
    return sorted(await db.fetch(Query(select(*columns))))


async def everything(db):
    return {name: await rows_of(db, table) for name, table in tables.metadata.tables.items()}


def new_event(key):
    execution = events.NewExecution(new_id(), "flow", ExecutionStatus.WAITING, None, "flow/", None)
    return events.NewEvent(new_id(), "flow", key.encode(), None, {}, b"{}", [execution])


async def add_executions(db, count):
    """Returns their ids, oldest first."""
    [(revision,)] = await db.fetch(catalog.REVISION)
    new = [new_event(new_id()) for _ in range(count)]
    for now, event in enumerate(new):
        await events.insert_if_new(db, [event], revision, now)
    return [event.executions[0].id for event in new]
