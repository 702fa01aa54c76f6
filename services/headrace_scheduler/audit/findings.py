"""What an audit found."""

from collections.abc import Iterable

from msgspec import Struct

_MOST_KEPT_OF_A_RULE = 100


class Problem(Struct):
    rule: str
    execution_id: str | None
    """None for a problem of a gate."""
    message: str


class Findings(Struct):
    executions: int = 0
    """How many were checked."""
    counts: dict[str, int] = {}
    """How many problems there are, by rule."""
    problems: list[Problem] = []
    """The first of each rule."""
    unchecked: list[str] = []

    def add(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self.counts[problem.rule] = count = self.counts.get(problem.rule, 0) + 1
            if count <= _MOST_KEPT_OF_A_RULE:
                self.problems.append(problem)
