"""How far an execution has got in its tree, apart from its open tasks."""

from msgspec.structs import replace

from headrace_lifecycle.stored import Stored

_MOST_LATEST = 32

At = tuple[int, ...]
"""Names a scope: for each loop around it, outermost first, the loop's node number and the turn."""


class Halt(Stored, frozen=True):
    """A branch that stands between tasks.

    With `due_at`, it leaves the node then, as after a delay. Without, it has yet to enter the node.
    """

    node: int
    at: At
    since: int
    due_at: int | None = None


class Result(Stored, frozen=True):
    """An output of which more must be known than its task."""

    task: int
    size: int
    gist: int | str = ""
    """The length of a list, or else the value as a case would spell it."""


Output = int | Result
"""The number of the task that holds a step's output, or zero for none."""


class Items(Stored, frozen=True):
    """How far a for_each has got."""

    number: int
    """Tells this run of it from every other in the execution."""
    source: int
    """The task whose output is the list."""
    total: int
    opened: int = 0
    done: int = 0
    failed: int = 0
    size: int = 0
    """Of the outputs and errors of the items that are done."""


class Heard(Stored, frozen=True):
    """The latest events that resumed a step, by their positions."""

    topic: str
    positions: tuple[str, ...]
    floor: str = ""
    """Those up to here have been forgotten, and count as heard."""


class Scope(Stored, frozen=True):
    """What belongs to the whole execution, or to one open turn of a loop. The dicts go by node number."""

    latest: tuple[Output, ...] = ()
    """The outputs after those in `runs`."""
    joins: dict[int, int] = {}  # noqa: RUF012
    """How many branches are still open in each parallel block."""
    items: dict[int, Items] = {}  # noqa: RUF012
    heard: dict[int, Heard] = {}  # noqa: RUF012
    runs: tuple[tuple[Output, int], ...] = ()
    """Earlier outputs, each with the number of steps that it stands for. A task's number counts up through them.

    So a long sequence's state, which is written at every step, does not grow with it.
    """
    in_runs: int = 0

    @property
    def outputs(self) -> tuple[Output, ...]:
        """For each of its steps, in the order written."""
        if not self.runs:
            return self.latest
        return (*(_after(first, n) for first, count in self.runs for n in range(count)), *self.latest)

    def with_output(self, place: int, output: Output) -> "Scope":
        if place < self.in_runs:
            return replace(self, latest=self.outputs, runs=(), in_runs=0).with_output(place, output)
        latest, place = self.latest, place - self.in_runs
        if place < len(latest):
            return replace(self, latest=(*latest[:place], output, *latest[place + 1 :]))
        latest += (0,) * (place - len(latest))
        # Open branches have yet to fill their places.
        if place < _MOST_LATEST or self.joins:
            return replace(self, latest=(*latest, output))
        runs = list(self.runs)
        for one in latest:
            if runs and one == _after(*runs[-1]):
                runs[-1] = runs[-1][0], runs[-1][1] + 1
            else:
                runs.append((one, 1))
        return replace(self, latest=(output,), runs=tuple(runs), in_runs=self.in_runs + place)


def _after(first: Output, steps: int) -> Output:
    return first + steps if first and isinstance(first, int) else first


class Skip(Stored, frozen=True):
    """A step to pass over when it is next reached, in any item or in one."""

    step: str
    item: tuple[int, ...] | None
    output: Result
