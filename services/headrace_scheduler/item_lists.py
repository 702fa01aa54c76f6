"""The lists that for_each blocks are working through, kept so that an item costs no read and no parse."""

import json
import re
from array import array
from collections import OrderedDict

from headrace_store import inputs
from headrace_store.database import Connection

_MOST_BYTES = 128 << 20
_GAP = re.compile(r"[\s,]*")
_read_value = json.JSONDecoder().raw_decode


class _ItemList:
    """Items are cut from the text, so that each is exactly as it was stored."""

    def __init__(self, data: bytes) -> None:
        text, self._edges = data.decode(), array("I")
        at = text.index("[") + 1
        while text[at := _GAP.match(text, at).end()] != "]":  # type: ignore[union-attr]
            self._edges.extend((at, at := _read_value(text, at)[1]))
        self._text, self.size = text, 2 * len(data) + 4 * len(self._edges) + 500

    def __getitem__(self, index: int) -> bytes:
        return self._text[self._edges[2 * index] : self._edges[2 * index + 1]].encode()


class ItemLists:
    def __init__(self) -> None:
        self._lists: OrderedDict[inputs.Name, _ItemList] = OrderedDict()
        self._size = 0

    async def item(self, db: Connection, name: inputs.Name, index: int, data: bytes | None = None) -> bytes:
        """`data` is the output of that name, if the caller has it."""
        if name not in self._lists:
            found = _ItemList(data or await inputs.output(db, *name) or b"[]")
            if self._lists.setdefault(name, found) is found:
                self._size += found.size
        self._lists.move_to_end(name)
        while self._size > _MOST_BYTES and len(self._lists) > 1:
            self._size -= self._lists.popitem(last=False)[1].size
        return self._lists[name][index]
