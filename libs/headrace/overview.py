"""What `client.deployments.overview` and `client.workers.list` return."""

from dataclasses import dataclass, field
from datetime import datetime

from headrace.records import Failure
from headrace.statuses import ExecutionStatus, Reason


@dataclass(slots=True)
class Count:
    """If it is `capped`, there may be more."""

    count: int
    capped: bool

    def __str__(self) -> str:
        return f"{self.count:,}{'+' * self.capped}"


@dataclass(slots=True)
class Endings:
    """How many executions ended between two times. Cleanups are not counted."""

    since: datetime
    until: datetime
    succeeded: int
    failed: int
    cancelled: int


@dataclass(slots=True)
class FailureGroup:
    """Real executions that failed alike in the last 24 hours, and are still FAILED."""

    reason: Reason
    step: str | None
    error: Failure | None
    """That of the latest, without its traceback."""
    executions: Count
    last_id: str
    last_at: datetime


@dataclass(slots=True)
class Overview:
    """How one deployment is doing."""

    name: str
    switched_on: bool
    workers: int
    counts: dict[ExecutionStatus, Count]
    oldest: dict[ExecutionStatus, datetime]
    """When the oldest execution of each status was created."""
    failures: list[FailureGroup]
    unoffered: dict[str, Count]
    """The executions queued for each step that no live worker offers. Under "" are those yet to start."""
    unserved: dict[str, Count]
    """The executions with a delegated task queued in each pool that no live worker serves."""
    endings: list[Endings] = field(repr=False)


@dataclass(slots=True)
class ConnectedWorker:
    name: str
    build: str | None
    slots: int
    busy: int
    """How many of its slots held a task, at most a few seconds ago."""
    connected_at: datetime
    versions: dict[str, str]
    """For each deployment that it offers."""
    pools: list[str]
