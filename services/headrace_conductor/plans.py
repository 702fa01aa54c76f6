"""A Conductor definition as a Headrace workflow, and what each of its steps stands for.

Each task is the step of its reference name. Loops, some forks and the ending need a few more.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Literal, NamedTuple

from headrace.arrangement import BLOCK_DEPTH, MOST_ITEMS_AT_ONCE
from headrace.errors import InvalidArgument
from headrace.limits import LARGEST_LIMIT
from headrace.v1 import workflows_pb2 as pb
from headrace.v1.sources_pb2 import SourceSettings
from headrace.v1.workers_pb2 import Offer
from headrace_conductor import calls
from headrace_conductor.definitions import FORKS, SWITCHES, TaskSpec, every_task, read_workflow
from headrace_conductor.naming import POOL, name_for
from headrace_conductor.shapes import Json, without_nulls

Kind = Literal["task", "item", "turn", "test", "nothing", "gate", "opener", "output", "failure"]
LEASE = timedelta(seconds=10)
"""How long the gateway may be silent about a task of its own."""
# A step fails only if a gateway dies with it, or cannot reach the services.
OWN_RETRY = pb.RetryPolicy(attempts=100, delay=timedelta(milliseconds=100), max_delay=timedelta(seconds=30))


class Role(NamedTuple):
    kind: Kind
    task: TaskSpec | None = None


class Plan:
    def __init__(self, given: object) -> None:
        self.given: Json = without_nulls(given, "a workflow definition")
        self.definition = read_workflow(given)
        self.tasks = {task.ref: task for task in every_task(self.definition.tasks)}
        self.roles: dict[str, Role] = {}
        """By step."""
        self.steps: dict[tuple[str, Kind], str] = {}
        """By reference name and kind."""
        self.loops: dict[str, TaskSpec] = {}
        """The innermost loop around each task that is in one."""
        self.openers: dict[str, tuple[str, int]] = {}
        """For the first task of a branch or a case: the fork or the switch, and its place there."""
        self.joins: dict[str, TaskSpec] = {}
        """By fork."""
        self.setters = [task.ref for task in self.tasks.values() if task.type == "SET_VARIABLE"]
        self._lanes: dict[str, dict[str, int]] = {}
        """For each task: the branch that it is in, by fork. What follows a fork's join is in -1."""
        self._lane: dict[str, int] = {}
        self._depth = 0
        self._gated: set[str] = set()
        """The tasks in the middle of a branch that a join waits for."""
        self._unjoined: set[str] = set()
        self._taken = {name_for(ref) for ref in self.tasks}
        self._nodes = [*self._sequence(self.definition.tasks), self._step("output")]
        self._on_failure = self._step("failure").step if self.definition.failure_workflow else None

    def step_of(self, ref: str, kind: Kind = "task") -> str:
        return self.steps[ref, kind]

    def fork_of(self, join: TaskSpec) -> TaskSpec | None:
        return next((self.tasks[fork] for fork, other in self.joins.items() if other.ref == join.ref), None)

    def loops_around(self, ref: str) -> list[TaskSpec]:
        """Outermost first."""
        return [*self.loops_around(loop.ref), loop] if (loop := self.loops.get(ref)) else []

    def are_apart(self, one: str, other: str) -> bool:
        """Whether they may run side by side, in which case neither's step is given the other's output."""
        lanes = self._lanes[other]
        return any(lanes.get(fork, lane) != lane for fork, lane in self._lanes[one].items())

    def offer(self, deployment: str) -> Offer:
        definition = self.definition
        workflow = pb.Workflow(
            nodes=self._nodes,
            timeout=timedelta(seconds=definition.timeout_seconds) if definition.times_out else None,
            concurrency=self._concurrency(),
            on_failure=self._on_failure,
            pool=POOL,
            annotation=calls.encode(self.given),
        )
        return Offer(
            deployment=deployment,
            workflow=workflow,
            source_settings=SourceSettings(correlate="correlationId"),
        )

    def _concurrency(self) -> pb.Concurrency | None:
        config = self.definition.rate_limit_config
        limit, key = config.get("concurrentExecLimit"), str(config.get("rateLimitKey") or "")
        if not limit:
            return None
        path = re.fullmatch(r"\$\{workflow\.(input(?:\.[\w-]+)+|correlationId)\}", key)
        if type(limit) is not int or not 0 < limit < 1 << 31 or ("${" in key and not path):
            raise InvalidArgument(
                "rateLimitConfig needs a whole concurrentExecLimit, and a rateLimitKey that is plain text, "
                "${workflow.correlationId} or ${workflow.input.KEY}"
            )
        return pb.Concurrency(limit=min(limit, LARGEST_LIMIT), key=path[1] if path else "")

    def _step(self, kind: Kind, task: TaskSpec | None = None) -> pb.Node:
        name = name_for(task.ref) if task else "workflow"
        if kind != "task":
            name = wanted = f"{name}.{kind}"
            while name in self._taken:
                name = f"{wanted}{len(self._taken)}" if name == wanted else name + "_"
            self._taken.add(name)
        self.roles[name], self.steps[task.ref if task else "", kind] = Role(kind, task), name
        step = pb.Step(name=name, retry=OWN_RETRY, heartbeat_timeout=LEASE)
        step.optional = bool(kind == "test" and task and task.may_fail)
        return pb.Node(step=step)

    @contextmanager
    def _inside(self, task: TaskSpec, blocks: int, lane: int | None = None) -> Iterator[None]:
        before = self._depth, self._lane
        self._depth += blocks
        if self._depth > BLOCK_DEPTH:
            raise InvalidArgument(f"{task} is nested too deep; move part of the workflow to a sub-workflow")
        self._lane = self._lane if lane is None else self._lane | {task.ref: lane}
        yield
        self._depth, self._lane = before

    def _sequence(self, tasks: list[TaskSpec]) -> list[pb.Node]:
        nodes = []
        for place, task in enumerate(tasks):
            self._lanes[task.ref] = self._lane
            nodes.append(self._step("task", task))
            if task.type in SWITCHES:
                nodes += self._switch(task)
            elif task.type == "DO_WHILE":
                nodes.append(self._loop(task))
            elif task.type == "JOIN" and (left := self._unjoined.intersection(task.join_on)):
                raise InvalidArgument(
                    f"{task} joins on {min(left)!r:.200}, which the JOIN of its fork leaves running; "
                    "name it in that JOIN"
                )
            elif task.type in FORKS and place + 1 < len(tasks):
                self.joins[task.ref] = tasks[place + 1]
                waited = _waited_for(task, tasks[place + 1])
                if waited != list(map(len, task.fork_tasks)):
                    return [*nodes, self._loose_fork(task, waited, tasks[place + 1 :])]
                nodes.append(self._fork(task))
            if task.ref in self._gated:
                nodes.append(self._step("opener", task))
        return nodes

    def _branch(self, owner: TaskSpec, place: int, tasks: list[TaskSpec]) -> list[pb.Node]:
        if not tasks:
            return [self._step("nothing", owner)]
        self.openers[tasks[0].ref] = owner.ref, place
        return self._sequence(tasks)

    def _switch(self, task: TaskSpec) -> list[pb.Node]:
        if not any(task.branches):
            return []
        with self._inside(task, 2):
            cases = [
                pb.Case(values=[calls.encode(key)], nodes=self._branch(task, 0, tasks))
                for key, tasks in task.decision_cases.items()
                if tasks or task.default_case
            ]
            cases.append(pb.Case(nodes=self._branch(task, 0, task.default_case)))
        return [pb.Node(switch=pb.Switch(step=self.step_of(task.ref), cases=cases))]

    def _fork(self, task: TaskSpec) -> pb.Node:
        if task.type == "FORK_JOIN":
            branches = [self._forked(task, place) for place in range(len(task.fork_tasks))]
            return pb.Node(parallel=pb.Block(nodes=branches))
        with self._inside(task, 1):
            items = [self._step("item", task)]
        return pb.Node(
            for_each=pb.ForEach(step=self.step_of(task.ref), nodes=items, concurrency=MOST_ITEMS_AT_ONCE)
        )

    def _forked(self, task: TaskSpec, place: int) -> pb.Node:
        with self._inside(task, 2, place):
            return _block(self._branch(task, place, task.fork_tasks[place]))

    def _loose_fork(self, task: TaskSpec, waited: list[int], rest: list[TaskSpec]) -> pb.Node:
        """A fork whose join leaves tasks running. Their branches run beside the join and all that follows it.

        If the join waits for the start of such a branch, a gate stands before it, which the branch opens.
        """
        joined, free, unjoined = list[pb.Node](), list[pb.Node](), self._unjoined
        left: set[str] = set()
        for place, (tasks, count) in enumerate(zip(task.fork_tasks, waited, strict=True)):
            if count == len(tasks):
                with self._inside(task, 2):
                    joined.append(self._forked(task, place))
                continue
            if count:
                self._gated.add(tasks[count - 1].ref)
                with self._inside(task, 3):
                    joined.append(self._step("gate", tasks[count - 1]))
            free.append(self._forked(task, place))
            left.update(inner.ref for inner in every_task(tasks[count:]))
        self._unjoined = unjoined | left
        with self._inside(task, 2, -1):
            after = [pb.Node(parallel=pb.Block(nodes=joined))] * bool(joined) + self._sequence(rest)
        self._unjoined = unjoined
        return pb.Node(parallel=pb.Block(nodes=[_block(after), *free]))

    def _loop(self, task: TaskSpec) -> pb.Node:
        self.loops |= {inner.ref: task for inner in every_task(task.loop_over)}
        with self._inside(task, 1 if task.listed is None else 3):
            body = [self._step("turn", task), *self._sequence(task.loop_over), self._step("test", task)]
        loop = pb.Node(repeat=pb.Repeat(until=self.step_of(task.ref, "test"), nodes=body))
        if task.listed is None:
            return loop
        cases = [pb.Case(values=[b"true"], nodes=[loop]), pb.Case(nodes=[self._step("nothing", task)])]
        return pb.Node(switch=pb.Switch(step=self.step_of(task.ref), cases=cases))


def _waited_for(fork: TaskSpec, join: TaskSpec) -> list[int]:
    """How many of each branch's tasks must be over before the join is."""
    named, counts = set(join.join_on), []
    for tasks in fork.fork_tasks:
        count = 0
        for place, task in enumerate(tasks, 1):
            if any(inner.ref in named for inner in every_task([task])):
                # A fork inside may leave what is named running until the branch ends.
                count = len(tasks) if task.type in FORKS else max(count, place)
        counts.append(count)
    return counts


def _block(nodes: list[pb.Node]) -> pb.Node:
    return nodes[0] if len(nodes) == 1 else pb.Node(sequence=pb.Block(nodes=nodes))
