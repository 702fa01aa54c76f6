"""Joining what the items of a for_each gave into one list for each step."""

import msgspec

from headrace import values
from headrace.statuses import TaskStatus
from headrace_lifecycle.effects import Gathered
from headrace_lifecycle.walk import ERROR_SIZE
from headrace_scheduler.records import decode_failure
from headrace_store import parts, transitions
from headrace_store.database import Connection


class _ItemError(msgspec.Struct):
    item: list[int]
    type: str
    message: str


_decode_errors = msgspec.json.Decoder(list[_ItemError]).decode


async def gather(tx: Connection, execution_id: str, gathered: Gathered) -> None:
    """An item that failed, or did not run the step, leaves null."""
    loop, step, total, task, at = msgspec.structs.astuple(gathered)
    outputs, errors = [b"null"] * total, list[_ItemError]()
    async for page in parts.take(tx, execution_id, loop, step):
        for item, output, error, was_gathered in page:
            outputs[item] = output or b"null"
            if error and was_gathered:
                errors += [
                    _ItemError([item, *inner.item], inner.type, inner.message)
                    for inner in _decode_errors(error)
                ]
            elif error:
                failure = decode_failure(error)
                errors.append(
                    _ItemError([item], failure.type, values.clipped(failure.message, ERROR_SIZE - 100))
                )
    status = TaskStatus.COMPLETED_WITH_ERRORS if errors else TaskStatus.COMPLETED
    row = (
        execution_id, task, step, 0, status, None, None, at, None, at, None,
        msgspec.json.encode(errors) if errors else None, b"[%b]" % b",".join(outputs),
    )  # fmt: skip
    await tx.write_all((transitions.ADD_TASKS, [row]))
