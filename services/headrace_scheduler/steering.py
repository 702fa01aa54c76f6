"""The loop that commits operators' actions and hook calls, and remembers each answer for its repeats."""

import asyncio
from collections import deque

import msgspec

from headrace import wire
from headrace.errors import HeadraceError, InvalidState, NotFound, Overloaded
from headrace_lifecycle import Command
from headrace_runtime import rpc
from headrace_scheduler.aftermath import Aftermath
from headrace_scheduler.commit import Commit
from headrace_scheduler.entries import Entry
from headrace_scheduler.records import Reader, encode
from headrace_store import transitions
from headrace_store.database import Database

_PER_COMMIT = 128
_BYTES_PER_COMMIT = 4 << 20
_MOST_BYTES = 64 << 20


class Answer(msgspec.Struct, array_like=True):
    """Stored by position, like the state."""

    refusal: str | None
    revision: int = 0
    state: bytes | None = None


class Request(msgspec.Struct):
    execution_id: str
    command: Command
    key: str
    """The same for each repeat."""
    size: int
    missing: NotFound
    """What to raise if there is no such execution."""


_decode_answer = msgspec.msgpack.Decoder(Answer).decode
_Results = list[Answer | HeadraceError]


class Steering:
    def __init__(self, db: Database, reader: Reader, aftermath: Aftermath) -> None:
        self._db, self._reader, self._aftermath = db, reader, aftermath
        self._waiting: deque[tuple[Request, rpc.Reply]] = deque()
        self._bytes = 0
        self._wake = asyncio.Event()
        self._closed = False

    async def ask(self, request: Request) -> Answer:
        """Returns once the command is stored, or raises why it was refused."""
        answer: Answer = await rpc.answer(self._submit, request)
        if answer.refusal is not None:
            raise InvalidState(answer.refusal)
        return answer

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    async def run(self) -> None:
        while self._waiting or not self._closed:
            if not self._waiting:
                self._wake.clear()
                await self._wake.wait()
                continue
            batch = self._take()
            commit = Commit(self._reader, self._db.now())
            results: _Results = []
            error = await self._aftermath.of(
                commit, self._store(commit, [request for request, _ in batch], results)
            )
            for place, (request, reply) in enumerate(batch):
                entry = commit.entries.get(request.execution_id)
                if request.execution_id in commit.faulty or (entry and not error and not commit.holds(entry)):
                    reply(
                        HeadraceError("the execution could not be decided; the scheduler's log has the cause")
                    )
                else:
                    reply(error or results[place])

    def _submit(self, request: Request, reply: rpc.Reply) -> None:
        if self._closed:
            raise rpc.stopping()
        request.size += 4096
        if self._waiting and self._bytes + request.size > _MOST_BYTES:
            raise Overloaded("the scheduler is holding as many requests as it can; try again shortly")
        self._bytes += request.size
        self._waiting.append((request, reply))
        self._wake.set()

    def _take(self) -> list[tuple[Request, rpc.Reply]]:
        batch: list[tuple[Request, rpc.Reply]] = []
        before = self._bytes
        while self._waiting and len(batch) < _PER_COMMIT and before - self._bytes < _BYTES_PER_COMMIT:
            batch.append(self._waiting.popleft())
            self._bytes -= batch[-1][0].size
        return batch

    async def _store(self, commit: Commit, requests: list[Request], results: _Results) -> None:
        ids = list({request.execution_id for request in requests})
        async with self._db.transaction("read") as db:
            await commit.admit_locked(db, await db.fetch(transitions.LOAD_AND_LOCK, ids=ids))
            # The locks may have taken a while.
            commit.now = self._db.now()
            rows = await db.fetch(
                transitions.ANSWERS, ids=ids, requests=[request.key for request in requests]
            )
            answered = {(id, key): _decode_answer(answer) for id, key, answer in rows}
            for request in requests:
                id = request.execution_id
                result = answered.get((id, request.key)) or self._decide(
                    commit, commit.entries.get(id), request
                )
                if isinstance(result, Answer):
                    answered[id, request.key] = result
                results.append(result)
            await commit.write(db, last=True)

    def _decide(self, commit: Commit, entry: Entry | None, request: Request) -> Answer | HeadraceError:
        if entry is None:
            return request.missing
        try:
            entry.apply(request.command, commit.now)
            answer = Answer(None, entry.record.revision + 1, encode(entry.state))
        except InvalidState as error:
            answer = Answer(wire.refusal_of(error).message)
        except HeadraceError as error:
            return error
        except Exception:
            commit.fault(request.execution_id)
            return request.missing
        entry.answers += ((request.execution_id, request.key, encode(answer)),)
        return answer
