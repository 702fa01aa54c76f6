"""Keeping quick work together.

A message or a commit costs far more than a quick step, so such steps go fastest in large batches: on one
worker, through one replica. Slower steps are spread over all of them. None of this bears on correctness.
"""

import secrets
from collections.abc import Mapping
from operator import methodcaller

from headrace_scheduler.streams import WorkerStream

# All in microseconds. How much work a worker is given before the next one is.
_PACK = 4_000
# A worker that has tasks and says nothing for this long is not keeping up.
_PROMPT = 100_000
# How long a replica's word that it has a queue in hand is good for: as long as a lost notice may delay work.
_TRUST = 1_000_000
# The mean of a deployment's steps follows about this many of the latest.
_MEMORY = 256
# With smaller batches than this, the steps cost more than spreading them does.
_WORTH_KEEPING = 16


class Packing:
    def __init__(self) -> None:
        self.replica = secrets.token_hex(8)
        self._paces: dict[str, tuple[float, int]] = {}
        self._left: dict[str, int] = {}

    def note_step(self, deployment: str, took: int) -> None:
        mean, count = self._paces.get(deployment, (0, 1))
        # Capped, since now and then a quick step loses the processor.
        self._paces[deployment] = mean + (min(took, _PACK) - mean) / count, min(count + 1, _MEMORY)

    def _batch_size(self, deployment: str) -> int:
        """How many tasks one worker gets through in a moment. Zero, until that is known."""
        return int(_PACK / self._paces[deployment][0]) if deployment in self._paces else 0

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
