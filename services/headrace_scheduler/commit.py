"""One commit of the scheduler: executions are read, put through the state machine, and written together."""

from collections.abc import Container, Sequence

from headrace_lifecycle import Command
from headrace_lifecycle.effects import Born, Gathered
from headrace_lifecycle.scopes import inputs_of
from headrace_runtime.logs import log
from headrace_scheduler.births import Births
from headrace_scheduler.entries import Entry, Handout
from headrace_scheduler.gathering import gather
from headrace_scheduler.handouts import Supplies
from headrace_scheduler.orders import Order
from headrace_scheduler.records import Reader
from headrace_scheduler.streams import WorkerStream
from headrace_store import transitions
from headrace_store.database import Connection, Database, Row


class Commit:
    def __init__(self, reader: Reader, now: int, orders: Sequence[Order] = ()) -> None:
        self._reader, self.now, self.orders = reader, now, orders
        self.entries: dict[str, Entry] = {}
        self.faulty: set[str] = set()
        """Executions that could not be read or decided. They are left out, and the rest go on."""
        self.queues: list[tuple[str, int]] = []
        """The queues claimed from, with their floors."""
        self.in_hand: dict[str, bool] = {}
        """For some of them, whether this replica can do without the others' help."""
        self.changes = transitions.Changes()
        self.written: Container[str] = ()
        self.supplies = Supplies()
        self._needs_supplies = False
        self.births: Births | None = None

    async def admit(self, db: Connection, rows: list[Row]) -> None:
        """Make entries of rows that start with the store's STATE_COLUMNS."""
        for row in rows:
            if row[0] not in self.entries:
                try:
                    record = await self._reader.record(db, row)
                except ValueError:
                    self.fault(row[0])
                else:
                    self.entries[record.id] = Entry(record, record.state, fresh=True)

    async def admit_locked(self, db: Connection, rows: list[Row]) -> None:
        """For an operator's commands, on rows that this commit has locked."""
        await self.admit(db, rows)
        # Asked only now: retention takes the same locks before it collects an event.
        if ended := [id for id, entry in self.entries.items() if entry.state.reason is not None]:
            for (id,) in await db.fetch(transitions.WITHOUT_EVENT, ids=ended):
                self.entries[id].record.input_expired = True

    def apply(
        self, entry: Entry, command: Command, stream: WorkerStream | None = None, report: str | None = None
    ) -> None:
        """Apply a command that is never refused, as an operator's can be. `report` is the token that it reports on."""
        try:
            decision = entry.apply(command, self.now)
            if (task := decision.claimed) is None:
                return
            needs_inputs = task.at or not decision.follows
            inputs = inputs_of(decision.workflow, decision.state, task) if needs_inputs else None
        except Exception:
            self.fault(entry.record.id)
            return
        assert stream is not None and task.claim is not None
        self._needs_supplies |= inputs is not None
        stream.held[task.claim.token] = entry.record
        entry.handouts += (
            Handout(stream, task.claim.token, task, report if decision.follows else None, inputs),
        )

    def fault(self, execution_id: str) -> None:
        log.exception("an execution could not be decided, and is set aside", execution_id=execution_id)
        self.faulty.add(execution_id)

    async def write(self, db: Connection, last: bool = False) -> None:
        """`last` says that the transaction has nothing more to write."""
        changed = [entry for id, entry in self.entries.items() if id not in self.faulty and entry.changed]
        sequels: list[tuple[Entry, Gathered | Born]] = []
        for entry in changed:
            entry.add_rows(self.changes)
            if entry.effects:
                sequels += [
                    (entry, effect) for effect in entry.effects if isinstance(effect, Gathered | Born)
                ]
        if sequels and isinstance(db, Database):
            async with db.transaction() as tx:
                await self._write(tx, sequels)
        else:
            await self._write(db, sequels, last and not sequels)
        if self._needs_supplies:
            giving = [entry for entry in changed if entry.handouts and entry.record.id in self.written]
            await self.supplies.read(db, giving, self._reader.lists)

    async def _write(
        self, db: Connection, sequels: list[tuple[Entry, Gathered | Born]], last: bool = False
    ) -> None:
        """Sequels are effects that must read what the batch wrote."""
        self.written = await self.changes.write_if_unchanged(db, last)
        born = []
        for entry, effect in sequels:
            if entry.record.id not in self.written:
                continue
            if isinstance(effect, Gathered):
                await gather(db, entry.record.id, effect)
            else:
                born.append((entry.record, effect))
        if born:
            self.births = Births(self._reader.routes, self._reader.lists)
            await self.births.store(db, born)

    def holds(self, entry: Entry) -> bool:
        """Whether what was decided stands. A cached state proves nothing until a write checks it."""
        id = entry.record.id
        return id in self.written or (entry.fresh and not entry.changed and id not in self.faulty)
