"""Matching queues that have jobs with the workers connected to this replica."""

from collections.abc import Iterable, Iterator

from headrace_lifecycle.standing import START
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.packing import Packing
from headrace_scheduler.streams import WorkerStream
from headrace_store.queues import BLOCKED, POOLS, parts_of, switched_queues

_QUEUES_PER_COMMIT = 32
# Each turn costs a statement, so free slots are split no further. Queues that get none are first next time.
_MOST_SHARES = 8
# Pools whose queues are remembered between polls. A sweep finds those of any other.
_MOST_UNSERVED = 10_000


class Dispatch:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.packing = Packing()
        self.streams: list[WorkerStream] = []
        self._offering: dict[str, list[WorkerStream]] = {}
        # Queues believed to have jobs, in the order of their turns, each with the least rank that a job may have.
        self._ready: dict[str, int] = {}
        self._to_hold: dict[str, int] = {}
        self._unserved: dict[str, dict[str, int]] = {}
        """The same for each pool that has no worker here just now, since one that polls soon comes back."""
        self.in_claim: set[WorkerStream] = set()
        """The polls that a commit under way may give tasks to."""

    def join(self, stream: WorkerStream) -> None:
        self.streams.append(stream)
        for crew in _crews_of(stream):
            self._offering.setdefault(crew, []).append(stream)
            self.mark_ready(self._unserved.pop(crew, {}).items())

    def leave(self, stream: WorkerStream) -> None:
        self.streams.remove(stream)
        for crew in _crews_of(stream):
            self._offering[crew].remove(stream)
            if not self._offering[crew]:
                del self._offering[crew]
        for queue in [queue for queue in self._ready if self._crew(queue) not in self._offering]:
            self._keep_unserved(queue, self._ready.pop(queue))

    def mark_ready(self, floors: Iterable[tuple[str, int]]) -> None:
        for queue, floor in floors:
            deployment = parts_of(queue)[0]
            if deployment in self._catalog.switched_off and queue in switched_queues(deployment):
                self._to_hold[queue] = min(floor, self._to_hold.get(queue, floor))
            if queue.endswith(BLOCKED):
                continue
            if self._crew(queue) in self._offering:
                self._ready[queue] = min(floor, self._ready.get(queue, floor))
            else:
                self._keep_unserved(queue, floor)

    def has_work_for(self, stream: WorkerStream) -> bool:
        return any(stream in self._serving(queue) for queue in self._ready)

    def end_turns(self) -> None:
        """Once the commit that took `turns` is over."""
        while self.in_claim:
            self.in_claim.pop().wake.set()

    def _keep_unserved(self, queue: str, floor: int) -> None:
        if (crew := self._crew(queue)).startswith(POOLS):
            floors = self._unserved.setdefault(crew, {})
            floors[queue] = min(floor, floors.get(queue, floor))
            if len(self._unserved) > _MOST_UNSERVED:
                del self._unserved[next(iter(self._unserved))]

    def _crew(self, queue: str) -> str:
        """Names the workers that may serve a queue: those of its deployment, or of a pool."""
        deployment, step = parts_of(queue)
        pool = step if deployment == POOLS else self._catalog.pools.get(deployment)
        return POOLS + pool if pool else deployment

    def next_to_hold(self) -> tuple[str, int] | None:
        """A start queue of a deployment that is off, and its floor. Holding needs no worker."""
        queue = next(iter(self._to_hold), None)
        return None if queue is None else (queue, self._to_hold.pop(queue))

    def could_claim(self) -> bool:
        if self._to_hold:
            return True
        if not (self._ready and any(stream.free > 0 for stream in self.streams)):
            return False
        return any(stream.room(queue) > 0 for queue in self._ready for stream in self._serving(queue))

    def others_wait(self, stream: WorkerStream, but: str | None) -> bool:
        """Whether there are jobs that this worker could run, those of one deployment aside."""
        for queue in self._ready:
            if parts_of(queue)[0] != but and stream.room(queue) > 0 and stream in self._serving(queue):
                return True
        return False

    def turns(self) -> Iterator[tuple[str, int, list[WorkerStream], int]]:
        """Queues in turn, each with its floor, the workers that serve it and its share of their free slots.

        A queue is forgotten as its turn begins, so that a notice which comes during the claim is
        not lost. The caller marks it ready again if it filled its share.
        """
        due = []
        for queue in self._ready:
            if streams := [stream for stream in self._serving(queue) if stream.room(queue) > 0]:
                due.append((queue, streams))
                if len(due) == _QUEUES_PER_COMMIT:
                    break
        for place, (queue, streams) in enumerate(due):
            if free := sum(max(stream.room(queue), 0) for stream in streams):
                for stream in streams:
                    if stream.polls:
                        self.in_claim.add(stream)
                yield (
                    queue,
                    self._ready.pop(queue, 0),
                    streams,
                    -(-free // min(len(due) - place, _MOST_SHARES)),
                )

    def _serving(self, queue: str) -> list[WorkerStream]:
        if self.packing.is_left(queue):
            return []
        deployment, step = parts_of(queue)
        streams = self._offering.get(crew := self._crew(queue), [])
        if crew != deployment:
            return streams
        if step == START:
            current = self._catalog.current.get(deployment)
            return [stream for stream in streams if stream.offers[deployment].version == current]
        return [stream for stream in streams if step in stream.offers[deployment].steps]


def _crews_of(stream: WorkerStream) -> list[str]:
    return [*stream.offers, *(POOLS + pool for pool in stream.pools)]
