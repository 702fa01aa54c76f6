"""The lines and the taken slots of concurrency and rate limits.

An execution's commit only inserts: a ticket into the line, or a stir. All else is done under the lock
of the deployment's row, so that two replicas never count the same slots. For the gates that
deployments share, it is the catalog's row.
"""

from typing import NamedTuple

from sqlalchemy import bindparam, delete, select

from headrace.names import new_id
from headrace_store.bulk import Delete, Insert, Upsert
from headrace_store.database import Commas, Connection, Query, Row, each, one_of
from headrace_store.tables import catalog, deployments, gates, line, stirs

SHARED = "@"
"""In place of the deployment, in the name of a gate."""

JOIN_LINE = Insert(line, ("owner", "id"))
STIR = Insert(stirs, ("owner", *stirs.c.keys()))
LEAVE_LINE = Delete(line, ("id",))
SAVE, DROP = Upsert(gates, tuple(gates.c.keys())), Delete(gates, ("name",))
DROP_STIRS = Delete(stirs, ("due_at", "id"))


class Stir(NamedTuple):
    """In the order of the table's columns."""

    due_at: int
    id: str
    deployment: str
    gate: str
    size: int | None
    leaving: str | None


_DUE = (
    select(stirs).where(stirs.c.due_at <= bindparam("now")).order_by(stirs.c.due_at).limit(bindparam("limit"))
)
_STIRRED = Query(_DUE.with_only_columns(stirs.c.deployment))
_LOCK = Query(
    select(deployments.c.name).where(one_of(deployments.c.name, "names")).with_for_update(skip_locked=True)
)
_LOCK_SHARED = Query(select(catalog.c.id).with_for_update(skip_locked=True))
_DUE_OF = Query(_DUE.where(one_of(stirs.c.deployment, "names")))
TAKE_OUT = Query(delete(line).where(one_of(line.c.id, "ids")).returning(line.c.id))
NAMED = Query(select(gates).where(one_of(gates.c.name, "names")))
_IN_USE = Query(
    select(gates.c.name).where(gates.c.name > bindparam("after"), gates.c.name < bindparam("before"))
)

_given = each("names")
_head = (
    select(line.c.id)
    .where(line.c.id > _given.c.value + " ", line.c.id < _given.c.value + "!")
    .order_by(line.c.id)
    .limit(bindparam("limit"))
    .correlate(_given)
    .subquery()
)
_HEADS = Query(select(_given.c.value, select(Commas(_head.c.id)).scalar_subquery()))


def ticket_id(gate: str, rank: int, execution_id: str, serial: int) -> str:
    return f"{gate} {rank:016x} {execution_id} {serial:08x}"


def holder_of(ticket: str) -> tuple[str, int]:
    """Its execution and serial."""
    _, _, execution_id, serial = ticket.split(" ")
    return execution_id, int(serial, 16)


def stir(gate: str, due_at: int, size: int | None = None, leaving: str | None = None, owner: str = "") -> Row:
    return (owner, due_at, new_id(), gate.partition("/")[0], gate, size, leaving)


async def claim_stirs(tx: Connection, now: int, limit: int) -> list[Stir]:
    """Lock the deployments that have stirs due, if they are free, and return those stirs."""
    if not (stirred := {name for (name,) in await tx.fetch(_STIRRED, now=now, limit=limit)}):
        return []
    locked = [name for (name,) in await tx.fetch(_LOCK, names=list(stirred))]
    if SHARED in stirred and await tx.fetch(_LOCK_SHARED):
        locked.append(SHARED)
    return (
        [Stir(*row) for row in await tx.fetch(_DUE_OF, now=now, limit=limit, names=locked)] if locked else []
    )


async def heads(tx: Connection, names: list[str], limit: int) -> dict[str, list[str]]:
    """The first tickets in the line of each gate."""
    rows = await tx.fetch(_HEADS, names=names, limit=limit) if names else []
    return {gate: sorted(tickets.split(",")) for gate, tickets in rows if tickets}


async def stir_all(db: Connection, deployment: str, now: int) -> None:
    """For when a deployment's limits may have changed."""
    names = await db.fetch(_IN_USE, after=f"{deployment}/", before=f"{deployment}0")
    await db.write_all((STIR, [stir(name, now) for (name,) in names]))
