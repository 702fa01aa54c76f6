"""The messages that give tasks to workers, and the reads that they need."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from headrace import wire
from headrace.v1.events_pb2 import Event
from headrace.v1.workers_pb2 import Attachment, Ending, Task
from headrace_lifecycle.pauses import hook_keys
from headrace_lifecycle.scopes import Inputs
from headrace_scheduler.entries import Entry, Handout
from headrace_scheduler.item_lists import ItemLists
from headrace_scheduler.records import decode_failure, failure_message
from headrace_store import events, inputs
from headrace_store.database import Connection, Row

_OUTPUT_BUDGET = 256 * 1024
# Every turn of a loop needs the same event and earlier outputs. The worker fetches them once, and keeps them.
_BUDGET_IN_LOOPS = 4 * 1024
_BARE_SIZE = 500


class Supplies(Struct):
    """What the tasks of one commit are given. It is read after the write, which may hold part of it."""

    _events: dict[str, Row] = {}
    _outputs: dict[inputs.Name, Row] = {}
    _attachments: dict[inputs.Name, Row] = {}
    _items: dict[str, bytes] = {}

    async def read(self, db: Connection, entries: Sequence[Entry], lists: ItemLists) -> None:
        without_event, outputs, attachments, items = set(), set[inputs.Name](), set[inputs.Name](), []
        for entry in entries:
            id = entry.record.id
            for handout in entry.handouts:
                if handout.task.delegation is not None:
                    numbers = handout.task.delegation.input, handout.task.resumed, handout.task.rerun_state
                    attachments.update((id, number) for number in numbers if number)
                    continue
                if handout.inputs is None:
                    continue
                owner, task = _owner(entry), handout.task
                if handout.inputs.item is not None:
                    items.append((handout.token, (owner, handout.inputs.item[0]), handout.inputs.item[1]))
                if handout.follows is None:
                    for number in handout.inputs.outputs.values():
                        outputs.add((owner, number))
                    for attached in (task.resumed, task.rerun_state, entry.state.restart_data):
                        if attached:
                            attachments.add((id, attached))
                    if entry.event is None:
                        without_event.add(id)
        self._events = await inputs.events_of(db, list(without_event))
        self._outputs = await inputs.named(db, inputs.OUTPUTS, outputs)
        self._attachments = await inputs.named(db, inputs.ATTACHMENTS, attachments)
        for token, name, index in items:
            self._items[token] = await lists.item(db, name, index, self._outputs.get(name, (0, None))[1])

    def send(self, entry: Entry, handout: Handout, public_url: str) -> None:
        record, task = entry.record, handout.task
        id, state, step = record.id, record.state, record.workflow.steps[task.step]
        resume_key, cancel_key = hook_keys(state, task)
        tasks = handout.stream.outgoing().tasks
        message = tasks.add(
            token=handout.token,
            execution_id=id,
            deployment=record.deployment,
            step=task.step,
            attempt=task.attempt,
            idempotency_key=f"{id}-{state.restarts}-{step.number}",
            lease_ms=task.options(record.workflow).heartbeat_timeout // 1000,
            resume_url=f"{public_url}/resume/{id}{resume_key}",
            cancel_url=f"{public_url}/cancel/{id}{cancel_key}",
            is_test=state.test_ttl is not None,
            follows=handout.follows,
            number=task.number,
        )
        if record.workflow.pool:
            message.version = record.workflow.version
        if handout.inputs is None:
            handout.stream.added(_BARE_SIZE)
            return
        try:
            self._add_inputs(message, entry, handout, handout.inputs)
        except BaseException:
            del tasks[-1]
            raise
        handout.stream.added(message.ByteSize())

    def _add_inputs(self, message: Task, entry: Entry, handout: Handout, given: Inputs) -> None:
        id, state, task = entry.record.id, entry.state, handout.task
        if task.at:
            message.idempotency_key += "".join(f"-{turn}" for turn in task.at[1::2])
        if given.item is not None and task.delegation is None:
            message.item, message.index = self._items[handout.token], given.item[1]
        if given.iteration is not None:
            message.iteration = given.iteration
        if task.delegation is not None:
            message.pool = task.delegation.pool or ""
            message.scheduled_at.FromMicroseconds(task.scheduled_at)
            self._attach(message.input, id, task.delegation.input)
        elif handout.follows is None:
            if state.restart_data:
                self._attach(message.restart_data, id, state.restart_data)
            self._add_event(message, entry.event or self._events[id], bool(task.at))
            if given.outputs:
                room = _BUDGET_IN_LOOPS if task.at else _OUTPUT_BUDGET
                self._add_outputs(message, _owner(entry), given.outputs, room)
        if task.repeat:
            self._add_repeat(message, handout)
        if state.cleanup is not None:
            message.ending.CopyFrom(_ending(entry))

    def _add_event(self, message: Task, row: Sequence[Any], in_loop: bool) -> None:
        events.fill(message.event, (*row[:-1], None) if in_loop and row[-2] > _BUDGET_IN_LOOPS else row)

    def _add_outputs(self, message: Task, owner: str, outputs: dict[str, int], room: int) -> None:
        for step, number in outputs.items():
            size, data, error, item_errors_size = self._outputs[owner, number]
            inline = data is not None and size <= room
            room -= size if inline else 0
            message.outputs.add(
                step=step,
                task=number,
                size=size,
                data=data if inline else None,
                error=error and failure_message(decode_failure(error)),
                item_errors_size=item_errors_size,
            )

    def _add_repeat(self, message: Task, handout: Handout) -> None:
        task = handout.task
        message.repeat, message.reruns, message.expired = True, task.reruns, task.expired
        for number, field in ((task.rerun_state, message.state), (task.resumed, message.resumed)):
            if number is not None and (about := self._attach(field, message.execution_id, number)):
                message.resumed_by.CopyFrom(Event.FromString(about))

    def _attach(self, field: Attachment, id: str, number: int) -> bytes | None:
        """Returns what describes it, if anything does."""
        size, data, about = self._attachments[id, number]
        field.CopyFrom(Attachment(number=number, size=size, data=data))
        return about and bytes(about)


def _owner(entry: Entry) -> str:
    """The execution whose outputs its tasks see."""
    return entry.record.id if entry.state.cleanup is None else entry.state.parent or ""


def _ending(entry: Entry) -> Ending:
    cleanup = entry.state.cleanup
    assert cleanup is not None
    return Ending(
        execution_id=entry.state.parent,
        status=wire.STATUSES.number[cleanup.status],
        reason=wire.REASONS.number[cleanup.reason],
        failed_step=cleanup.failed_step,
        error=failure_message(cleanup.error) if cleanup.error else None,
        note=cleanup.note,
    )
