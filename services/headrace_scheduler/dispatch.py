"""Matching queues that have jobs with the workers connected to this replica."""

from collections.abc import Iterable, Iterator

from headrace_lifecycle.standing import START
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.packing import Packing
from headrace_scheduler.streams import WorkerStream
from headrace_store.queues import BLOCKED, parts_of, switched_queues

_QUEUES_PER_COMMIT = 32


class Dispatch:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.packing = Packing()
        self.streams: list[WorkerStream] = []
        self._offering: dict[str, list[WorkerStream]] = {}
        # Queues believed to have jobs, in the order of their turns, each with the least rank that a job may have.
        self._ready: dict[str, int] = {}
        self._to_hold: dict[str, int] = {}

    def join(self, stream: WorkerStream) -> None:
        self.streams.append(stream)
        for deployment in stream.offers:
            self._offering.setdefault(deployment, []).append(stream)

    def leave(self, stream: WorkerStream) -> None:
        self.streams.remove(stream)
        for deployment in stream.offers:
            self._offering[deployment].remove(stream)
        self._ready = {
            queue: floor for queue, floor in self._ready.items() if self._offering[parts_of(queue)[0]]
        }

    def mark_ready(self, floors: Iterable[tuple[str, int]]) -> None:
        for queue, floor in floors:
            deployment = parts_of(queue)[0]
            if deployment in self._catalog.switched_off and queue in switched_queues(deployment):
                self._to_hold[queue] = min(floor, self._to_hold.get(queue, floor))
            if self._offering.get(deployment) and not queue.endswith(BLOCKED):
                self._ready[queue] = min(floor, self._ready.get(queue, floor))

    def next_to_hold(self) -> tuple[str, int] | None:
        """A start queue of a deployment that is off, and its floor. Holding needs no worker."""
        queue = next(iter(self._to_hold), None)
        return None if queue is None else (queue, self._to_hold.pop(queue))

    def could_claim(self) -> bool:
        if self._to_hold:
            return True
        if not any(stream.free > 0 for stream in self.streams):
            return False
        return any(stream.room(queue) > 0 for queue in self._ready for stream in self._serving(queue))

    def others_wait(self, stream: WorkerStream, but: str | None) -> bool:
        """Whether there are jobs that this worker could run, those of one deployment aside."""
        return any(
            parts_of(queue)[0] != but and stream.room(queue) > 0 and stream in self._serving(queue)
            for queue in self._ready
        )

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
                yield queue, self._ready.pop(queue, 0), streams, -(-free // (len(due) - place))

    def _serving(self, queue: str) -> list[WorkerStream]:
        if self.packing.is_left(queue):
            return []
        deployment, step = parts_of(queue)
        streams = self._offering[deployment]
        if step == START:
            current = self._catalog.current.get(deployment)
            return [stream for stream in streams if stream.offers[deployment].version == current]
        return [stream for stream in streams if step in stream.offers[deployment].offered]
