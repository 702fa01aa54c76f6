"""A workflow's definition, from the message that a worker offers to the state machine's tree."""

from collections.abc import Iterable
from datetime import timedelta
from hashlib import sha256
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message

from headrace import wire
from headrace.durations import microseconds, parse_duration, parse_timeout
from headrace.errors import InvalidArgument
from headrace.names import check_name
from headrace.v1 import workflows_pb2 as pb
from headrace.workflow import Retry, StepOptions
from headrace_lifecycle import tree


def version_of(definition: bytes) -> str:
    return sha256(definition).hexdigest()[:12]


def tree_of(deployment: str, definition: bytes) -> tree.Workflow:
    workflow = pb.Workflow.FromString(definition)
    try:
        timeout = parse_timeout(_given(workflow).get("timeout"), "timeout")
        return tree.Workflow(version_of(definition), _nodes(workflow.nodes), _length(timeout))
    except ValueError as error:
        raise InvalidArgument(f"workflow {deployment!r} cannot be registered: {error}") from None


def length_of(duration: Duration, what: str) -> int:
    """A duration from a message, checked, in microseconds."""
    return microseconds(parse_duration(wire.timedelta_of(duration, what), what))


def _nodes(nodes: Iterable[pb.Node]) -> list[tree.Node]:
    return [_node(node) for node in nodes]


def _node(node: pb.Node) -> tree.Node:
    match node.WhichOneof("kind"):
        case "step":
            return _step(node.step)
        case "sequence":
            return tree.Sequence(_nodes(node.sequence.nodes))
        case "parallel":
            return tree.Parallel(_nodes(node.parallel.nodes))
    raise InvalidArgument("it has a node of a kind that this scheduler does not know")


def _step(step: pb.Step) -> tree.Step:
    # The SDK's classes hold the defaults and the checks, for workers in every language.
    given = _given(step)
    name = check_name(given.pop("name", ""), "step")
    given["retry"] = Retry(**_given(step.retry))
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
        ),
        microseconds(options.heartbeat_timeout),
        options.optional,
        _length(options.timeout),
        _length(options.queue_timeout),
        _length(options.total_timeout),
        options.on_timeout,
        options.max_reruns,
    )


def _given(message: Message) -> dict[str, Any]:
    """The fields that are set, as the SDK takes them."""
    given = {}
    for field, value in message.ListFields():
        if isinstance(value, Duration):
            value = wire.timedelta_of(value, field.name)
        elif field.enum_type and (known := field.enum_type.values_by_number.get(value)):
            value = known.name.lower().removeprefix(f"{field.name}_")
        given[field.name] = value
    return given


def _length(duration: timedelta | None) -> int | None:
    return None if duration is None else microseconds(duration)
