"""Counting the slots of limits. No index leads from a gate to its holders, so this takes a deployment at once."""

from collections import Counter
from contextlib import suppress
from itertools import product

from headrace_lifecycle.tickets import full_name
from headrace_scheduler.audit.findings import Findings, Problem
from headrace_scheduler.records import decode_state
from headrace_store import audit
from headrace_store.database import Connection, Database
from headrace_store.gates import SHARED

MOST_IN_ONE_SNAPSHOT = 200_000
_PAGE = 1000


class _TooMany(Exception):
    pass


async def count_slots(db: Database, deployments: set[str], findings: Findings) -> None:
    """For these deployments, and any other that has a gate. SHARED counts as one."""
    after = ""
    while gate := (await db.fetch(audit.NEXT_GATE, after=after))[0][0]:
        deployments.add(name := gate.partition("/")[0])
        after = max(gate, f"{name}0")
    for name in sorted(deployments):
        try:
            async with db.snapshot() as reader:
                findings.add(await _problems_of(reader, name))
        except _TooMany:
            whose = "that deployments share" if name == SHARED else f"of {name}"
            findings.unchecked.append(
                f"the slots of the limits {whose}, for over {MOST_IN_ONE_SNAPSHOT:,} live executions or tickets"
            )


async def _problems_of(db: Connection, deployment: str) -> list[Problem]:
    """A ticket is with its execution or is being given up; and it is in the line or has a slot."""
    bounds, limit = {"after": f"{deployment}/", "before": f"{deployment}0"}, MOST_IN_ONE_SNAPSHOT + 1
    gates = {name: (taken, size) for name, taken, size in await db.fetch(audit.GATES, limit=limit, **bounds)}
    leaving = dict[str, int](await db.fetch(audit.STIRS, deployment=deployment, limit=limit))
    waiting = Counter(id.partition(" ")[0] for (id,) in await db.fetch(audit.LINE, limit=limit, **bounds))
    if limit in (len(gates), len(leaving), waiting.total()):
        raise _TooMany
    tickets, problems = await _tickets_of(db, deployment), []
    for gate in sorted({*gates, *leaving, *waiting, *tickets}):
        taken, size = gates.get(gate, (0, 1))
        if taken != (held := tickets[gate] + leaving.get(gate, 0) - waiting[gate]):
            problems.append(Problem("gates", None, f"{gate} counts {taken:,} as taken, and {held:,} are"))
        elif waiting[gate] and taken < size and gate not in leaving:
            problems.append(Problem("gates", None, f"{gate} has room and a line, and nothing will move it"))
    return problems


async def _tickets_of(db: Connection, owner: str) -> Counter[str]:
    tickets, seen = Counter[str](), 0
    deployments = [name for (name,) in await db.fetch(audit.DEPLOYMENTS)] if owner == SHARED else [owner]
    for deployment, status in product(deployments, audit.MAY_HOLD_TICKETS):
        after = ""
        while rows := await db.fetch(
            audit.STATES, deployment=deployment, status=status, after=after, limit=_PAGE
        ):
            after, seen = rows[-1][0], seen + len(rows)
            if seen > MOST_IN_ONE_SNAPSHOT:
                raise _TooMany
            for _, stored in rows:
                # One that cannot be read is reported with its page.
                with suppress(ValueError):
                    for held in decode_state(stored).tickets.values() if stored else ():
                        names = (full_name(deployment, ticket.gate) for ticket in held)
                        tickets.update(name for name in names if name.startswith(f"{owner}/"))
    return tickets
