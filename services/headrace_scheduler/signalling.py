"""The loop that moves the lines at limits, matches events with executions, and applies signals."""

import msgspec

from headrace import values
from headrace.errors import LimitExceeded
from headrace_lifecycle import Command, signals
from headrace_lifecycle.children import CancelByParent, HearChild, RejoinParent
from headrace_lifecycle.correlations import Hear, Obey, topic_of
from headrace_lifecycle.state import Failure, Undoable
from headrace_lifecycle.tickets import Admit
from headrace_lifecycle.ticks import Undo
from headrace_scheduler import admitting, correlating
from headrace_scheduler.aftermath import Aftermath
from headrace_scheduler.agenda import Agenda
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.commit import Commit
from headrace_scheduler.entries import Entry
from headrace_scheduler.records import Reader, decode_signal
from headrace_scheduler.rounds import Rounds
from headrace_store import events, gates, inputs, signalling, transitions
from headrace_store.database import Connection, Database, Row

_PER_COMMIT = 500
_BYTES_PER_COMMIT = 16 << 20
_decode_undoable = msgspec.msgpack.Decoder(Undoable).decode


class Signalling(Rounds):
    def __init__(
        self,
        db: Database,
        catalog: Catalog,
        reader: Reader,
        agenda: Agenda,
        aftermath: Aftermath,
        output_limit: int,
    ) -> None:
        super().__init__(db, signalling.NEXT_DUE)
        self._catalog, self._reader, self._agenda, self._aftermath = catalog, reader, agenda, aftermath
        self._output_limit = output_limit
        self._hurry = False
        self._after = ""
        """Executions take turns by id, so that one with many signals holds up no other."""
        self._deployed: set[tuple[str, str]] = set()
        agenda.signal_by = self.look_by

    async def poll(self) -> None:
        catalog = self._catalog
        deployed = {(name, version) for name, version in catalog.current.items() if catalog.workers[name]}
        # A deploy or a rollback may have raised a limit.
        for name, _ in deployed - self._deployed:
            await gates.stir_all(self._db, name, self._db.now())
        self._deployed = deployed
        await self._look_ahead(self._db)

    async def _look_ahead(self, db: Connection) -> int | None:
        [(due_at,)] = await db.fetch(signalling.NEXT_DUE, except_ids=self._agenda.aside.faulty)
        self.look_by(due_at)
        return int(due_at) if due_at else None

    async def _round(self, now: int) -> bool:
        commit = Commit(self._reader, now)
        return not await self._aftermath.of(commit, self._store(commit)) and self._hurry

    async def _store(self, commit: Commit) -> None:
        async with self._db.transaction("read") as tx:
            worked = await admitting.admit(tx, self._catalog, commit.now)
            worked |= await correlating.pass_on(tx, self._reader.routes)
            if heard := await self._claim(tx, commit):
                await _Delivery(tx, commit, self._catalog, self._reader, self._output_limit).apply(heard)
                await commit.write(tx)
            due_at = await self._look_ahead(tx)
        # What is due and did not move is locked by another.
        self._hurry = worked or bool(heard) or due_at is None or due_at > commit.now

    async def _claim(self, tx: Connection, commit: Commit) -> list[Row]:
        aside = self._agenda.aside.ids
        rows = await tx.fetch(signalling.ADDRESSEES, except_ids=aside, after=self._after, limit=_PER_COMMIT)
        if self._after and not rows:
            rows = await tx.fetch(signalling.ADDRESSEES, except_ids=aside, after="", limit=_PER_COMMIT)
        self._after = rows[-1][0] if len(rows) == _PER_COMMIT else ""
        if not (ids := {id for (id,) in rows}):
            return []
        locked = await tx.fetch(transitions.LOCK_IF_FREE, ids=list(ids))
        if len(locked) < len(ids):
            await tx.fetch(signalling.DROP_IF_COLLECTED, ids=list(ids - {row[0] for row in locked}))
        await commit.admit_locked(tx, locked)
        # Read only now, since another replica may have applied some a moment ago.
        return (
            await tx.fetch(signalling.OF_EXECUTIONS, ids=list(commit.entries), limit=_PER_COMMIT)
            if locked
            else []
        )


