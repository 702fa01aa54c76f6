"""The inputs, outputs and states of a page of tasks."""

from collections.abc import Mapping

from headrace import wire
from headrace.v1 import executions_pb2 as pb
from headrace_store import inputs
from headrace_store.database import Connection

# Small values come with their sizes, so this bounds what is read and then left off the page.
_AT_ONCE = 100


async def fill(
    db: Connection, id: str, tasks: list[pb.TaskRecord], attached: Mapping[int, tuple[int, int]]
) -> list[pb.TaskRecord]:
    """`attached` has the attachments of each task's input and state. Returns the tasks that fit in a message."""
    room = wire.MESSAGE_BYTES
    for first in range(0, len(tasks), _AT_ONCE):
        some = tasks[first : first + _AT_ONCE]
        outputs = await inputs.named(db, inputs.OUTPUTS, [(id, task.number) for task in some])
        names = {(id, number) for task in some for number in attached[task.number] if number}
        attachments = await inputs.named(db, inputs.ATTACHMENTS, names)
        for place, task in enumerate(some, first):
            if room <= 0:
                return tasks[:place]
            size, data, *_ = outputs.get((id, task.number), (None, None))
            if size:
                task.output = data or await inputs.output(db, id, task.number) or b""
            for field, number in zip(("input", "state"), attached[task.number], strict=True):
                if number:
                    setattr(
                        task, field, attachments[id, number][1] or await inputs.attachment(db, id, number)
                    )
            room -= task.ByteSize()
    return tasks
