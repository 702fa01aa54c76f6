"""Large inputs and outputs, kept parsed. They never change, and each turn of a loop needs the same ones."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

_T = TypeVar("_T")
_MOST_BYTES, _LEAST_SIZE = 32 << 20, 4096


class Recall:
    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, tuple[int, asyncio.Future[Any]]] = OrderedDict()
        self._size = 0

    async def get(self, key: Hashable, size: int, read: Callable[[], Awaitable[_T]]) -> _T:
        """Callers share one read and its result, which they must not change. `size` is that of its JSON."""
        size, reading = self._kept.pop(key, (max(size, _LEAST_SIZE), None))
        self._size += size if reading is None else 0
        if reading is None or (reading.done() and (reading.cancelled() or reading.exception())):
            reading = asyncio.ensure_future(read())
        self._kept[key] = size, reading
        while self._size > _MOST_BYTES and len(self._kept) > 1:
            self._size -= self._kept.popitem(last=False)[1][0]
        result: _T = await asyncio.shield(reading)
        return result