class _Delivery:
    """Makes commands of one commit's signals, with whatever they need read."""

    def __init__(
        self, tx: Connection, commit: Commit, catalog: Catalog, reader: Reader, output_limit: int
    ) -> None:
        self._catalog = catalog
        self._tx, self._commit, self._routes, self._output_limit = tx, commit, reader.routes, output_limit
        self._room = _BYTES_PER_COMMIT
        self._outputs: dict[inputs.Name, Row] = {}
        self._undoables: dict[inputs.Name, Row] = {}
        self._positions: dict[str, str] = {}
        self._looked: set[tuple[str, str]] = set()

    async def apply(self, rows: list[Row]) -> None:
        heard = []
        for execution_id, id, data in rows:
            try:
                heard.append((self._commit.entries[execution_id], id, decode_signal(data)))
            except ValueError:
                self._commit.fault(execution_id)
        await self._read([(entry, signal) for entry, _, signal in heard])
        for entry, id, signal in heard:
            if isinstance(signal, signals.Look):
                if not await self._look(entry, signal.topic):
                    return
            else:
                self._commit.apply(entry, await self._command(entry, signal))
            entry.heard += ((entry.record.id, id),)
            if self._room <= 0:
                return

    async def _read(self, heard: list[tuple[Entry, signals.Signal]]) -> None:
        outputs, undoables, looking = [], [], set()
        for entry, signal in heard:
            if isinstance(signal, signals.ChildEnded) and (name := _output_of(entry, signal)):
                outputs.append(name)
            elif isinstance(signal, signals.NextUndo):
                undoables.append((entry.state.parent or "", signal.number))
            elif isinstance(signal, signals.Look):
                looking.add(entry.record.id)
        self._outputs = await inputs.named(self._tx, inputs.OUTPUTS, outputs)
        self._undoables = await inputs.named(self._tx, inputs.UNDOABLES, undoables)
        if looking:
            await self._routes.refresh(self._tx)
            rows = await self._tx.fetch(signalling.OWN_EVENTS, ids=list(looking))
            self._positions = {id: events.position_of(at, event_id) for id, at, event_id in rows}

    async def _command(self, entry: Entry, signal: signals.Signal) -> Command:
        match signal:
            case signals.Admitted(serial):
                return Admit(serial, await self._catalog.deployed(self._tx, entry.record.deployment))
            case signals.ParentEnded(cause, task):
                return CancelByParent(cause, task)
            case signals.ParentRetried(task):
                return RejoinParent(task)
            case signals.NextUndo(number):
                row = self._undoables.get((entry.state.parent or "", number))
                return Undo(number, _decode_undoable(row[0]) if row else None)
            case signals.EventCame():
                return Obey(signal)
        assert isinstance(signal, signals.ChildEnded)
        if (name := _output_of(entry, signal)) is None:
            return HearChild(signal.task, error=signal.error)
        size, data = self._outputs[name][:2]
        try:
            values.check_size(size, self._output_limit, "its output")
        except LimitExceeded as error:
            return HearChild(signal.task, error=Failure("LimitExceeded", str(error)), terminal=True)
        self._room -= size
        return HearChild(signal.task, data or await inputs.output(self._tx, *name) or b"null")

    async def _look(self, entry: Entry, topic: str) -> bool:
        """Returns whether every task that waits for the topic was seen to."""
        # The items of a for_each may all wait for one topic, and each sends a signal.
        if (entry.record.id, topic) in self._looked:
            return True
        self._looked.add((entry.record.id, topic))
        for task in [
            task for task in entry.state.tasks.values() if task.suspension and topic_of(task) == topic
        ]:
            if self._room <= 0:
                return False
            if task.number in entry.state.tasks:
                own = self._positions.get(entry.record.id, "")
                if command := await correlating.look(self._tx, self._routes, entry, task, own):
                    self._commit.apply(entry, command)
                    self._room -= len(command.payload.data) if isinstance(command, Hear) else 0
        return True


def _output_of(entry: Entry, ended: signals.ChildEnded) -> inputs.Name | None:
    task = entry.state.tasks.get(ended.task)
    if ended.error is None and ended.output_task and task is not None and task.child is not None:
        return task.child.id, ended.output_task
    return None
