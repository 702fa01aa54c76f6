"""The job, timer and listener rows that an execution's state calls for."""

from collections.abc import Sequence

from msgspec import Struct

from headrace.priorities import rank_of
from headrace_lifecycle import standing
from headrace_lifecycle.correlations import topic_of
from headrace_lifecycle.state import State
from headrace_lifecycle.tickets import has_only_lined_up
from headrace_store import queues
from headrace_store.database import Row


class Standing(Struct, gc=False):
    jobs: Sequence[Row]
    timers: dict[str, int]
    listeners: Sequence[Row]


_NOTHING = Standing((), {}, ())


def standing_of(id: str, deployment: str, state: State) -> Standing:
    if state.reason is not None:
        return _NOTHING
    queued, listeners = state.version is None, []
    for task in state.tasks.values():
        if task.queued_at is not None:
            queued = True
        elif task.suspension is not None and (topic := topic_of(task)):
            listeners.append((id, topic))
    return Standing(
        _job_rows(id, deployment, state) if queued else (), standing.timers(state), listeners or ()
    )


def _job_rows(id: str, deployment: str, state: State) -> Sequence[Row]:
    """One for each queue in which it has tasks, for the oldest. So a large for_each takes one turn, like any other."""
    oldest: dict[str, tuple[int, int]] = {}
    if state.tickets and _may_be_held(state):
        oldest[queues.queue_of(deployment, standing.START, queues.BLOCKED)] = state.since, 0
    for step, at, task in standing.jobs(state):
        queue = _queue(deployment, state, step, task)
        oldest[queue] = min(oldest.get(queue, (at, task)), (at, task))
    if not oldest:
        return ()
    return [(id, queue, rank_of(state.priority, at), task) for queue, (at, task) in oldest.items()]


def tasks_in(queue: str, deployment: str, state: State) -> list[int]:
    """All that it has in a queue, oldest first."""
    jobs = sorted((at, task, step) for step, at, task in standing.jobs(state))
    return [task for _, task, step in jobs if _queue(deployment, state, step, task) == queue]


def _may_be_held(state: State) -> bool:
    """Though it is in no queue of starts."""
    return (state.blocked and state.version is None and state.parent is None) or has_only_lined_up(state)


def _queue(deployment: str, state: State, step: str, task: int) -> str:
    if task and (pool := state.tasks[task].pool):
        return queues.queue_of(queues.POOLS, pool, "" if state.test_ttl is None else queues.TEST)
    return queues.queue_of(deployment, step, _lane(state, task))


def _lane(state: State, task: int) -> str:
    if state.test_ttl is not None:
        return queues.TEST
    if task:
        return queues.APART if state.tasks[task].runs_apart else ""
    lane = queues.ADMITTED if state.tickets else queues.RELEASED if state.released else ""
    return lane if state.parent is None else queues.CHILD + lane
