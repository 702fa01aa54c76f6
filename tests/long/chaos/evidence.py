"""All that the checker goes by: what callers were told, what steps journalled, and what is stored."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from tests.long.chaos.plan import Order

OPERATOR = "operator"


class Delivery(Struct):
    order: Order
    sent_at: int
    start_at: int = 0
    acknowledged_at: int | None = None
    receipts: list[tuple[str, tuple[str, ...]]] = []
    """The event's id and the executions' ids, from each answer."""


class Call(Struct):
    """An operator's action or a hook call."""

    verb: str
    answer: str
    """`done`, `refused` or `not found`."""
    answered_at: int


class Event(Struct):
    id: str
    execution_ids: tuple[str, ...]
    body: bytes | None
    """None once it has expired."""


class Task(Struct, gc=False):
    step: str
    index: int | None
    attempt: int
    status: str
    worker: str | None
    scheduled_at: int
    started_at: int | None
    ended_at: int
    child: str | None = None
    result: str | None = None
    """The run that its output names."""


class Change(Struct, gc=False):
    status: str
    cause: str
    actor: str


class Execution(Struct):
    id: str
    deployment: str
    status: str
    reason: str | None
    ended_at: int | None
    parent_id: str | None = None
    cleans_up: str | None = None
    collected_at: int | None = None
    tasks: list[Task] = []
    history: list[Change] = []

    @property
    def completed(self):
        return [task for task in self.tasks if task.status == "COMPLETED"]

    def gone_by(self, time):
        return self.collected_at is not None and self.collected_at <= time

    def times(self, cause):
        return sum(change.cause.startswith(cause) for change in self.history)


@dataclass
class Evidence:
    # Told
    deliveries: dict[int, Delivery] = field(default_factory=dict)
    calls: dict[str, list[Call]] = field(default_factory=lambda: defaultdict(list))
    """By execution, in order."""
    times_off: list[tuple[int, int]] = field(default_factory=list)
    """From when to when the deployment `held` was certainly switched off."""
    operations_begun: dict[str, str] = field(default_factory=dict)
    """The verb of each, by id."""
    # Journalled
    runs: dict = field(default_factory=dict)
    # Stored
    events: dict[int, list[Event]] = field(default_factory=dict)
    """By key."""
    executions: dict[str, Execution] = field(default_factory=dict)
    operations: dict[str, int] = field(default_factory=dict)
    """How many executions each was applied to."""
    pending: dict[str, int] = field(default_factory=dict)
    """The rows left in each table of things to do."""
    # Seen along the way
    audits: list[list[dict]] = field(default_factory=list)
    """The problems that each `headrace check` found."""
    mishaps: list[str] = field(default_factory=list)

    @cached_property
    def delivered(self):
        """Each acknowledged delivery, with its execution if that is stored."""
        return [
            (delivery, self.executions[id])
            for delivery in self.deliveries.values()
            for _, ids in delivery.receipts[:1]
            for id in ids
            if id in self.executions
        ]

    @cached_property
    def runs_of(self):
        """By execution, in the order that they began."""
        grouped = defaultdict(list)
        for run in sorted(self.runs.values(), key=lambda run: run.began_at):
            grouped[run.execution].append(run)
        return grouped

    @cached_property
    def offshoots_of(self):
        """The children and the cleanups of each execution."""
        grouped = defaultdict(list)
        for execution in self.executions.values():
            if origin := execution.parent_id or execution.cleans_up:
                grouped[origin].append(execution)
        return grouped

    def of(self, *sources):
        return [pair for pair in self.delivered if pair[0].order.source in sources]
