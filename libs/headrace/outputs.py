"""`ctx.outputs` and `ctx.errors`, which decode only what a step reads."""

from collections.abc import Iterator, Mapping
from typing import Any

from headrace import values
from headrace.records import Failure


class Outputs(Mapping[str, Any]):
    """Decodes an output when it is first read, so that a step pays only for those it uses."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self._stored = stored
        self._decoded: dict[str, Any] = {}

    def __getitem__(self, step: str) -> Any:
        if step not in self._decoded:
            if step not in self._stored:
                raise KeyError(f"no finished step is named {step!r}; finished: {', '.join(self) or 'none'}")
            self._decoded[step] = values.decode_strictly(self._stored[step], f"the output of {step}")
        return self._decoded[step]

    def __contains__(self, step: object) -> bool:
        return step in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)

    def __repr__(self) -> str:
        return repr(dict(self))


class Errors(Mapping[str, Any]):
    """Decodes the errors of a step's items, which are stored as bytes, when they are first read."""

    def __init__(self, stored: Mapping[str, Failure | bytes]) -> None:
        self._errors: dict[str, Any] = dict(stored)

    def __getitem__(self, step: str) -> Any:
        if isinstance(error := self._errors[step], bytes):
            error = self._errors[step] = _by_item(values.decode(error, f"the errors of {step}"))
        return error

    def __iter__(self) -> Iterator[str]:
        return iter(self._errors)

    def __len__(self) -> int:
        return len(self._errors)

    def __repr__(self) -> str:
        return repr(dict(self))


def _by_item(errors: list[dict[str, Any]]) -> dict[int, Any]:
    nested: dict[int, Any] = {}
    # An item that failed as a whole comes before the items inside it, and stands for them.
    for error in sorted(errors, key=lambda error: error["item"]):
        *outer, index = error["item"]
        level = nested
        for around in outer:
            if isinstance(level := level.setdefault(around, {}), Failure):
                break
        else:
            level[index] = Failure(error["type"], error["message"], "")
    return nested
