"""The inputs that a worker has fetched. They never change, so all its tasks share them."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping
from itertools import count
from typing import NamedTuple


class InputName(NamedTuple):
    """As GetInputRequest."""

    execution_id: str
    task: int = 0
    attachment: int = 0
    item_errors: bool = False


Fetch = Callable[[InputName], Awaitable[bytes]]
Done = Callable[[Exception | None], None]


class Claim:
    """One task's hold on its inputs, from `Shelf.claim` until `Shelf.release`."""

    __slots__ = ("data", "done", "sizes", "ticket")

    def __init__(self, sizes: Mapping[InputName, int], ticket: int, done: Done) -> None:
        self.sizes, self.ticket = sizes, ticket
        self.done: Done | None = done
        """Set for as long as it waits."""
        self.data: dict[InputName, bytes] = {}


class _Entry:
    __slots__ = ("data", "fetching", "size", "users")

    def __init__(self, size: int, fetching: asyncio.Task[None]) -> None:
        self.size, self.fetching = size, fetching
        self.data: bytes | None = None
        self.users: dict[Claim, None] = {}


class Shelf:
    """Holds about `size` bytes. A claim gets room for all its inputs or for none, so none can deadlock."""

    def __init__(self, fetch: Fetch, size: int = 64 << 20) -> None:
        self._fetch, self._size = fetch, size
        self._used: dict[InputName, _Entry] = {}
        self._unused: OrderedDict[InputName, _Entry] = OrderedDict()
        self._used_bytes = self._unused_bytes = 0
        self._line: OrderedDict[Claim, None] = OrderedDict()
        self._tickets = count()

    def claim(self, sizes: Mapping[InputName, int], done: Done) -> Claim:
        """If the claim that is returned still has its `done`, that is called later, with the error if a fetch fails."""
        claim = Claim(sizes, next(self._tickets), done)
        if not (self._may_pass(claim) if self._line else self._fits(claim)):
            self._line[claim] = None
        elif self._admit(claim):
            claim.done = None
        return claim

    def release(self, claim: Claim) -> None:
        """It may be waiting, or already released. Its `done` will not be called."""
        was_first = next(iter(self._line), None) is claim
        self._let_go(claim)
        self._move_line(was_first)

    def _fits(self, claim: Claim) -> bool:
        shared = sum(self._used[name].size for name in claim.sizes if name in self._used)
        more = sum(size for name, size in claim.sizes.items() if name not in self._used)
        others = self._used_bytes - shared
        return (
            not more
            or not others
            or self._used_bytes + more <= self._size
            # Or else a list that fills the shelf would make its items run one at a time.
            or others + more <= self._size // 4
        )

    def _may_pass(self, claim: Claim) -> bool:
        """Whether it only shares what the first in line must wait for anyway. One that passed lets no others by."""
        first = next(iter(self._line)).ticket
        return all(
            name in self._used and any(user.ticket < first for user in self._used[name].users)
            for name in claim.sizes
        )

    def _move_line(self, moved: bool) -> None:
        while self._line and self._fits(first := next(iter(self._line))):
            self._call_up(first)
            moved = True
        if moved:
            for claim in list(self._line)[1:]:
                if self._may_pass(claim):
                    self._call_up(claim)

    def _call_up(self, claim: Claim) -> None:
        del self._line[claim]
        if self._admit(claim):
            # Later, since whoever made room may be about to release this claim too.
            asyncio.get_running_loop().call_soon(_tell, claim, None)

    def _admit(self, claim: Claim) -> bool:
        """Returns whether all its inputs are here."""
        for name, size in claim.sizes.items():
            if (entry := self._used.get(name)) is None:
                if entry := self._unused.pop(name, None):
                    self._unused_bytes -= entry.size
                else:
                    entry = _Entry(size, asyncio.create_task(self._fill(name)))
                self._used[name] = entry
                self._used_bytes += entry.size
            entry.users[claim] = None
            if entry.data is not None:
                claim.data[name] = entry.data
        while self._unused and self._used_bytes + self._unused_bytes > self._size:
            self._unused_bytes -= self._unused.popitem(last=False)[1].size
        return len(claim.data) == len(claim.sizes)

    async def _fill(self, name: InputName) -> None:
        entry = self._used[name]
        try:
            entry.data = await self._fetch(name)
        except Exception as error:
            for claim in list(entry.users):
                _tell(claim, error)
                self._let_go(claim)
            self._move_line(False)
        else:
            for claim in list(entry.users):
                claim.data[name] = entry.data
                if len(claim.data) == len(claim.sizes):
                    _tell(claim, None)

    def _let_go(self, claim: Claim) -> None:
        claim.done = None
        claim.data = {}
        self._line.pop(claim, None)
        for name in claim.sizes:
            if (entry := self._used.get(name)) is None or claim not in entry.users:
                continue
            del entry.users[claim]
            if not entry.users:
                self._used_bytes -= self._used.pop(name).size
                if entry.data is None:
                    entry.fetching.cancel()
                else:
                    self._unused[name] = entry
                    self._unused_bytes += entry.size


def _tell(claim: Claim, error: Exception | None) -> None:
    done, claim.done = claim.done, None
    if done:
        done(error)
