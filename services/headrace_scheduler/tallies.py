"""Counting the tasks of large executions, without reading again what was counted before."""

from collections import Counter
from dataclasses import dataclass, field

from headrace.statuses import StepStatus, TaskStatus
from headrace_lifecycle import standing
from headrace_lifecycle.state import State
from headrace_scheduler.records import Record
from headrace_store import lookups
from headrace_store.database import Connection

_MOST_KEPT = 256
_FAILURES_PER_STEP, _MOST_FAILURES = 10, 100
_FAILED = [
    status
    for status in TaskStatus
    if status not in (TaskStatus.SCHEDULED, TaskStatus.IN_PROGRESS)
    and standing.step_status(status) is StepStatus.FAILED
]


@dataclass(slots=True)
class Tally:
    """Of the tasks that were closed at one revision. Both dicts go by step and status."""

    counts: Counter[tuple[str, TaskStatus]] = field(default_factory=Counter)
    latest: dict[tuple[str, TaskStatus], int] = field(default_factory=dict)
    """The highest number."""
    failures: list[int] = field(default_factory=list)
    """The numbers of those that are worth showing."""

    def add(self, step: str, status: str, count: int, latest: int) -> None:
        key = step, TaskStatus(status)
        self.counts[key] += count
        self.latest[key] = max(latest, self.latest.get(key, 0))

    def with_open(self, state: State) -> Counter[tuple[str, TaskStatus]]:
        return self.counts + Counter((task.step, task.status) for task in state.tasks.values())


@dataclass(frozen=True, slots=True)
class _Kept:
    tally: Tally = field(default_factory=Tally)
    revision: int = 0
    restarts: int = 0
    task_count: int = 0
    open: frozenset[int] = frozenset()


class Tallies:
    """A closed task never changes. So a later tally needs only the tasks that were open, and the newer ones."""

    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}

    async def of(self, db: Connection, record: Record) -> Tally:
        id, state = record.id, record.state
        before = self._kept.get(id)
        if before is None or before.revision > record.revision or before.restarts != state.restarts:
            before = _Kept()
        tally = Tally(before.tally.counts.copy(), before.tally.latest.copy(), before.tally.failures)
        closed = [f"{id}{number}" for number in before.open - state.tasks.keys()]
        newer = {
            "id": id,
            "first": before.task_count + 1,
            "last": state.task_count,
            "open": [str(number) for number in state.tasks],
        }
        groups = await db.fetch(lookups.TASK_COUNTS, names=closed, **newer)
        for group in groups:
            tally.add(*group)
        if any(status in _FAILED for _, status, _, _ in groups):
            failures = await db.fetch(
                lookups.TELLING_FAILURES,
                names=[*closed, *(f"{id}{number}" for number in tally.failures)],
                statuses=_FAILED,
                restarted_at=max([state.void_upto, *state.void.values()]),
                per_step=_FAILURES_PER_STEP,
                limit=_MOST_FAILURES,
                **newer,
            )
            tally.failures = [number for (number,) in failures]
        self._kept.pop(id, None)
        self._kept[id] = _Kept(
            tally, record.revision, state.restarts, state.task_count, frozenset(state.tasks)
        )
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return tally
