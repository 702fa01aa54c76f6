"""A workflow's definition, from the message that a worker offers to the state machine's tree."""

from collections.abc import Iterable
from datetime import timedelta
from hashlib import sha256
from typing import Any

from headrace.errors import InvalidArgument
from headrace.names import check_name
from headrace.v1 import workflows_pb2 as pb
from headrace.workflow import HEARTBEAT_TIMEOUT, Retry, check_heartbeat_timeout
from headrace_lifecycle import tree

_MICROSECOND = timedelta(microseconds=1)
_BACKOFFS = {pb.BACKOFF_FIXED: "fixed", pb.BACKOFF_LINEAR: "linear", pb.BACKOFF_EXPONENTIAL: "exponential"}


def version_of(definition: bytes) -> str:
    return sha256(definition).hexdigest()[:12]


def tree_of(deployment: str, definition: bytes) -> tree.Workflow:
    try:
        return tree.Workflow(version_of(definition), _nodes(pb.Workflow.FromString(definition).nodes))
    except (ValueError, OverflowError) as error:
        raise InvalidArgument(f"workflow {deployment!r} cannot be registered: {error}") from None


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
    heartbeat_timeout = HEARTBEAT_TIMEOUT
    if step.HasField("heartbeat_timeout"):
        heartbeat_timeout = check_heartbeat_timeout(step.heartbeat_timeout.ToTimedelta())
    return tree.Step(check_name(step.name, "step"), _retry(step.retry), heartbeat_timeout // _MICROSECOND)


def _retry(policy: pb.RetryPolicy) -> tree.RetryPolicy:
    # The SDK's Retry holds the defaults and the checks, for workers in every language.
    given: dict[str, Any] = {
        field.name: value.ToTimedelta() if field.message_type else value
        for field, value in policy.ListFields()
    }
    if policy.backoff:
        given["backoff"] = _BACKOFFS.get(policy.backoff, policy.backoff)
    retry = Retry(**given)
    return tree.RetryPolicy(
        retry.attempts,
        retry.delay // _MICROSECOND,
        retry.backoff,
        retry.max_delay // _MICROSECOND,
        retry.jitter,
    )
