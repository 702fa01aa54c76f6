"""One commit of the scheduler: executions are read, put through the state machine, and written together."""

from collections.abc import Container, Sequence
from typing import Any

from headrace_lifecycle import Command
from headrace_runtime.logs import log
from headrace_scheduler.entries import Entry, Handout
from headrace_scheduler.orders import Order
from headrace_scheduler.records import Reader
from headrace_scheduler.streams import WorkerStream
from headrace_store import transitions
from headrace_store.database import Connection, Row


class Commit:
    def __init__(self, reader: Reader, now: int, orders: Sequence[Order] = ()) -> None:
        self._reader, self.now, self.orders = reader, now, orders
        self.entries: dict[str, Entry] = {}
        self.faulty: set[str] = set()
        """Executions that could not be read or decided. They are left out, and the rest go on."""
        self.queues: list[str] = []
        """The queues claimed from."""
        self.changes = transitions.Changes()
        self.written: Container[str] = ()
        self.outputs: dict[str, list[Row]] = {}
        """Earlier outputs of the executions whose tasks came from a queue."""
        self.attachments: dict[tuple[str, int], Row] = {}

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
        self,
        entry: Entry,
        command: Command,
        stream: WorkerStream | None = None,
        event: Sequence[Any] | None = None,
        follows: str | None = None,
    ) -> None:
        """Apply a worker's or a timer's command, which is never refused."""
        try:
            task = entry.apply(command, self.now).claimed
        except Exception:
            self.fault(entry.record.id)
            return
        if task is not None:
            assert stream is not None and task.claim is not None
            stream.held[task.claim.token] = entry.record
            entry.handouts.append(Handout(stream, task.claim.token, task, event, follows))

    def fault(self, execution_id: str) -> None:
        log.exception("an execution could not be decided, and is set aside", execution_id=execution_id)
        self.faulty.add(execution_id)

    async def write(self, db: Connection) -> None:
        continuing, attached = [], []
        for id, entry in self.entries.items():
            if id not in self.faulty and entry.changed:
                entry.add_rows(self.changes)
                if entry.taken and entry.handouts and entry.state.task_count > 1:
                    continuing.append(id)
                if entry.taken and any(out.task.resumed or out.task.rerun_state for out in entry.handouts):
                    attached.append(id)
        self.written = await self.changes.write_if_unchanged(db)
        if continuing:
            for row in await db.fetch(transitions.OUTPUTS, ids=continuing):
                self.outputs.setdefault(row[0], []).append(row)
        if attached:
            self.attachments = {row[:2]: row for row in await db.fetch(transitions.ATTACHMENTS, ids=attached)}

    def holds(self, entry: Entry) -> bool:
        """Whether what was decided stands. A cached state proves nothing until a write checks it."""
        id = entry.record.id
        return id in self.written or (entry.fresh and not entry.changed and id not in self.faulty)
