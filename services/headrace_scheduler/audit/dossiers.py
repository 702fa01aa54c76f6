"""All that is stored about a page of executions, read in one snapshot."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import Struct

from headrace.errors import NotFound
from headrace_lifecycle.signals import ParentRetried, Signal
from headrace_lifecycle.state import State, Ticket
from headrace_lifecycle.tickets import full_name
from headrace_scheduler.audit.findings import Problem
from headrace_scheduler.records import Reader, Record, decode_signal
from headrace_scheduler.standing_rows import Standing, standing_of
from headrace_store import audit, gates, inputs
from headrace_store.database import Connection, Row
from headrace_store.transitions import STATE_WIDTH


class Numbers(NamedTuple):
    """Of an execution's rows in one table."""

    rows: int = 0
    lowest: int = 1
    highest: int = 0


class Dossier(Struct):
    record: Record
    columns: dict[str, Any]
    standing: Standing
    tickets: dict[str, Ticket]
    """By their ids in a line."""
    signals: list[Signal | None] = []
    """None for one that cannot be read."""
    tasks: Numbers = Numbers()
    history: Numbers = Numbers()
    undoables: Numbers = Numbers()
    endings: int = 0
    """How often its history says that it ended."""
    repeated: list[Row] = []

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def state(self) -> State:
        return self.record.state

    @property
    def attachments(self) -> set[int]:
        """Those that its open tasks need."""
        numbers = [self.state.restart_data]
        for task in self.state.tasks.values():
            numbers += (task.rerun_state, task.resumed, task.early_resume)
            numbers += (task.delegation.input, task.delegation.body) if task.delegation else ()
        return set(filter(None, numbers))


def signal_of(data: bytes) -> Signal | None:
    try:
        signal: Signal = decode_signal(data)
    except ValueError:
        return None
    return signal


async def dossiers_of(
    db: Connection, reader: Reader, rows: list[Row]
) -> tuple[dict[str, Dossier], list[Problem]]:
    """From their rows alone. The problems are of those that cannot be read."""
    found, problems = {}, []
    for row in rows:
        id, deployment = row[:2]
        try:
            record = await reader.record(db, row)
        except (ValueError, NotFound) as error:
            message = f"its state, or its version of the workflow {deployment}, cannot be read ({error})"
            problems.append(Problem("state", id, message))
            continue
        tickets = {
            gates.ticket_id(full_name(deployment, ticket.gate), ticket.rank, id, ticket.serial): ticket
            for held in record.state.tickets.values()
            for ticket in held
        }
        columns = dict(zip(audit.COLUMNS, row[STATE_WIDTH:], strict=True))
        found[id] = Dossier(record, columns, standing_of(id, deployment, record.state), tickets)
    return found, problems


async def named(db: Connection, reader: Reader, ids: Iterable[str]) -> dict[str, Dossier | None]:
    """Those that exist. One that cannot be read is None, and is reported with its own page."""
    rows = await db.fetch(audit.THESE, ids=wanted) if (wanted := list(set(ids))) else []
    found, _ = await dossiers_of(db, reader, rows)
    return {row[0]: found.get(row[0]) for row in rows}


class Page:
    """The dossiers of a page, and the rows that their states call for, as far as those exist."""

    def __init__(self, dossiers: dict[str, Dossier]) -> None:
        self.dossiers = dossiers

    async def read(self, db: Connection, reader: Reader) -> None:
        await self._read_own(db)
        every = self.dossiers.values()
        live = [one for one in every if one.state.reason is None]
        self.changes = await inputs.named(
            db, audit.CHANGES, ((one.id, one.state.history_count) for one in every)
        )
        self.closed = await inputs.named(
            db, audit.CLOSED_TASKS, ((one.id, number) for one in live for number in one.state.tasks)
        )
        self.attachments = await inputs.named(
            db, audit.ATTACHMENTS, ((one.id, number) for one in live for number in one.attachments)
        )
        self.jobs = set(await audit.JOBS.like(db, (row for one in live for row in one.standing.jobs)))
        self.listeners = set(
            await audit.LISTENERS.like(db, (row for one in live for row in one.standing.listeners))
        )
        timers = await audit.TIMERS.like(db, ((one.id, name) for one in live for name in one.standing.timers))
        self.timers = {(id, worker): due_at for id, worker, due_at in timers}
        tickets = [id for one in live for id in one.tickets]
        self.line = {id for (id,) in await db.fetch(audit.IN_LINE, ids=tickets)}
        events = [one.columns["event_id"] for one in live]
        self.events = {id for (id,) in await db.fetch(audit.WHOLE_EVENTS, ids=events)}
        await self._read_kin(db, reader, live)

    async def _read_own(self, db: Connection) -> None:
        dossiers, ids = self.dossiers, list(self.dossiers)
        for id, data in await db.fetch(audit.SIGNALS, ids=ids):
            dossiers[id].signals.append(signal_of(data))
        for id, *numbers in await db.fetch(audit.TASK_NUMBERS, ids=ids):
            dossiers[id].tasks = Numbers(*numbers)
        for id, *numbers in await db.fetch(audit.UNDO_NUMBERS, ids=ids):
            dossiers[id].undoables = Numbers(*numbers)
        for id, *numbers, endings in await db.fetch(audit.HISTORY_NUMBERS, ids=ids):
            dossiers[id].history, dossiers[id].endings = Numbers(*numbers), endings
        for row in await db.fetch(audit.REPEATED_RESULTS, ids=ids):
            dossiers[row[0]].repeated.append(row[1:])

    async def _read_kin(self, db: Connection, reader: Reader, live: list[Dossier]) -> None:
        self.parents = await named(db, reader, filter(None, (one.columns["parent_id"] for one in live)))
        children = [task.child.id for one in live for task in one.state.tasks.values() if task.child]
        # One that has ended may be about to be retried with its parent.
        self.live_children = {id for (id,) in await db.fetch(audit.LIVE, ids=children)} | {
            id
            for id, data in await db.fetch(audit.SIGNALS, ids=children)
            if isinstance(signal_of(data), ParentRetried)
        }
        elders = {one.columns[name] for one in self.dossiers.values() for name in ("root_id", "cleans_up")}
        self.elders = {id for (id,) in await db.fetch(audit.EXISTING, ids=list(elders - {None}))}
