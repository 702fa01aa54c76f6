"""A workflow's definition, from the message that a worker offers to the state machine's tree."""

from collections.abc import Iterable
from datetime import timedelta
from functools import lru_cache
from hashlib import sha256
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message

from headrace import wire
from headrace.arrangement import MOST_BLOCK_DEPTH, Arrangement, Block, case_of
from headrace.durations import microseconds, parse_duration, parse_timeout
from headrace.errors import InvalidArgument
from headrace.limits import Concurrency, Rate
from headrace.names import check_name
from headrace.v1 import workflows_pb2 as pb
from headrace.v1.workers_pb2 import Delegate
from headrace.workflow import Retry, StepOptions
from headrace_lifecycle import tickets, tree
from headrace_lifecycle.task_parts import Delegation


def version_of(definition: bytes) -> str:
    return sha256(definition).hexdigest()[:12]


def tree_of(
    deployment: str, definition: bytes, bounds: tree.Bounds, deepest: int = MOST_BLOCK_DEPTH
) -> tree.Workflow:
    """The SDK's classes hold the defaults and the checks, for workers in every language."""
    workflow, checking = pb.Workflow.FromString(definition), Arrangement(deepest)
    try:
        if not (nodes := _nodes(workflow.nodes, checking)):
            raise InvalidArgument("it has no steps")
        undos = {undo.of: _cleanup(undo.step, undo.of, checking) for undo in workflow.undos}
        on_failure = (
            _cleanup(workflow.on_failure, None, checking) if workflow.HasField("on_failure") else None
        )
        timeout = _length(parse_timeout(_given(workflow).get("timeout"), "timeout"))
        pool = workflow.pool and check_name(workflow.pool, "pool")
        return tree.Workflow(
            version_of(definition), nodes, timeout, _limits(workflow), undos, on_failure, bounds, pool
        )
    except ValueError as error:
        raise InvalidArgument(f"workflow {deployment!r} cannot be registered: {error}") from None


def length_of(duration: Duration, what: str) -> int:
    """A duration from a message, checked, in microseconds."""
    return microseconds(parse_duration(wire.timedelta_of(duration, what), what))


def delegation_of(given: Delegate) -> Delegation:
    if (kind := given.WhichOneof("to")) is None:
        raise InvalidArgument("the step delegated its task to nobody; name a pool or a child")
    to = check_name(getattr(given, kind), "pool" if kind == "pool" else "workflow")
    name = check_name(given.limits_name or to, "limit")
    return _delegation(given.pool or None, given.child or None, name, given.options.SerializeToString())


# A step gives the same options again and again.
@lru_cache(maxsize=1024)
def _delegation(pool: str | None, child: str | None, limits_name: str, options: bytes) -> Delegation:
    given = pb.Step.FromString(options)
    if given.name or given.HasField("child") or given.external or given.concurrency.key or given.rate.key:
        raise InvalidArgument(
            "the options of a delegated task take no name, child, external or key; leave it out"
        )
    given.name = limits_name
    step = _step(given)
    limits = tuple(limit._replace(shared_as=limits_name) for limit in step.limits)
    return Delegation(
        pool, child, step.retry, step.heartbeat_timeout, step.optional, step.timeout, step.queue_timeout,
        step.total_timeout, step.on_timeout, step.max_reruns, limits,
    )  # fmt: skip


def _nodes(nodes: Iterable[pb.Node], checking: Arrangement) -> list[tree.Node]:
    return [_node(node, checking) for node in nodes]


def _node(node: pb.Node, checking: Arrangement) -> tree.Node:
    def inside(block: Block, nodes: Iterable[pb.Node]) -> list[tree.Node]:
        with checking.block(block):
            return _nodes(nodes, checking)

    match node.WhichOneof("kind"):
        case "step":
            step = _step(node.step)
            checking.add_step(step.name, step.input)
            return step
        case "sequence":
            return tree.Sequence(inside(Block("sequence"), node.sequence.nodes))
        case "parallel":
            return tree.Parallel(inside(Block("parallel"), node.parallel.nodes))
        case "switch":
            cases = [case_of(case.values) for case in node.switch.cases]
            with checking.block(Block("switch", node.switch.step)):
                ways: list[tree.Node] = [
                    tree.Sequence(inside(case, given.nodes))
                    for case, given in zip(cases, node.switch.cases, strict=True)
                ]
            places = {value: place for place, case in enumerate(cases) for value in case.values or (None,)}
            return tree.Switch(ways, node.switch.step, places)
        case "for_each":
            block = Block("for_each", **_given(node.for_each, but="nodes"))
            return tree.ForEach(
                inside(block, node.for_each.nodes), block.step, block.concurrency, block.max_failures
            )
        case "repeat":
            given = _given(node.repeat, but="nodes")
            block = Block("repeat", given.pop("until", ""), **given)
            return tree.Repeat(inside(block, node.repeat.nodes), block.step, block.max_iterations)
    raise InvalidArgument("it has a node of a kind that this scheduler does not know")


def _cleanup(given: pb.Step, undoes: str | None, checking: Arrangement) -> tree.Step:
    step = _step(given)
    if step.child is not None:
        raise InvalidArgument(f"step {step.name!r} cleans up, so it cannot be a child")
    checking.add_cleanup(step.name, undoes)
    return step


def _limits(given: pb.Workflow | pb.Step) -> tuple[tree.Limit, ...]:
    limits = []
    if given.HasField("concurrency"):
        slots = Concurrency(given.concurrency.limit, given.concurrency.key or None)
        limits.append(tree.Limit(slots.limit, 0, slots.key or ""))
    if given.HasField("rate"):
        rate = Rate(given.rate.limit, wire.timedelta_of(given.rate.per, "per"), given.rate.key or None)
        limits.append(tree.Limit(rate.limit, microseconds(rate.per), rate.key or ""))
    return tickets.in_order(limits)


def _step(step: pb.Step) -> tree.Step:
    given, policy = _given(step, but="concurrency rate child external"), _given(step.retry)
    name = check_name(given.pop("name", ""), "step")
    if "jitter_time" in policy:
        policy["jitter"] = policy.pop("jitter_time")
    given["retry"] = Retry(**policy)
    options = StepOptions(**given)
    retry = options.retry
    return tree.Step(
        name,
        tree.RetryPolicy(
            retry.attempts,
            microseconds(retry.delay),
            retry.backoff,
            microseconds(retry.max_delay),
            retry.jitter,
            microseconds(retry.jitter_time),
        ),
        microseconds(options.heartbeat_timeout),
        options.optional,
        _length(options.timeout),
        _length(options.queue_timeout),
        _length(options.total_timeout),
        options.on_timeout,
        options.max_reruns,
        _limits(step),
        check_name(step.child.deployment, "workflow") if step.HasField("child") else None,
        step.child.input or None,
        step.external,
    )


def _given(message: Message, but: str = "") -> dict[str, Any]:
    """The fields that are set, as the SDK takes them."""
    given = {}
    for field, value in message.ListFields():
        if field.name in but.split():
            continue
        if isinstance(value, Duration):
            value = wire.timedelta_of(value, field.name)
        elif field.enum_type and (known := field.enum_type.values_by_number.get(value)):
            value = known.name.lower().removeprefix(f"{field.name}_")
        given[field.name] = value
    return given


def _length(duration: timedelta | None) -> int | None:
    return None if duration is None else microseconds(duration)
