"""One connected worker: what it offers, what it holds, and what is yet to be sent to it."""

import asyncio
import secrets
from collections import deque
from itertools import count
from typing import NamedTuple

from headrace import wire
from headrace.errors import HeadraceError, InvalidArgument
from headrace.names import check_name
from headrace.v1 import workers_pb2 as pb
from headrace_lifecycle.claims import Taker
from headrace_scheduler.records import Record
from headrace_store.queues import APART

# An acknowledgement holds nothing up, so it waits this many seconds for a message that is going anyway.
_WAIT_FOR_A_LIFT = 0.01


def execution_of(token: str) -> str:
    return token.partition(".")[0]


class Offering(NamedTuple):
    version: str
    """Empty if the worker does not know the workflow."""
    steps: frozenset[str]
    named: bool
    """The worker listed the steps, so they do not follow from the version."""


class _EveryStep:
    def __contains__(self, step: object) -> bool:
        return True


class WorkerStream:
    def __init__(self, hello: pb.Hello, offers: dict[str, Offering], polls: bool = False) -> None:
        if len(hello.build) > 200 or not hello.build.isprintable():
            raise InvalidArgument(
                f"the build label {hello.build!r:.200} must be at most 200 printable characters"
            )
        self.pools = frozenset(check_name(pool, "pool") for pool in hello.pools)
        self.polls = polls
        """It stands for one unary call."""
        self.id = secrets.token_hex(8)
        self.worker, self.build, self.concurrency = hello.worker, hello.build, hello.concurrency
        self.offers = offers
        self._brought = frozenset(hello.held)
        self.held: dict[str, Record | None] = dict.fromkeys(self._brought)
        """The tokens that fill its slots. Each keeps its execution's record in the cache."""
        self.heard_at = self.busy_since = 0
        self.apart: str | None = None
        """The token of the last task that it took from an APART queue."""
        self.draining = False
        self.ended: HeadraceError | None = None
        self._serial = count(1)
        self._unsent: deque[pb.WorkResponse] = deque()
        self._room = 0
        """In the last of those, in bytes."""
        self._acknowledged: list[str] = []
        self._lift: asyncio.TimerHandle | None = None
        self._revoked: list[str] = []
        self.wake = asyncio.Event()

    @property
    def free(self) -> int:
        return 0 if self.draining or self.ended else self.concurrency - len(self.held)

    def room(self, queue: str) -> int:
        """How many more it can take from a queue."""
        if queue.endswith(APART):
            return 0 if self.apart in self.held else min(self.free, 1)
        return self.free

    def silence(self, now: int) -> int:
        """For how long it has had tasks, and said nothing."""
        return now - max(self.heard_at, self.busy_since) if self.held else 0

    def __contains__(self, token: object) -> bool:
        """Whether the worker may hold this token. After the stream has ended, there is no telling."""
        return bool(self.ended) or token in self._brought or self.id in str(token)

    def taker(self, execution_id: str, deployment: str) -> Taker:
        token = f"{execution_id}.{self.id}.{next(self._serial)}"
        offer = self.offers.get(deployment)
        return Taker(token, self.worker, self.build, offer.steps if offer else _EveryStep(), self.pools)

    def serves(self, record: Record) -> bool:
        return record.deployment in self.offers or record.workflow.pool in self.pools

    def outgoing(self) -> pb.WorkResponse:
        """The message to add a task to, since copying one in costs as much as making it. Then call `added`."""
        if self._room <= 0 or not self._unsent:
            self._unsent.append(pb.WorkResponse())
            self._room = wire.MESSAGE_BYTES
            self.wake.set()
        return self._unsent[-1]

    def added(self, size: int) -> None:
        self._room -= size

    def take_back_unsent(self) -> list[str]:
        """The tokens of the tasks that never left."""
        tokens = [task.token for message in self._unsent for task in message.tasks]
        self._unsent.clear()
        return tokens

    def acknowledge(self, token: str) -> None:
        if not (self._acknowledged or self.wake.is_set()):
            if self.polls or self.draining:
                self.wake.set()
            else:
                self._lift = asyncio.get_running_loop().call_later(_WAIT_FOR_A_LIFT, self.wake.set)
        self._acknowledged.append(token)

    def revoke(self, token: str) -> None:
        if token in self.held:
            del self.held[token]
            self._revoked.append(token)
            self.wake.set()

    def fell_silent(self, token: str, now: int) -> bool:
        """Whether the worker has held this task for a whole lease without saying anything at all."""
        record = self.held.get(token)
        task = record.state.claimed(token) if record else None
        if not (record and task and task.claim):
            return False
        return now - max(self.heard_at, task.claim.since) >= task.options(record.workflow).heartbeat_timeout

    def end(self, why: HeadraceError) -> None:
        self.ended = self.ended or why
        self.wake.set()

    def take(self) -> pb.WorkResponse | None:
        """The next message to send, if there is one."""
        if not (self._unsent or self._acknowledged or self._revoked):
            return None
        message = self._unsent.popleft() if self._unsent else pb.WorkResponse()
        if self._unsent:
            # An acknowledgement must not overtake the task that follows from it.
            return message
        if self._lift:
            self._lift.cancel()
            self._lift = None
        message.acknowledged.extend(self._acknowledged)
        message.revoked.extend(self._revoked)
        self._acknowledged, self._revoked = [], []
        return message
