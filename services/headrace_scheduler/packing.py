"""Keeping quick work together.

A message or a commit costs far more than a quick step, so such steps go fastest in large batches: on one
worker, through one replica. Slower steps are spread over all of them. None of this bears on correctness.
"""

import secrets
from collections import defaultdict
from collections.abc import Mapping
from operator import methodcaller

from msgspec import Struct

from headrace_scheduler.streams import WorkerStream

# All in microseconds. How much work a worker is given before the next one is.
_PACK = 4_000
# A worker that has tasks and says nothing for this long is not keeping up.
_PROMPT = 100_000
# How long a replica's word that it has a queue in hand is good for: as long as a lost notice may delay work.
_TRUST = 1_000_000
# A step's mean time follows about this many of its latest runs.
_MEMORY = 256
# With smaller batches than this, the steps cost more than spreading them does.
_WORTH_KEEPING = 16
# One slow run in so many is put down to the machine.
_RARE = 32


class _Mean(Struct, gc=False):
    """Of one step's times. Now and then a quick step loses the processor, which must not make it look slow."""

    value: float = 0
    count: int = 0
    since_slow: int = _RARE

    def add(self, took: int) -> float:
        self.since_slow += 1
        if took > _PACK // _WORTH_KEEPING:
            rare, self.since_slow = self.since_slow > _RARE, 0
            if rare and self.count:
                return self.value
        self.count = min(self.count + 1, _MEMORY)
        self.value += (min(took, _PACK) - self.value) / self.count
        return self.value


class _Pace(Struct):
    """An execution stays with its worker from step to step, so a deployment goes by its slowest."""

    means: dict[str, _Mean] = {}
    slowest: float = 0
    slowest_step: str = ""
    known: bool = False
    """An execution has been seen to its end. Until then, a slow step may be yet to come."""


class Packing:
    def __init__(self) -> None:
        self.replica = secrets.token_hex(8)
        self._paces = defaultdict[str, _Pace](_Pace)
        self._left: dict[str, int] = {}

    def note_step(self, deployment: str, step: str, took: int, ended: bool) -> None:
        """`ended` says that it was its execution's last."""
        pace = self._paces[deployment]
        mean = (pace.means.get(step) or pace.means.setdefault(step, _Mean())).add(took)
        if mean > pace.slowest or step == pace.slowest_step:
            pace.slowest, pace.slowest_step = mean, step
        pace.known |= ended

    def _batch_size(self, deployment: str) -> int:
        """How many executions one worker takes through any of their steps in a moment."""
        pace = self._paces.get(deployment)
        return int(_PACK / pace.slowest) if pace and pace.known else 0

    def choose(self, streams: list[WorkerStream], queue: str, deployment: str, now: int) -> WorkerStream:
        """The first worker that keeps up, or else the one with the most room."""
        batch_size = self._batch_size(deployment)
        for stream in streams:
            if _takes_more(stream, queue, batch_size, now):
                return stream
        return max(streams, key=methodcaller("room", queue))

    def workers_keep_up(self, streams: list[WorkerStream], queue: str, deployment: str, now: int) -> bool:
        batch_size = self._batch_size(deployment)
        return batch_size >= _WORTH_KEEPING and any(
            _takes_more(stream, queue, batch_size, now) for stream in streams
        )

    def hear(self, replica: str, in_hand: Mapping[str, bool], now: int) -> bool:
        """Of two replicas that keep up with a queue, the first by name goes on. Returns whether anything is new."""
        before = set(self._left)
        for queue in in_hand if replica < self.replica else ():
            if in_hand[queue]:
                self._left[queue] = now + _TRUST
            else:
                self._left.pop(queue, None)
        return before != self._left.keys()

    def trust_nobody(self) -> None:
        self._left.clear()

    def is_left(self, queue: str) -> bool:
        return queue in self._left

    def take_back(self, now: int) -> int | None:
        """Forget what has not been said again. Returns when next to do so."""
        self._left = {queue: until for queue, until in self._left.items() if now < until <= now + _TRUST}
        return min(self._left.values(), default=None)


def _takes_more(stream: WorkerStream, queue: str, batch_size: int, now: int) -> bool:
    # A full worker makes its executions queue between steps, so a slot is left over.
    return len(stream.held) < batch_size and stream.room(queue) > 1 and stream.silence(now) < _PROMPT
