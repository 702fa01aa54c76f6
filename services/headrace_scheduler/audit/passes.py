"""The passes of an audit: from executions to the rows that they need, and from rows back to executions."""

from collections.abc import Callable

from headrace.durations import microseconds
from headrace_lifecycle.tree import Bounds
from headrace_runtime.settings import Settings
from headrace_scheduler.audit import dossiers, rules, slots
from headrace_scheduler.audit.findings import Findings, Problem
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.records import Reader
from headrace_scheduler.standing_rows import Standing
from headrace_store import audit as stored
from headrace_store import gates
from headrace_store.database import Database, Row

PAGE = 500
_AFTER_ALL = "\U0010ffff"
_POINTERS: list[tuple[str, stored.Pointers, Callable[[Row, Standing], bool]]] = [
    ("jobs", stored.JOBS, lambda row, standing: row in standing.jobs),
    ("timers", stored.TIMERS, lambda row, standing: row[1] in standing.timers),
    ("listeners", stored.LISTENERS, lambda row, standing: row in standing.listeners),
]


async def audit(db: Database, settings: Settings, page: int = PAGE) -> Findings:
    """Each pass stops at what was the last row when it began, so that traffic cannot keep it going."""
    catalog = Catalog(db, Bounds())
    await catalog.refresh()
    passes = _Passes(db, Reader(catalog, microseconds(settings.test_run_ttl)), page)
    await passes.executions()
    for rule, table, belongs in _POINTERS:
        await passes.pointers(rule, table, belongs)
    await passes.lines()
    await slots.count_slots(db, passes.limited, passes.findings)
    return passes.findings


class _Passes:
    def __init__(self, db: Database, reader: Reader, page: int) -> None:
        self._db, self._reader, self._page = db, reader, page
        self.findings = Findings()
        self.limited: set[str] = set()
        """The deployments that were seen to have tickets."""

    async def executions(self) -> None:
        [(newest,)], after = await self._db.fetch(stored.NEWEST), ""
        while after != _AFTER_ALL:
            async with self._db.snapshot() as db:
                rows = await db.fetch(stored.PAGE, after=after, last=newest or "", limit=self._page)
                last = rows[-1][0] if len(rows) == self._page else _AFTER_ALL
                readable, problems = await dossiers.dossiers_of(db, self._reader, rows)
                await (page := dossiers.Page(readable)).read(db, self._reader)
                for table, query in stored.ORPHANS.items():
                    for (id,) in await db.fetch(query, after=after, last=last, limit=self._page):
                        problems.append(_orphan(id, table))
            self.findings.add([*problems, *rules.problems_of(page)])
            self.findings.executions += len(rows)
            self.limited.update(id.partition("/")[0] for one in readable.values() for id in one.tickets)
            after = last

    async def pointers(
        self, rule: str, table: stored.Pointers, belongs: Callable[[Row, Standing], bool]
    ) -> None:
        last, rows = await self._db.fetch(table.last), list[Row]()
        while last and not (rows and table.key_of(rows[-1]) >= table.key_of(last[0])):
            async with self._db.snapshot() as db:
                if not (rows := await table.page(db, rows[-1] if rows else None, self._page)):
                    return
                owners = await dossiers.named(db, self._reader, (row[0] for row in rows))
            for row in rows:
                if row[0] not in owners:
                    self.findings.add([_orphan(row[0], rule)])
                elif (owner := owners[row[0]]) and not belongs(row, owner.standing):
                    message = (
                        f"it is {owner.state.status}, and has a row in {rule} that it should not: {row[1:]}"
                    )
                    self.findings.add([Problem(rule, row[0], message)])

    async def lines(self) -> None:
        [(last,)], after = await self._db.fetch(stored.LAST_IN_LINE), ""
        while last and after < last:
            async with self._db.snapshot() as db:
                rows = await db.fetch(stored.LINE, after=after, before=_AFTER_ALL, limit=self._page)
                if not rows:
                    return
                holders = {id: gates.holder_of(id)[0] for (id,) in rows}
                owners = await dossiers.named(db, self._reader, holders.values())
                strays = [
                    id
                    for id, holder in holders.items()
                    if holder not in owners or ((owner := owners[holder]) and id not in owner.tickets)
                ]
                leaving = {id for (id,) in await db.fetch(stored.LEAVING, ids=strays)} if strays else ()
            self.findings.add(
                Problem("tickets", holders[id], f"it is in the line at {id.partition(' ')[0]} with no ticket")
                for id in strays
                if id not in leaving
            )
            after = rows[-1][0]


def _orphan(id: str, table: str) -> Problem:
    return Problem("orphans", id, f"it does not exist, and has rows in {table}")
