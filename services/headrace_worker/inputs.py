"""What a task reads: its event, earlier outputs and errors. Large ones come from the shelf."""

from collections.abc import Callable, Mapping
from functools import partial

from headrace import values, wire
from headrace.context import Context, Log
from headrace.outputs import Errors, Outputs
from headrace.records import Failure
from headrace.v1.workers_pb2 import Task
from headrace_worker.shelf import Claim, InputName


class Inputs:
    """Passed on from a task to the one that follows it."""

    __slots__ = ("claim", "errors", "event", "missing", "outputs", "restart_data")

    def __init__(self, task: Task) -> None:
        event = task.event
        self.event = wire.event_of(event)
        self.outputs: dict[str, bytes] = {}
        self.errors: dict[str, Failure | bytes] = {}
        self.missing: list[tuple[InputName, int, Callable[[bytes], None]]] = []
        """Each input that was left out, its size, and where to put it."""
        self.claim: Claim | None = None
        if not event.HasField("body"):
            put = partial(setattr, self.event, "body")
            self.missing.append((InputName(task.execution_id), event.body_size, put))
        for output in task.outputs:
            self.outputs[output.step] = output.data
            if error := wire.failure_of(output):
                self.errors[output.step] = error
            if not output.HasField("data"):
                name = InputName(_owner_of_outputs(task), output.task)
                self.missing.append((name, output.size, partial(self.outputs.__setitem__, output.step)))
            if size := output.item_errors_size:
                name = InputName(_owner_of_outputs(task), output.task, item_errors=True)
                self.missing.append((name, size, partial(self.errors.__setitem__, output.step)))
        self.restart_data = task.restart_data if task.HasField("restart_data") else None
        for attachment in (
            (task.state, task.resumed, task.restart_data) if task.repeat or self.restart_data else ()
        ):
            if attachment.number and not attachment.HasField("data"):
                name = InputName(task.execution_id, attachment=attachment.number)
                self.missing.append((name, attachment.size, partial(setattr, attachment, "data")))

    def fill(self, fetched: Mapping[InputName, bytes]) -> None:
        for name, _, put in self.missing:
            put(fetched[name])
        self.missing = []

    def add_output(self, step: str, output: bytes) -> None:
        self.outputs[step] = output
        # In a repeat, the step may have failed in an earlier iteration.
        self.errors.pop(step, None)

    def context(self, task: Task, log: Log) -> Context:
        context = Context(
            self.event, Outputs(self.outputs), Errors(self.errors) if self.errors else {}, task.execution_id,
            task.attempt, task.idempotency_key, task.resume_url, task.cancel_url, task.is_test, log,
            task.deployment, task.step,
        )  # fmt: skip
        if self.restart_data:
            context.stored_restart_data = self.restart_data.data
        if task.HasField("item"):
            context.stored_item, context.index = task.item, task.index
        if task.HasField("iteration"):
            context.iteration = task.iteration
        if task.HasField("ending"):
            context.ending = wire.ending_of(task.ending)
        if task.repeat:
            context.reruns, context.expired = task.reruns, task.expired
            if task.HasField("state"):
                context.state = values.decode(task.state.data, "the step's state")
            if task.HasField("resumed"):
                context.resumed = wire.event_of(task.resumed_by)
                context.resumed.body = task.resumed.data
        return context


def _owner_of_outputs(task: Task) -> str:
    return task.ending.execution_id or task.execution_id
