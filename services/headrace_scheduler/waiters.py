"""Callers who wait for executions.

This replica's own commits answer them directly. For the rest, a notice or a poll prompts a read.
"""

import asyncio
import time
from collections.abc import Collection, Container, Iterable
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from headrace import wire
from headrace.errors import HeadraceError, NotFound, Overloaded, Unavailable
from headrace.names import time_of
from headrace.statuses import TERMINAL, ExecutionStatus
from headrace.v1.executions_pb2 import WaitExecutionResponse
from headrace_runtime import rpc
from headrace_store import inputs, lookups
from headrace_store.database import Database

_MOST = 100_000
_READS_AT_ONCE = 250
_YOUNG = 1.0


def no_such_execution(id: str) -> NotFound:
    return NotFound(
        f"there is no execution {id!r:.200}; check the id. Ended executions are collected in time"
    )


class _Waiter(Struct, gc=False):
    statuses: Collection[ExecutionStatus]
    reply: rpc.Reply
    until: float
    after_revision: int | None


class Lately:
    """The executions that were heard to change in the last seconds."""

    def __init__(self) -> None:
        self._ids, self._older = set[str](), set[str]()
        self._since, self._began = time.monotonic(), time.time()

    def update(self, ids: Iterable[str]) -> None:
        if (now := time.monotonic()) - self._since > 2 * _YOUNG:
            self._ids, self._older, self._since = set(), self._ids, now
        self._ids.update(ids)

    def may_have_ended(self, id: str) -> bool:
        """One that was made a moment ago, with no news since, has not. If a notice was lost, a poll tells."""
        made = time_of(id)
        return made <= self._began or abs(time.time() - made) > _YOUNG or id in self._ids or id in self._older


class Waiters:
    def __init__(self, db: Database, running_here: Container[str]) -> None:
        self._db, self._running_here = db, running_here
        self._waiting: dict[str, list[_Waiter]] = {}
        self.watched: set[str] = set()
        """The executions for which someone waits for more than an ending."""
        self.lately = Lately()
        self._count = 0
        self._unread: set[str] = set()
        self._wake = asyncio.Event()
        self._closed = False

    def __contains__(self, id: str) -> bool:
        return id in self._waiting

    def add(
        self, id: str, statuses: Collection[ExecutionStatus], after_revision: int | None, reply: rpc.Reply
    ) -> None:
        if self._closed:
            raise rpc.stopping()
        if self._count >= _MOST:
            raise Overloaded(f"the scheduler already has {_MOST:,} callers waiting; try again shortly")
        self._count += 1
        self._waiting.setdefault(id, []).append(
            _Waiter(statuses, reply, time.monotonic() + wire.WAIT_SECONDS, after_revision)
        )
        if statuses or after_revision is not None:
            self.watched.add(id)
        if id in self.watched or (id not in self._running_here and self.lately.may_have_ended(id)):
            self._unread.add(id)
            self._wake.set()

    def tell(self, id: str, status: ExecutionStatus, revision: int, output: bytes | None) -> None:
        """Answer those whom this status satisfies, and those who have waited their time."""
        if id not in self._waiting:
            return
        if output is None and status is ExecutionStatus.SUCCEEDED:
            self.read_again([id])
            return
        now, ended = time.monotonic(), status in TERMINAL
        staying = []
        for waiter in self._waiting.pop(id):
            changed = waiter.after_revision is not None and revision > waiter.after_revision
            if ended or changed or status in waiter.statuses or now >= waiter.until:
                self._count -= 1
                waiter.reply(WaitExecutionResponse(status=wire.STATUSES.number[status], output=output))
            else:
                staying.append(waiter)
        if staying:
            self._waiting[id] = staying
        else:
            self.watched.discard(id)

    def read_again(self, ids: Iterable[str] | None = None) -> None:
        self._unread.update(self._waiting if ids is None else filter(self._waiting.__contains__, ids))
        if self._unread:
            self._wake.set()

    def hear(self, changed: list[str], running: list[str]) -> None:
        """Of another's commit. That an execution runs is no news to those who wait only for an ending."""
        self.lately.update(changed)
        self.read_again([*changed, *self.watched.intersection(running)])

    async def finish(self) -> None:
        """Answer with the status so far. Refusals from one replica after another would look like an outage."""
        self._closed = True
        self._wake.set()
        ids = list(self._waiting)
        for id in ids:
            for waiter in self._waiting[id]:
                waiter.until = 0
        with suppress(Unavailable):
            for start in range(0, len(ids), _READS_AT_ONCE):
                await self._read(ids[start : start + _READS_AT_ONCE])
        for id in list(self._waiting):
            self._refuse(id, rpc.stopping())

    async def run(self) -> None:
        while not self._closed:
            if not self._unread:
                self._wake.clear()
                await self._wake.wait()
                continue
            ids = list(islice(self._unread, _READS_AT_ONCE))
            self._unread.difference_update(ids)
            error: HeadraceError
            try:
                await self._read([id for id in ids if id in self._waiting])
                continue
            except Unavailable as unavailable:
                error = unavailable
            except Exception:
                error = rpc.internal_error()
            for id in ids:
                self._refuse(id, error)

    async def _read(self, ids: list[str]) -> None:
        found = {row[0]: row for row in await self._db.fetch(lookups.OUTCOMES, ids=ids)} if ids else {}
        for id in ids:
            if id not in found:
                self._refuse(id, no_such_execution(id))
                continue
            _, status, revision, task, output = found[id]
            if status == ExecutionStatus.SUCCEEDED and output is None and id in self._waiting:
                output = await inputs.output(self._db, id, task or 0) or b"null"
            self.tell(
                id, ExecutionStatus(status), revision, output if status == ExecutionStatus.SUCCEEDED else None
            )

    def _refuse(self, id: str, error: HeadraceError) -> None:
        self.watched.discard(id)
        for waiter in self._waiting.pop(id, ()):
            self._count -= 1
            waiter.reply(error)
