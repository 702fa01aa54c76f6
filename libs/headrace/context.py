"""What a step is given."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from headrace import values
from headrace.records import Event


@dataclass(slots=True)
class Context:
    """One attempt's view of its execution."""

    event: Event
    """The delivery that started the execution."""
    outputs: Mapping[str, Any]
    """The stored outputs of finished steps, by step name."""
    execution_id: str
    attempt: int
    """Counts from 1."""
    idempotency_key: str
    """The same on every attempt at this step. Give it to whatever must not happen twice."""


class Outputs(Mapping[str, Any]):
    """Decodes an output when it is first read, so that a step pays only for those it uses."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self._stored = stored
        self._decoded: dict[str, Any] = {}

    def __getitem__(self, step: str) -> Any:
        if step not in self._decoded:
            if step not in self._stored:
                raise KeyError(f"no finished step is named {step!r}; finished: {', '.join(self) or 'none'}")
            self._decoded[step] = values.decode(self._stored[step], f"the output of {step}")
        return self._decoded[step]

    def __contains__(self, step: object) -> bool:
        return step in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)

    def __repr__(self) -> str:
        return repr(dict(self))
