"""A Conductor definition as a Headrace workflow, and what each of its steps stands for.

Each task is the step of its reference name. Loops, dynamic forks and the ending need a few more.
"""

import re
from datetime import timedelta
from typing import Literal, NamedTuple

from headrace.arrangement import MOST_ITEMS_AT_ONCE
from headrace.errors import InvalidArgument
from headrace.v1 import workflows_pb2 as pb
from headrace.v1.sources_pb2 import SourceSettings
from headrace.v1.workers_pb2 import Offer
from headrace_conductor import calls
from headrace_conductor.definitions import FORKS, SWITCHES, TaskSpec, every_task, read_workflow
from headrace_conductor.naming import POOL, name_for
from headrace_conductor.shapes import Json, without_nulls

Kind = Literal["task", "item", "turn", "test", "nothing", "output", "failure"]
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
        self._taken = {name_for(ref) for ref in self.tasks}
        self._nodes = [*self._sequence(self.definition.tasks), self._step("output")]
        self._on_failure = self._step("failure").step if self.definition.failure_workflow else None

    def step_of(self, ref: str, kind: Kind = "task") -> str:
        return self.steps[ref, kind]

    def fork_of(self, join: TaskSpec) -> TaskSpec | None:
        return next((self.tasks[fork] for fork, other in self.joins.items() if other.ref == join.ref), None)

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
        return pb.Concurrency(limit=limit, key=path[1] if path else "")

    def _step(self, kind: Kind, task: TaskSpec | None = None) -> pb.Node:
        name = name_for(task.ref) if task else "workflow"
        if kind != "task":
            name = wanted = f"{name}.{kind}"
            while name in self._taken:
                name = f"{wanted}{len(self._taken)}" if name == wanted else name + "_"
            self._taken.add(name)
        self.roles[name], self.steps[task.ref if task else "", kind] = Role(kind, task), name
        return pb.Node(step=pb.Step(name=name, retry=OWN_RETRY, heartbeat_timeout=LEASE))

    def _sequence(self, tasks: list[TaskSpec]) -> list[pb.Node]:
        nodes = []
        for place, task in enumerate(tasks):
            nodes.append(self._step("task", task))
            if task.type in SWITCHES:
                nodes += self._switch(task)
            elif task.type == "DO_WHILE":
                nodes.append(self._loop(task))
            elif task.type in FORKS and place + 1 < len(tasks):
                join = self.joins[task.ref] = tasks[place + 1]
                joined, free = self._fork(task, join)
                if free:
                    # What the join does not wait for runs beside all that follows.
                    rest = _block([*joined, *self._sequence(tasks[place + 1 :])])
                    return [*nodes, pb.Node(parallel=pb.Block(nodes=[rest, *free]))]
                nodes += joined
        return nodes

    def _branch(self, owner: TaskSpec, place: int, tasks: list[TaskSpec]) -> list[pb.Node]:
        if not tasks:
            return [self._step("nothing", owner)]
        self.openers[tasks[0].ref] = owner.ref, place
        return self._sequence(tasks)

    def _switch(self, task: TaskSpec) -> list[pb.Node]:
        if not any(task.branches):
            return []
        cases = [
            pb.Case(values=[calls.encode(key)], nodes=self._branch(task, 0, tasks))
            for key, tasks in task.decision_cases.items()
            if tasks or task.default_case
        ]
        cases.append(pb.Case(nodes=self._branch(task, 0, task.default_case)))
        return [pb.Node(switch=pb.Switch(step=self.step_of(task.ref), cases=cases))]

    def _fork(self, task: TaskSpec, join: TaskSpec) -> tuple[list[pb.Node], list[pb.Node]]:
        """The block that the join waits for, if any, and the branches that it does not."""
        if task.type == "FORK_JOIN_DYNAMIC":
            items = [self._step("item", task)]
            loop = pb.ForEach(step=self.step_of(task.ref), nodes=items, concurrency=MOST_ITEMS_AT_ONCE)
            return [pb.Node(for_each=loop)], []
        joined, free = list[pb.Node](), list[pb.Node]()
        for place, tasks in enumerate(task.fork_tasks):
            waited_for = any(inner.ref in join.join_on for inner in every_task(tasks))
            (joined if waited_for else free).append(_block(self._branch(task, place, tasks)))
        return [pb.Node(parallel=pb.Block(nodes=joined))] if joined else [], free

    def _loop(self, task: TaskSpec) -> pb.Node:
        self.loops |= {inner.ref: task for inner in every_task(task.loop_over)}
        body = [self._step("turn", task), *self._sequence(task.loop_over), self._step("test", task)]
        loop = pb.Node(repeat=pb.Repeat(until=self.step_of(task.ref, "test"), nodes=body))
        if not task.loops_over_items:
            return loop
        cases = [pb.Case(values=[b"true"], nodes=[loop]), pb.Case(nodes=[self._step("nothing", task)])]
        return pb.Node(switch=pb.Switch(step=self.step_of(task.ref), cases=cases))


def _block(nodes: list[pb.Node]) -> pb.Node:
    return nodes[0] if len(nodes) == 1 else pb.Node(sequence=pb.Block(nodes=nodes))
